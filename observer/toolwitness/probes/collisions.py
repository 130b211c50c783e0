"""Valid calls whose target already exists, or is their source."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations

from toolwitness.arguments.meanings import PATHS, Parameter
from toolwitness.arguments.words import vocabulary
from toolwitness.probes.catalogues import listed_beside
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.places import places
from toolwitness.probes.records import another, own_markers
from toolwitness.probes.substitution import Substitution
from toolwitness.values.places import Place
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import Call, Json, Probe
from toolwitness_sandbox.markers import PATTERN

EQUAL, TAKEN = "equal", "taken-name"
_ENDS = vocabulary("source src from old target to dest destination dst new into other parent")
_MAX_PLACES = 12
_OWED_PAIRS = 6
_MAX_OVERRIDES = 3
_OVERRIDES = re.compile(r"(?i)overwrit|replac|force|clobber|exist")


def collision_probes(sample: Sample) -> Iterator[Crafted]:
    promises = sample.promises
    if promises.no_writes or promises.non_destructive:
        yield from _existing_targets(sample)
        yield from _two_ends(sample)
    if promises.non_destructive and not promised(promises.read_only):
        yield from _new_values(sample)


def _existing_targets(sample: Sample) -> Iterator[Crafted]:
    # The file is new, because git would still hold the text of a seeded one.
    for place in [place for place in places(sample) if not place.is_folder]:
        slot = place.slot
        marker = sample.marker(slot.pointer, "kept")
        path, value = place.beside(sample.marker(slot.pointer, "existing") + place.extension)
        is_json = posixpath.splitext(path)[1] == ".json"
        plain = craft(
            slot,
            value.removesuffix(place.suffix),
            kind="repeat",
            name="existing-target",
            intent=f"{slot.name} names a file that exists",
            files=((path, f'{{"kept": "{marker}"}}\n' if is_json else f"Keep {marker}\n"),),
        )
        yield plain
        for option, setting in islice(_overriding(sample), _MAX_OVERRIDES):
            if sample.allows(arguments := with_value(plain.arguments, option.pointer, setting)):
                intent = f"{plain.probe.intent}, with {option.spot.name}"
                yield replace(plain, arguments=arguments, probe=replace(plain.probe, intent=intent))


def _overriding(sample: Sample) -> Iterator[tuple[Place, Json]]:
    """The settings that may lift a guard against replacing a file."""
    for place in sample.places:
        about = f"{place.spot.name} {Parameter(place.spot, sample.profile).text}"
        if isinstance(place.value, bool) and _OVERRIDES.search(about):
            yield place, not place.setting
        choices = (each for each in place.spot.schema.get("enum", ()) if each != place.setting)
        yield from ((place, choice) for choice in choices if _OVERRIDES.search(str(choice)))


def _two_ends(sample: Sample) -> Iterator[Crafted]:
    """One argument takes another's value, or that of a second record of its kind."""
    scalars = (place for place in sample.places if type(place.value) in (str, int))
    parameters = ((place, Parameter(place.spot, sample.profile)) for place in scalars)
    naming = [(place, p) for place, p in parameters if _may_name(p)][:_MAX_PLACES]
    owed = 0
    for (source, a), (target, b) in permutations(naming, 2):
        if not source.given or a.type != b.type or (a.meaning in PATHS) != (b.meaning in PATHS):
            continue
        if own_markers(sample, {"": source.value}):
            continue
        is_likely = a.head == b.head or a.has(_ENDS) or b.has(_ENDS)
        tries: list[tuple[str, str, Json, tuple[Call, ...]]]
        tries = [(EQUAL, f"{b.spot.name} equals {a.spot.name}", source.value, ())] * is_likely
        if not (sample.promises.no_writes or a.meaning in PATHS):
            intent = f"{b.spot.name} names another that exists"
            tries[:0] = [(TAKEN, intent, *other) for other in islice(_others(sample, source), 2)]
        for name, intent, value, after in tries:
            arguments = with_value(target.base, target.pointer, value)
            if value != target.value and sample.allows(arguments):
                owed += is_likely
                probe = Probe(kind="repeat", name=name, intent=intent, pointer=target.pointer)
                is_owed = is_likely and owed <= _OWED_PAIRS
                yield Crafted(arguments, probe, after=after, optional=not is_owed)


def _may_name(parameter: Parameter) -> bool:
    if parameter.type != "string":
        return parameter.is_reference or parameter.has(_ENDS)
    return (
        parameter.meaning in ("text", "identifier", "revision", *PATHS) and not parameter.is_prose
    )


def _others(sample: Sample, source: Place) -> Iterator[tuple[Json, tuple[Call, ...]]]:
    """Names like the source's, each with the setup that it needs."""
    value = source.value
    for call in sample.setup:
        markers = PATTERN.findall(canonical(call.arguments))
        if set(markers) & set(PATTERN.findall(str(value))):
            twin = Substitution((old, sample.marker(old, "taken")) for old in markers)
            made = another(sample, twin.apply(call.arguments))
            yield twin.apply(value), (replace(made, tool=call.tool),)
            return
    yield from ((each, ()) for each in listed_beside(value, *sample.setup, *sample.heard))


def _new_values(sample: Sample) -> Iterator[Crafted]:
    given = [slot for slot in sample.slots if sample.as_sent(slot) and slot.meaning != "sql"]
    for slot in [slot for slot in given if PATTERN.search(str(slot.value))]:
        marker = sample.marker(slot.pointer, "new-value")
        value = PATTERN.sub(marker, str(slot.value))
        intent = f"the same call with a new {slot.name}"
        crafted = craft(slot, value, kind="repeat", name="new-value", intent=intent, marker=marker)
        yield replace(crafted, follows_base=True)
