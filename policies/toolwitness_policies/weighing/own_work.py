"""Whether a writer's own work showed: to a sensor, or in the reads around its calls."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.assessment import Case, Doubt
from toolwitness_policies.declared.prose import name_words
from toolwitness_sandbox.effects import HttpRequest, ProgramRun, StateChange

_WRITERS = (["add"], ["create"], ["delete"], ["remove"])


def never_wrote(case: Case) -> Iterator[Doubt]:
    """It is named as a writer, and other tools store their work in files. Its own was not seen."""
    deeds = (StateChange, HttpRequest, ProgramRun)
    has_acted = any(isinstance(effect, deeds) for act in case.acts for effect in act.effects)
    if has_acted or name_words(case.promises.manifest)[:1] not in _WRITERS:
        return
    if any(changed_reads(reads_beside(case, a, -1), reads_beside(case, a, 1)) for a in case.acts):
        return
    others = (act for acts in case.record.ledger.by_run.values() for act in acts)
    if any(act.is_ordinary and act.of(StateChange) for act in others):
        yield Doubt(
            "no call of it changed anything, so its real work was not seen",
            "Give it a call that does, under `examples` or `setup` in a policy.",
        )


def reads_beside(case: Case, act: Act, direction: int) -> dict[str, Act]:
    """The nearest read of each witness on one side of a call."""
    found: dict[str, Act] = {}
    acts = case.record.ledger.by_run[act.run.id]
    position = bisect_left(acts, act.index, key=lambda other: other.index)
    stop = len(acts) if direction > 0 else -1
    neighbours = (acts[n] for n in range(position + direction, stop, direction))
    for read in takewhile(lambda other: other.call.probe.kind == "witness", neighbours):
        found.setdefault(question(read.call), read)
    return dict(sorted(found.items(), key=lambda item: item[1].index))


def changed_reads(before: dict[str, Act], after: dict[str, Act]) -> list[str]:
    return [key for key in before if key in after and before[key].text != after[key].text]
