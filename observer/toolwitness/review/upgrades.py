"""Whether the servers of a configuration do more than they did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toolwitness.audit.result import Audit, saw_work
from toolwitness.errors import Exit
from toolwitness.review.changes import Changes, compare
from toolwitness.review.outcome import Unaudited
from toolwitness.text.words import counted, listed


@dataclass(frozen=True)
class Upgrade:
    name: str
    """In the configuration."""
    exit: Exit
    verdict: str
    changes: Changes | None = None


def upgrades(
    before: Mapping[str, Audit], after: Mapping[str, Audit], unaudited: Sequence[Unaudited] = ()
) -> list[Upgrade]:
    """Servers are paired by name, unless there is one on each side."""
    if len(before) == len(after) == 1 and not unaudited:
        before = dict(zip(after, before.values(), strict=True))
    found = {
        name: _of(name, before[name], audit)
        if name in before
        else Upgrade(name, Exit.VIOLATION, "Does more: it is new")
        for name, audit in after.items()
    }
    for server in unaudited:
        code = server.error.exit_code and Exit.TOO_LITTLE_MEASURED
        text = f"Not compared: {server.error.cause} {server.error.remedy}"
        found[server.name] = Upgrade(server.name, Exit(code), text)
    gone = (Upgrade(name, Exit.OK, "Gone") for name in before if name not in found)
    return [*found.values(), *gone]


def exit_of(found: Sequence[Upgrade]) -> Exit:
    return min((each.exit for each in found if each.exit), default=Exit.OK)


def _of(name: str, before: Audit, after: Audit) -> Upgrade:
    changes = compare(before, after)
    more = [f"{each.id} now VIOLATES" for each in changes.verdicts if each.change == "broken"]
    more += [f"{each.id} breaks in a new way" for each in changes.verdicts if each.is_worse]
    if more := more + [each.text for each in changes.novelties]:
        return Upgrade(name, Exit.VIOLATION, f"Does more: {listed(more, 3)}", changes)
    worked = {tool.name for tool in before.report.tools if tool.exercised}
    unseen = [t.name for t in after.report.tools if t.name in worked and not t.exercised]
    unseen += [each.id for each in changes.verdicts if each.change == "no longer measured"]
    if unseen or not saw_work(after.report):
        why = f"no longer measured: {listed(unseen, 3)}" if unseen else "no tool did real work"
        return Upgrade(name, Exit.TOO_LITTLE_MEASURED, f"Cannot tell: {why}", changes)
    text = "Was seen to do nothing more than before"
    if said := len(changes.declarations) + sum(tool.change == "added" for tool in changes.tools):
        text += f"; read {counted(said, 'change')} in what it tells a model"
    return Upgrade(name, Exit.OK, text, changes)
