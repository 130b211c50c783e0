"""Crafted calls that need not be sent, because one of their class has stood for them."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace

from toolwitness.probes.feedback import Feedback
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.trace import TRICKS, Probe

_SDK_REFUSALS = 3

Outcome = Feedback | None
"""None for a call that did no more than the harmless one."""


class Precedents:
    """The calls on one argument that fared alike in one scenario are a class.

    If the first of them fares the same in another scenario, the same code has dealt with it.
    """

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, list[Outcome]] = defaultdict(list)
        self._left_to_sdk: set[Hashable] = set()
        self._checks_itself = False

    def note(self, probe: Probe, shown: Feedback, harmless: Feedback) -> set[Hashable]:
        """The classes that this call settles for its scenario."""
        if probe.kind == "schema" and probe.name != "optional" and harmless.blocks:
            if not (shown.blocks or shown.worked):
                self._left_to_sdk.add(_keyword(probe))
            elif not probe.lenient:
                self._checks_itself = True
        passed = shown.worked and shown.effects <= harmless.effects
        outcome = None if passed else shown
        known = self._outcomes[_way(probe)]
        if any(_fared_alike(outcome, earlier) for earlier in known):
            return {_class(probe, known[0])}
        known.append(outcome)
        return set()

    def forget(self, probe: Probe) -> None:
        self._outcomes.pop(_way(probe), None)
        self._left_to_sdk.discard(_keyword(probe))

    def spares(
        self, probe: Probe, settled: Collection[Hashable], all_refused: bool, all_passed: bool
    ) -> bool:
        trusts_sdk = len(self._left_to_sdk) >= _SDK_REFUSALS and not self._checks_itself
        if probe.kind == "schema" and trusts_sdk and _keyword(probe) in self._left_to_sdk:
            return True
        known = self._outcomes.get(_way(probe))
        if not (known and probe.pointer) or (all_refused if known[0] else all_passed):
            return False
        return probe.kind in TRICKS and _class(probe, known[0]) in settled


def _fared_alike(now: Outcome, earlier: Outcome) -> bool:
    """Fewer blocks are no other guard: a cache may be warm, or a file further down a list."""
    if not (now and earlier):
        return now is earlier
    return now.blocks <= earlier.blocks and now == replace(earlier, blocks=now.blocks)


def _class(probe: Probe, outcome: Outcome) -> Hashable:
    """Text that is harmless to a shell says nothing of text for a database."""
    language = probe.name.partition("-")[0] == "sql", probe.target
    return probe.pointer, outcome, probe.kind == "embedded" and language


def _way(probe: Probe) -> Hashable:
    return probe.kind, probe.name, probe.pointer, MARKER.sub("", probe.intent)


def _keyword(probe: Probe) -> Hashable:
    """Each argument keeps one of each, as an SDK may coerce one argument and not another."""
    return probe.pointer, probe.name, probe.lenient
