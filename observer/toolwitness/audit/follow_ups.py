"""Which further runs would confirm a finding, or show whose a late effect is."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from toolwitness.audit.experiments import Experiment
from toolwitness.audit.reproducing import SHOWN_IN_REPLIES, apart, reproduction, reproductions
from toolwitness.audit.scenario import Scenario
from toolwitness.audit.shrinking import Shrinker
from toolwitness_policies.analysis.exposure import Exposure
from toolwitness_policies.analysis.ledger import Stray
from toolwitness_policies.analysis.loose_ends import LooseEnd
from toolwitness_policies.analysis.moves import signature
from toolwitness_policies.claims import Ruling
from toolwitness_policies.trace import Run, Trace

_FAN_OUT = 6
_LONG_REPLAY = 60.0


class FollowUps:
    """Remembers what it has proposed, so that each round brings only new experiments."""

    def __init__(self) -> None:
        self._proposed: set[Hashable] = set()
        self._longer: dict[str, list[Experiment]] = {}
        """For each claim that was to be confirmed, what to try if it is not."""
        self._shrinker = Shrinker()

    def next_round(self, trace: Trace, rulings: Sequence[Ruling]) -> list[Experiment]:
        runs = {run.id: run for run in trace.runs}
        confirming: dict[Hashable, Experiment] = {}
        for ruling in rulings:
            for key, experiment in self._for_claim(ruling, runs):
                confirming[key] = _merged(confirming.get(key), experiment)
        unsettled = [ruling for ruling in rulings if ruling.claim.verdict == "UNMEASURED"]
        return [
            *confirming.values(),
            *self._isolations(rulings),
            *self._longer_looks(unsettled, trace),
            *self._without_decoys(unsettled),
            *self._shrinker.next_round([ruling.claim for ruling in rulings], runs),
        ]

    def _for_claim(
        self, ruling: Ruling, runs: dict[int, Run]
    ) -> Iterator[tuple[Hashable, Experiment]]:
        claim, lead = ruling.claim, ruling.lead
        for doubt in ruling.doubts:
            if (act := doubt.retry_slowly) and self._is_new("slowly", claim.id):
                slowly = reproduction(claim, act.evidence(), act.run)
                yield claim.id, replace(slowly, waits=frozenset(["after-each"]))
                return
        if lead is None or (ruling.strays and not ruling.attempts and lead.tentative):
            return
        source = runs[lead.evidence[0].run]
        if claim.id not in self._longer:
            experiment, *self._longer[claim.id] = reproductions(
                claim, lead.evidence, source, lead.tentative, lead.met_a_tick
            )
            is_plain = claim.rule in SHOWN_IN_REPLIES and not experiment.waits
            ids = tuple(call.id for call in experiment.scenario.calls)
            yield (source.id if is_plain else ids), experiment
        elif self._longer[claim.id]:
            experiment = self._longer[claim.id].pop(0)
            yield tuple(call.id for call in experiment.scenario.calls), experiment
        elif claim.tool and not lead.tentative and self._is_new("alone", claim.id):
            self._proposed.add(("apart", frozenset([claim.tool])))
            yield ("apart", claim.tool), replace(apart(source, [claim.tool]), confirms=(claim.id,))

    def _isolations(self, rulings: Sequence[Ruling]) -> Iterator[Experiment]:
        # For each tool and kind of effect, the run with the fewest other suspects is the next lead.
        narrowest: dict[Hashable, tuple[Stray, str]] = {}
        for ruling in rulings:
            for stray in ruling.strays:
                key = (tool := ruling.claim.tool or "", signature(stray.sighting.effect))
                if key not in narrowest or len(stray.suspects) < len(narrowest[key][0].suspects):
                    narrowest[key] = stray, tool
        concerned: dict[Stray, set[str]] = defaultdict(set)
        for stray, tool in narrowest.values():
            concerned[stray].add(tool)
        for stray, tools in concerned.items():
            for group in _groups(stray, tools):
                if group and self._is_new("apart", frozenset(group)):
                    yield apart(stray.sighting.run, group)

    def _longer_looks(self, rulings: Sequence[Ruling], trace: Trace) -> Iterator[Experiment]:
        concerned: dict[LooseEnd, set[str]] = defaultdict(set)
        for ruling in rulings:
            ends = (d.settled_by for d in ruling.doubts if isinstance(d.settled_by, LooseEnd))
            tool = ruling.claim.tool or ""
            if (end := next(ends, None)) and not _has_had_its_time(tool, end.run, trace):
                concerned[end].add(tool)
        for end, tools in concerned.items():
            # A mere clue is often nothing, which one run of all the suspects shows.
            count = _FAN_OUT if end.clue == "seen" or end.run.purpose == "isolate" else 1
            patient = end.clue != "shared"
            for group in (sorted(tools)[start::count] for start in range(count)):
                if group and self._is_new("longer", patient, frozenset(group)):
                    look = replace(apart(end.run, group, end.excused), patient=patient)
                    yield from () if _only_repeats(look, end.run) else (look,)

    def _without_decoys(self, rulings: Sequence[Ruling]) -> Iterator[Experiment]:
        """Traffic that is the same when the decoys are empty does not carry them."""
        paths: dict[int, set[str]] = defaultdict(set)
        runs: dict[int, Run] = {}
        for exposure in (doubt.settled_by for ruling in rulings for doubt in ruling.doubts):
            # A file can be replaced only for the time of a call.
            if isinstance(exposure, Exposure) and all(read.step.call for read in exposure.reads):
                runs[exposure.run.id] = exposure.run
                paths[exposure.run.id].update(exposure.paths)
        for run in runs.values():
            if run.purpose != "confirm" and self._is_new("emptied", run.id):
                yield _with_empty_files(run, sorted(paths[run.id]))

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._proposed
        self._proposed.add(key)
        return is_new


def _only_repeats(look: Experiment, source: Run) -> bool:
    """The other tools of that run were these tools' setup, so none can be left out."""
    calls = sum(bool(step.call) for step in source.steps)
    is_alike = source.purpose == "isolate" and source.patient == look.patient
    return is_alike and len(look.scenario.cues) == calls


