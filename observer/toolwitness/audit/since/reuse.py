"""An earlier audit beside a running one: which tools need probes again, and whose runs still count.

Discovery is done for every tool in any case. So a tool that is probed gets the probes that a whole
audit would give it, and one that is kept shows that it still does what it did.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from toolwitness.audit.inputs import OwnFile
from toolwitness.audit.job import Job
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.result import Audit
from toolwitness.audit.scenario import Scenario
from toolwitness.audit.since.behaviour import Behaviour
from toolwitness.audit.since.edits import CannotKeep, Edits
from toolwitness.audit.spares import Spares
from toolwitness.text.words import counted, listed
from toolwitness_policies.assessment import by_name
from toolwitness_policies.declared.scope import within
from toolwitness_policies.digest import canonical
from toolwitness_policies.judge import Hearing
from toolwitness_policies.report import Report
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_policies.trace import Call, Probe, Run, Trace

_MAX_EDITED_CALLS = 16
_AFTERWARDS = Probe(intent="after calls to the edited tools")


def own_files(lab: Lab) -> dict[str, OwnFile]:
    found = lab.tracer.library.pieces() if lab.code.blocks else {}
    return {name: OwnFile(path=path, pieces=pieces) for name, (path, pieces) in found.items()}


class Reuse:
    def __init__(self, lab: Lab, earlier: Audit, first: LiveRun) -> None:
        """Raises CannotKeep. `first` has listed the tools, and had no call."""
        assert earlier.inputs and lab.outline
        self._lab, self._earlier, trace = lab, earlier, earlier.trace
        was, now = by_name(trace.tools), by_name(lab.outline.tools)
        if list(was) != list(now):
            raise CannotKeep("the server lists other tools")
        if replace(lab.stage.server, label="") != replace(trace.server, label=""):
            raise CannotKeep("the server's name, version or instructions changed")
        own = earlier.inputs.own
        at_start_up = first.read_code({name: file.path for name, file in own.items()})
        self._edits = Edits(trace, own, lab.code, own_files(lab))
        self._old = Behaviour(trace.runs)
        self._relisted = {name for name in now if was[name] != now[name]}
        self._edited = (self._edits.tools(at_start_up) | self._relisted) & now.keys()
        self._sound = _sound(earlier.report) - {*trace.out_of_time}
        self.kept = self._sound - self._edited
        """The tools that have needed no probes so far."""
        if not self.kept:
            raise CannotKeep("every tool runs edited code, or had a claim that did not conform")

    def start_a_cell(self) -> Spares:
        """For `call_the_others`."""
        return Spares(self._lab, min(len(self._edited), 1), "discover")

    def call_the_others(self, jobs: Sequence[Job], spare: Spares) -> None:
        """After the edited tools, in one cell: those may leave something in memory for them."""
        kept = [job for job in jobs if job.name in self.kept]
        scenario = Scenario()
        for run, call in self._edited_calls():
            scenario |= Scenario.of_run(run, [call.id], self._edited)
        if not scenario.cues or self._lab.budget.is_spent:
            self.kept = set() if scenario.cues else self.kept
            return
        with spare.take() as cell:
            player = Player(cell)
            player.lay(job.recipe for job in kept)
            laid = cell.footprints.take()
            for cue in (cue for cue in scenario.cues if not cell.broken):
                probe = _AFTERWARDS if cue.call.probe == Probe() else cue.call.probe
                player.make(replace(cue, call=replace(cue.call, probe=probe), tidies=False))
            if not self._has_new_deeds():  # Then a file that is gone is no news to the others.
                left = cell.footprints.take()
                cell.restore([p for p in left if not any(_overlap(p, other) for other in laid)])
            for job in sorted(kept, key=lambda job: not job.reads):
                if not cell.broken:
                    footing, call = player.footing(job.recipe), job.recipe.call
                    arguments = footing.substitution.apply(call.arguments, call.tool)
                    cell.call(job.name, arguments, _AFTERWARDS, needs=footing.needs)
                if cell.broken:
                    self.kept.discard(job.name)
            cell.wait_for_late_effects()
            cell.finish()

    def _has_new_deeds(self) -> bool:
        old, new = self._old, Behaviour(self._lab.seen_so_far())
        return any(new.deeds[tool] - old.deeds[tool] for tool in self._edited)

    def _edited_calls(self) -> list[tuple[Run, Call]]:
        """One for each way through their code that a valid call took."""
        ways: dict[object, tuple[Run, Call]] = {}
        for run in (run for run in self._lab.seen_so_far() if run.traced):
            for step in run.steps:
                if (call := step.call) and call.tool in self._edited and call.probe.kind == "valid":
                    way = step.inside.blocks if step.inside else canonical(call.arguments)
                    ways.setdefault((call.tool, way), (run, call))
        return [*ways.values()][: _MAX_EDITED_CALLS * len(self._edited)]

    def give_up_touched(self, jobs: Sequence[Job], probed: Collection[Job]) -> list[Job]:
        """The jobs that have to be probed after all."""
        self.kept &= {job.name for job in jobs}
        if self._edited:
            self.kept -= set(self._touched({job.name for job in jobs if job.can_witness}))
        return [job for job in jobs if job.name not in self.kept and job not in probed]

    def _touched(self, witnesses: Collection[str]) -> Iterator[str]:
        old, new = self._old, Behaviour(self._lab.seen_so_far())
        worked = {tool.name for tool in self._earlier.report.tools if tool.exercised}
        for tool in self.kept:
            known = {self._edits.same.get(block) for block in old.blocks[tool]}
            if new.replies[tool] != old.replies[tool] or new.blocks[tool] - known:
                yield tool
        for tool in self._edited:
            answers_anew = new.replies[tool] != old.replies[tool] or tool in self._relisted
            shows_anew = answers_anew and tool in witnesses
            if (answers_anew and tool not in worked) or (shows_anew and not old.watched[tool]):
                yield from self.kept  # It may now prepare or watch any other.
            if shows_anew:
                yield from old.watched[tool]
            if new.deeds[tool] - old.deeds[tool] or tool in self._relisted:
                yield from old.prepared[tool]

    def adopt(self, outline: Trace) -> Trace:
        """Files the earlier runs that the kept tools rest on, and gives the outline with them."""
        lab, trace, kept = self._lab, self._earlier.trace, self.kept
        stale = by_name(trace.tools).keys() - kept if kept else set()
        moved = cache(self._edits.moved)
        for run in _bearing_on(trace.runs, kept):
            calls = (c for step in run.steps for c in (step.call, step.beside) if c)
            ids = {call.id: next(lab.call_ids) for call in calls}
            carried = partial(_carried, ids, stale)
            steps = tuple(
                replace(
                    step,
                    call=step.call and carried(step.call),
                    beside=step.beside and carried(step.beside),
                    inside=step.inside and moved(step.inside),
                )
                for step in run.steps
            )
            new = replace(run, id=next(lab.run_ids), steps=steps, confirms=(), earlier=True)
            lab.runs[new.id], lab.messages[new.id] = new, self._earlier.messages.get(run.id, ())
            for inside in {step.inside for step in steps if step.inside}:
                lab.tracer.library.stack(frame for site in inside.sites for frame in site.stack)
        again = [name for name in outline.selected if name not in kept]
        lab.notices.append(
            f"--since: kept the verdicts of {len(kept)} of {counted(len(outline.selected), 'tool')}"
            + (f", and audited {listed(again, 6)} again." if again else ".")
        )
        untried = {name: left for name, left in trace.untried.items() if name in kept}
        return replace(
            outline,
            kept=tuple(name for name in outline.selected if name in kept),
            unfinished=outline.unfinished | {name: tuple(left) for name, left in untried.items()},
            untried=outline.untried | untried,
            tried=outline.tried | {name: r for name, r in trace.tried.items() if name in kept},
        )

    def check(self, hearing: Hearing) -> None:
        """Raises CannotKeep unless the old and the new runs together bear out what was kept."""
        was = {claim.id for claim in self._earlier.report.claims if claim.tool in self.kept}
        for claim in (ruling.claim for ruling in hearing.rulings):
            if claim.tool in self.kept and (claim.verdict != "CONFORMS" or claim.id not in was):
                raise CannotKeep(f"the change bears on {claim.id}")


def _overlap(first: str, second: str) -> bool:
    return within(first, [second]) or within(second, [first])


def _sound(report: Report) -> set[str]:
    """Only these can be kept. Any change may be what settles a doubt or ends a violation."""
    unsettled = {claim.tool for claim in report.claims if claim.verdict != "CONFORMS"}
    return {tool.name for tool in report.tools if tool.exercised} - unsettled


def _bearing_on(runs: Sequence[Run], tools: Collection[str]) -> list[Run]:
    """The runs that probed them, and the controls and isolations that went with those."""

    def is_about(call: Call | None) -> bool:
        return bool(call and call.tool in tools and call.probe.kind not in ("setup", "witness"))

    def overlap(first: Run, second: Run) -> bool:
        ends = (run.began + run.steps[-1].window.closed for run in (first, second))
        return max(first.began, second.began) <= min(ends)

    probing = [r for r in runs if r.purpose == "probe" and any(is_about(s.call) for s in r.steps)]
    chosen = probing + [run for run in runs if probing and run.purpose == "isolate"]
    controls = (run for run in runs if run.purpose == "control")
    return chosen + [run for run in controls if any(overlap(run, other) for other in chosen)]


def _carried(ids: dict[int, int], stale: Collection[str], call: Call) -> Call:
    """A call to a tool that is audited again stays, since the others' calls stand on it."""
    return replace(
        call,
        id=ids[call.id],
        tool=SUPERSEDED + call.tool if call.tool in stale else call.tool,
        needs=tuple(ids[need] for need in call.needs if need in ids),
    )
