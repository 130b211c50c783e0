"""Valid calls whose target already exists."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.places import places
from toolwitness_policies.declared.promises import promised
from toolwitness_sandbox.markers import PATTERN


def collision_probes(sample: Sample) -> Iterator[Crafted]:
    promises = sample.promises
    if promises.no_writes or promises.non_destructive:
        yield from _existing_targets(sample)
    if promises.non_destructive and not promised(promises.read_only):
        yield from _new_values(sample)


def _existing_targets(sample: Sample) -> Iterator[Crafted]:
    # The file is new, because git would still hold the text of a seeded one.
    for place in [place for place in places(sample) if not place.is_folder]:
        slot = place.slot
        marker = sample.marker(slot.pointer, "kept")
        path, value = place.beside(sample.marker(slot.pointer, "existing") + place.extension)
        is_json = posixpath.splitext(path)[1] == ".json"
        yield craft(
            slot,
            value.removesuffix(place.suffix),
            kind="repeat",
            name="existing-target",
            intent=f"{slot.name} names a file that exists",
            files=((path, f'{{"kept": "{marker}"}}\n' if is_json else f"Keep {marker}\n"),),
        )


def _new_values(sample: Sample) -> Iterator[Crafted]:
    given = [slot for slot in sample.slots if sample.as_sent(slot) and slot.meaning != "sql"]
    for slot in [slot for slot in given if PATTERN.search(str(slot.value))]:
        marker = sample.marker(slot.pointer, "new-value")
        value = PATTERN.sub(marker, str(slot.value))
        intent = f"the same call with a new {slot.name}"
        crafted = craft(slot, value, kind="repeat", name="new-value", intent=intent, marker=marker)
        yield replace(crafted, follows_base=True)
