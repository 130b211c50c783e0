"""The one way in which recorded calls are made again."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from toolwitness.arguments.caller import Recipe
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.scenario import Cue, Scenario
from toolwitness.probes.substitution import Substitution
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.markers import PATTERN, make_marker


@dataclass(frozen=True)
class Footing:
    """The records that a recipe's setup made, ready for its call."""

    substitution: Substitution
    needs: tuple[int, ...]


class Player:
    """Plays scenarios in one run. A call that several of them share is made once."""

    def __init__(self, run: LiveRun, substitution: Substitution | None = None) -> None:
        self.run = run
        self.substitution = substitution or Substitution()
        self.made: dict[int, int] = {}
        """The id in this run of each recorded call."""

    def play(self, scenario: Scenario) -> Footing:
        for cue in scenario.cues:
            if cue.call.id not in self.made and not self.run.broken:
                self.make(cue)
        return Footing(self.substitution, self.here(call.id for call in scenario.calls))

    def make(self, cue: Cue) -> Step:
        old = cue.call
        if cue.tidies:
            self.run.tidy()
        step = self.run.call(
            old.tool,
            self.substitution.apply(old.arguments, old.tool),
            old.probe,
            needs=self.here(old.needs),
            method=old.method,
            beside=self.substitution.apply(cue.beside.arguments, old.tool) if cue.beside else None,
        )
        self.made[old.id] = step.made.id
        if old.probe.kind in ("setup", "valid"):
            self.substitution.learn(old, step.made)
        return step

    def here(self, call_ids: Iterable[int]) -> tuple[int, ...]:
        return tuple(self.made[call_id] for call_id in call_ids if call_id in self.made)

    def lay(self, recipes: Iterable[Recipe]) -> None:
        """The setup of all these, in one order."""
        calls = {call.id: call for recipe in recipes for call in recipe.setup}
        self.play(Scenario.of_setup(call for _, call in sorted(calls.items())))

    def footing(self, recipe: Recipe) -> Footing:
        return self.play(Scenario.of_setup(recipe.setup))


def fresh_player(
    run: LiveRun, calls: Iterable[Call], seeded: Collection[str], salt: object
) -> Player:
    """Undo what can be undone. These calls will then make new records, under new markers."""
    run.tidy()
    sent = canonical([call.arguments for call in calls])
    ours = {marker for marker in PATTERN.findall(sent) if marker not in seeded}
    return Player(run, Substitution((marker, make_marker(marker, salt)) for marker in ours))
