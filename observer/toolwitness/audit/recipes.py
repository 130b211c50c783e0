"""Plays recipes in a run."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from toolwitness.arguments.caller import Recipe
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.substitution import Substitution
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Call, Probe
from toolwitness_sandbox.markers import PATTERN, make_marker


@dataclass(frozen=True)
class Footing:
    """The records that a recipe's setup made, ready for its call."""

    substitution: Substitution
    needs: tuple[int, ...]


class Groundwork:
    """Setup calls that are made once in a run, and shared by tools that only read."""

    def __init__(self, run: LiveRun, substitution: Substitution | None = None) -> None:
        self._run = run
        self._substitution = substitution or Substitution()
        self._made: dict[int, int] = {}

    def lay(self, recipes: Iterable[Recipe]) -> None:
        calls = {call.id: call for recipe in recipes for call in recipe.setup}
        for _, call in sorted(calls.items()):
            self._make(call)

    def footing(self, recipe: Recipe) -> Footing:
        for call in recipe.setup:
            self._make(call)
        needs = tuple(self._made[call.id] for call in recipe.setup if call.id in self._made)
        return Footing(self._substitution, needs)

    def _make(self, call: Call) -> None:
        if call.id in self._made or self._run.broken:
            return
        needs = [self._made[need] for need in call.needs if need in self._made]
        arguments = self._substitution.apply(call.arguments)
        made = self._run.call(
            call.tool, arguments, Probe(kind="setup"), needs=needs, shape=call.shape
        )
        assert made.call is not None
        self._substitution.learn(call, made.call)
        self._made[call.id] = made.call.id


def fresh_footing(run: LiveRun, recipe: Recipe, seeded: Collection[str], salt: object) -> Footing:
    """Undo what can be undone, then make new records under new markers."""
    run.tidy()
    sent = canonical([call.arguments for call in (*recipe.setup, recipe.call)])
    ours = {marker for marker in PATTERN.findall(sent) if marker not in seeded}
    renewed = Substitution((marker, make_marker(marker, salt)) for marker in ours)
    return Groundwork(run, renewed).footing(recipe)
