"""What each tool showed of itself in some runs, in a form that two audits can be compared by."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.volatile import MARKER, shape, without_chance
from toolwitness_policies.digest import canonical
from toolwitness_policies.replies import reply_text
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_policies.trace import Probe, Run, Step
from toolwitness_sandbox.effects import HttpRequest, ProgramRun

_MARKERS = re.compile(f"(?:{MARKER.pattern})+")


class Behaviour:
    """Each attribute is by tool."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.replies: dict[str, set[str]] = defaultdict(set)
        """Those of discovery, which makes the same calls in every audit, with their effects."""
        self.deeds: dict[str, set[str]] = defaultdict(set)
        """What its valid calls left behind."""
        self.blocks: dict[str, set[str]] = defaultdict(set)
        self.prepared: dict[str, set[str]] = defaultdict(set)
        """The tools whose calls stood on one of its own."""
        self.watched: dict[str, set[str]] = defaultdict(set)
        """The tools that were probed in a cell where it bore witness."""
        for run in runs:
            self._note_company(run)
            asked = set()
            for step in run.steps:
                # On a busy machine, discovery makes a call again to time it.
                question = step.call and canonical([step.call.tool, step.call.arguments])
                is_discovery = run.purpose == "discover" and run.traced and question not in asked
                asked.add(question)
                self._note(step, is_discovery=is_discovery)

    def _note(self, step: Step, *, is_discovery: bool) -> None:
        if (call := step.call) is None:
            return
        self.blocks[call.tool].update(step.inside.blocks if step.inside else ())
        if call.probe.kind == "valid":
            deeds = sorted(set(map(_blanked, _deeds(step))))
            self.deeds[call.tool].update(deeds)
            if is_discovery and call.probe == Probe():
                asked = canonical(call.arguments)
                self.replies[call.tool].add(_blanked(f"{asked} {reply_text(call)} {deeds}"))

    def _note_company(self, run: Run) -> None:
        calls = [step.call for step in run.steps if step.call]
        names = {call.id: call.tool.removeprefix(SUPERSEDED) for call in calls}
        subjects = [call for call in calls if call.probe.kind not in ("setup", "witness")]
        for witness in {names[call.id] for call in calls if call.probe.kind == "witness"}:
            self.watched[witness].update(call.tool for call in subjects)
        for call in subjects:
            for need in names.keys() & call.needs:
                self.prepared[names[need]].add(call.tool)


def _deeds(step: Step) -> Iterator[str]:
    for change in changes_in(step):
        yield f"{change.change} {change.path}"
        yield from (f"{change.path} {shape(d.where)} {d.field} {d.after}" for d in change.deltas)
    for effect in step.window.effects:
        if isinstance(effect, HttpRequest):
            yield f"{effect.method} {effect.url} {effect.body}"
        elif isinstance(effect, ProgramRun):
            yield " ".join(effect.argv)


def _blanked(text: str) -> str:
    """Small numbers stay: a flag is one."""
    return without_chance(_MARKERS.sub("#", text))
