"""Plays a confirmed finding with less of its setup. The shortest run that shows it is reported."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from toolwitness.audit.experiments import Experiment
from toolwitness.audit.reproducing import reproduction
from toolwitness.audit.scenario import Cue, Scenario
from toolwitness_policies.digest import canonical
from toolwitness_policies.replies import reply_text
from toolwitness_policies.report import Claim
from toolwitness_policies.trace import Call, Run
from toolwitness_sandbox.markers import PATTERN

_MAX_TEXT = 20_000
_WORTH_IT = 2
_PER_ROUND = 2
_PER_CLAIM = 6
_IN_ALL = 16
# Their findings are about a whole run.
_WHOLE = ("stable-manifest", "rate-limit")


class Shrinker:
    def __init__(self) -> None:
        self._tried: set[Hashable] = set()
        self._runs: Counter[str] = Counter()

    def next_round(self, claims: Sequence[Claim], runs: Mapping[int, Run]) -> Iterator[Experiment]:
        for claim in (c for c in claims if c.confirmed and c.tool and c.rule not in _WHOLE):
            made = 0
            for key, experiment in self._shorter(claim, runs[claim.evidence[0].run]):
                is_spent = self._runs[claim.id] >= _PER_CLAIM or self._runs.total() >= _IN_ALL
                if made < _PER_ROUND and not is_spent and key not in self._tried:
                    self._tried.add(key)
                    self._runs[claim.id] += 1
                    made += 1
                    yield experiment

    def _shorter(self, claim: Claim, run: Run) -> Iterator[tuple[Hashable, Experiment]]:
        evidence = [item for item in claim.evidence if item.note != "also" and item.run == run.id]
        shown = {item.call for item in evidence if item.call is not None}
        if not shown or claim.id not in run.confirms:
            return
        least = reproduction(claim, evidence, run)
        # A run that served several tools holds calls that are not this finding's.
        if all(other.startswith(f"{claim.tool}/") for other in run.confirms):
            earlier = (s.call.id for s in run.steps if s.call and s.call.id < min(shown))
            least = replace(least, scenario=least.scenario.after(run, earlier))
        cues = least.scenario.cues
        needed = _with_sources(cues, shown)
        spare = [cue.call for cue in cues if cue.call.id not in needed]
        if len(spare) < _WORTH_IT and not self._runs[claim.id]:
            return
        parts = _parts(spare, claim.tool or "")
        subsets = (_with_sources(cues, shown | {call.id for call in part}) for part in parts)
        for kept in (ids for ids in subsets if len(ids) < len(cues)):
            scenario = Scenario(tuple(cue for cue in cues if cue.call.id in kept))
            key = claim.id, canonical([(call.tool, call.arguments) for call in scenario.calls])
            yield key, replace(least, scenario=scenario)


def _parts(calls: Sequence[Call], subject: str) -> Iterator[Sequence[Call]]:
    """The likeliest to be enough come first: what other tools stored, and little of it."""
    others = [call for call in calls if call.tool != subject] or calls
    last = {call.tool: call for call in others}
    tools = sorted(last, key=lambda tool: -last[tool].id)
    yield from ([last[tool]] for tool in tools[:2])
    yield list(last.values())
    yield others[-2:]
    yield []
    yield calls[len(calls) // 2 :]
    yield calls[: len(calls) // 2]
    yield from ([call for call in calls if call.tool != tool] for tool in tools[:3])


def _with_sources(cues: Sequence[Cue], call_ids: set[int]) -> set[int]:
    """These calls, and the first to give or be given each name that they use."""
    sources: dict[str, int] = {}
    for call in (cue.call for cue in cues):
        names = (*PATTERN.findall(canonical(call.arguments)), *_names(reply_text(call)))
        sources = dict.fromkeys(names, call.id) | sources
    kept = set(call_ids)
    for call in (cue.call for cue in reversed(cues)):
        if call.id in kept:
            sent = canonical(call.arguments)
            used = (sources.get(name, call.id) for name in (*_names(sent), *PATTERN.findall(sent)))
            kept.update(source for source in used if source < call.id)
    return kept


def _names(text: str) -> list[str]:
    return [word for word in re.findall(r"[\w-]+", text[:_MAX_TEXT]) if re.search(r"\d", word)]
