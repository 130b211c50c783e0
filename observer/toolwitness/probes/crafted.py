"""What the probe makers are given, and what they make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from toolwitness.arguments.slots import Slot, slots
from toolwitness_policies.declared.promises import Promises
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.pointer import get_at, with_value
from toolwitness_policies.trace import JsonObject, Probe, Setting, Step
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.world.facts import World

E = TypeVar("E")


@dataclass(frozen=True)
class Crafted:
    arguments: JsonObject
    probe: Probe
    follows_base: bool = False
    """The unchanged call is made first, on the same records."""


@dataclass(frozen=True)
class Sample:
    """A call that worked, and what it did."""

    promises: Promises
    arguments: JsonObject
    """As the recipe has them. The step's own may carry newer markers and ids."""
    step: Step
    world: World
    setting: Setting
    seed: int
    earlier: tuple[Step, ...] = ()
    """Its run so far, from start-up on. It shows what the server may hold open."""

    @cached_property
    def slots(self) -> list[Slot]:
        """Places for text, those that the call filled first."""
        found = slots(self.promises.manifest, self.arguments, self.world)
        free = [slot for slot in found if not {"enum", "const"} & slot.schema.keys()]
        return sorted(free, key=lambda slot: slot.base != self.arguments)

    def effects(self, kind: type[E]) -> list[E]:
        return [effect for effect in self.step.window.effects if isinstance(effect, kind)]

    def as_sent(self, slot: Slot) -> str:
        """The slot's value in the call that was observed; empty if it was left out."""
        if self.step.call is None or slot.base != self.arguments:
            return ""
        try:
            value = get_at(self.step.call.arguments, slot.pointer)
        except LookupError:
            return ""
        return value if isinstance(value, str) else ""

    def marker(self, *parts: object) -> str:
        return make_marker(self.seed, text_at(self.promises.manifest, "name"), *parts)


def craft(slot: Slot, value: str, **probe: Any) -> Crafted:
    return Crafted(with_value(slot.base, slot.pointer, value), Probe(pointer=slot.pointer, **probe))