def _has_had_its_time(tool: str, run: Run, trace: Trace) -> bool:
    """Its probes were cut short, so a slow replay of them could not settle its claims."""
    seconds = (step.seconds for step in run.steps if step.call and step.call.tool == tool)
    return tool in trace.unfinished and sum(seconds) > _LONG_REPLAY


def _with_empty_files(source: Run, paths: Sequence[str]) -> Experiment:
    answered = (step.call.id for step in source.steps if step.call and not step.call.silence)
    cues = []
    for cue in Scenario.of_run(source, answered).cues:
        probe = cue.call.probe
        probe = replace(probe, files=(*probe.files, *((path, "") for path in paths)))
        cues.append(replace(cue, call=replace(cue.call, probe=probe)))
    # It is compared with its source, and at a throttle's own pace could take hours.
    was_hurried = any(step.inside and step.inside.hurried for step in source.steps)
    return Experiment(
        purpose="confirm",
        scenario=Scenario(tuple(cues)),
        waits=frozenset(["at-end"]),
        traced=was_hurried,
    )


def _groups(stray: Stray, concerned: set[str]) -> Iterator[list[str]]:
    suspects = sorted(stray.suspects & concerned)
    yield from (suspects[start::_FAN_OUT] for start in range(_FAN_OUT))
    if len(suspects) <= 1:
        # What is left of the suspects made no such promise, but may be the source.
        yield sorted(stray.suspects - concerned)


def _merged(earlier: Experiment | None, later: Experiment) -> Experiment:
    if earlier is None:
        return later
    return replace(
        earlier,
        scenario=earlier.scenario | later.scenario,
        confirms=earlier.confirms + later.confirms,
        waits=earlier.waits | later.waits,
        patient=earlier.patient or later.patient,
    )
