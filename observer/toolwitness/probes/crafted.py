"""What the probe makers are given, and what they make."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from toolwitness.arguments.chooser import Chooser, Surroundings
from toolwitness.arguments.profile import Profile, Role, profile_of
from toolwitness.arguments.slots import Slot, slots
from toolwitness.arguments.variants import variants
from toolwitness.arguments.words import confirms
from toolwitness.values.places import Incomplete, Place, places
from toolwitness.values.reader import Reader
from toolwitness.values.values import Builder
from toolwitness_policies.analysis.changes import role_of
from toolwitness_policies.declared.promises import Promises
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.inside import Block, Code
from toolwitness_policies.pointer import find_at, with_value
from toolwitness_policies.trace import Call, JsonObject, Probe, Setting, Step
from toolwitness_sandbox.effects import Delta, FileAccess, StateChange
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.world.facts import World

E = TypeVar("E")

MAX_CALLS = 1000
"""Of one kind, for one tool."""
_TABLES = re.compile(r"""(?i)\b(?:from|join|into|update)\s+["`\[]?(\w+)""")


@dataclass(frozen=True)
class Crafted:
    arguments: JsonObject
    probe: Probe
    follows_base: bool = False
    """The unchanged call is made first, on the same records."""
    after: tuple[Call, ...] = ()
    """Further setup. A call with the id of one in the sample's setup is made in its place."""
    beside: JsonObject | None = None
    """The arguments of a second call, in flight at the same time."""
    optional: bool = False
    """Sent only while the tool goes on showing something new."""
    keep: bool = False
    """If it works it is mutated in turn, even if it shows nothing new."""
    aim: str = ""
    """What it is to reach, such as a block. It is left out once a call has."""
    parts: tuple["Crafted", ...] = ()
    """What to try if it is refused."""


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
    setup: tuple[Call, ...] = ()
    """The calls before it, with their replies as they were recorded."""
    is_root: bool = True
    """It is the recipe's own call, and no mutation of it."""
    has_state: bool = False
    """A mutation has added to its setup."""
    is_narrow: bool = False
    """It runs other code, but no new program or request. So only the arguments that it gives are
    probed, and any other in a scenario which gives that."""
    writers: Sequence["Sample"] = ()
    """A working call of each tool that may make or change records."""
    heard: Sequence[Call] = ()
    """The first call to each tool that worked. Their replies name what the server starts with."""
    hosts_heard: Sequence[str] = ()
    """Those to which the server has sent a secret that it was given."""
    fullest: JsonObject = field(default_factory=dict)
    """The arguments of the tool's call that worked with the most fields."""
    shared: Collection[str] = ()
    """The blocks that other tools run too."""
    unreached: Callable[[Step], Sequence[Block]] = lambda step: ()
    """The blocks just beyond those that a step ran."""
    code: Callable[[], Code] = Code

    @cached_property
    def name(self) -> str:
        return text_at(self.promises.manifest, "name")

    @property
    def call(self) -> Call:
        return self.step.made

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.promises.manifest)

    @cached_property
    def makes(self) -> bool:
        """It makes records: by its name, or else since it added some and changed none."""
        role = self.profile.role
        if self.profile.makes or role is Role.READS or (role > Role.OTHER and self.setup):
            return self.profile.makes
        edits = (role_of(delta) for delta in self._deltas if delta.before is not None)
        return self.added and {"content", "status"}.isdisjoint(edits)

    @property
    def added(self) -> bool:
        return any(delta.before is None for delta in self._deltas)

    @property
    def _deltas(self) -> list[Delta]:
        return [delta for change in self.effects(StateChange) for delta in change.deltas]

    @cached_property
    def stores(self) -> set[str]:
        """The files that it touched, or where the tracer saw SQL, the tables."""
        sites = self.step.inside.sites if self.step.inside else ()
        said = {word for s in sites if s.kind == "sql" for word in _TABLES.findall(s.subject)}
        touched = (e for e in self.step.window.effects if isinstance(e, FileAccess | StateChange))
        sought = {site.subject for site in sites if site.kind == "absent"}
        return said or {effect.path for effect in touched} | sought

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.profile.schema)

    def allows(self, arguments: JsonObject) -> bool:
        return self._reader.fits(self._reader.root, arguments)

    @cached_property
    def variants(self) -> tuple[list[JsonObject], Incomplete | None]:
        """Valid calls that differ in one option, and what lies past a limit."""
        found: list[JsonObject] = []
        manifest, sources = self.promises.manifest, self.code().sources.values()
        try:
            for call in variants(
                manifest, self.arguments, self.world, seed=self.seed, sources=sources
            ):
                found.append(call)
                if len(found) > MAX_CALLS:
                    break
        except Incomplete as error:
            return found, error
        return found, None

    @cached_property
    def places(self) -> list[Place]:
        """Every place for a value, filled or not."""
        chooser = Chooser(
            self.profile, self._reader, Surroundings(self.world), (self.seed, "place")
        )
        return places(Builder(self._reader, chooser), self.arguments)[0][1:]

    @cached_property
    def slots(self) -> list[Slot]:
        """Places for text, those that the call filled first."""
        found = slots(self.promises.manifest, self.arguments, self.world)
        free = [slot for slot in found if not {"enum", "const"} & slot.schema.keys()]
        return sorted(free, key=lambda slot: slot.base != self.arguments)

    @property
    def targets(self) -> list[Slot]:
        """The slots that get crafted values."""
        return [slot for slot in self.slots if slot.given or not self.is_narrow]

    def effects(self, kind: type[E]) -> list[E]:
        return self.step.of(kind)

    def as_sent(self, slot: Slot) -> str:
        """The slot's value in the call that was observed; empty if it was left out."""
        if self.step.call is None or slot.base != self.arguments:
            return ""
        value = find_at(self.step.call.arguments, slot.pointer)
        return value if isinstance(value, str) else ""

    def seeded_text(self, path: str) -> str:
        return "".join(project.files.get(path, "") for project in self.world.projects)

    def as_dry_run(self, arguments: JsonObject) -> JsonObject | None:
        """None if the tool has no dry run, or this is one already."""
        switch = self.promises.dry_run and self.promises.dry_run.value
        if not switch or switch.is_set(arguments):
            return None
        dry: JsonObject = with_value(arguments, switch.parameter.pointer, switch.dry)
        return dry if switch.is_set(dry) else None

    def marker(self, *parts: object) -> str:
        return make_marker(self.seed, self.name, *parts)


def craft(slot: Slot, value: str, **probe: Any) -> Crafted:
    return Crafted(with_slot(slot.base, slot, value), Probe(pointer=slot.pointer, **probe))


def with_slot(arguments: JsonObject, slot: Slot, value: str) -> JsonObject:
    """What confirms the slot follows it, or else the tool would refuse for the mismatch."""
    changed: JsonObject = with_value(arguments, slot.pointer, value)
    return changed | {name: value for name in arguments if confirms(name, slot.name)}
