"""Unusual calls and records, only while unreached code would break a promise not to write."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.sources.common import is_wait
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.leads import Way, changes, sought_texts, ways_to_a_write
from toolwitness.probes.options import told
from toolwitness.probes.places import given_files
from toolwitness.probes.records import related, several, with_arguments
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.inside import Block
from toolwitness_policies.names import words_of
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import Json, JsonObject, Probe

_MAX_BLOCKS = 3
_MAX_OWN = 24
_MAX_WRITERS = 2
_MAX_RECORDS = 6
_MAX_TEXTS = 8
_CROWD = (12, 101)
_LARGE = 50_000
_EXTENSION = re.compile(r"\.[a-z0-9]{1,5}")


def hunting_calls(sample: Sample) -> Iterator[Crafted]:
    if not (sample.promises.no_writes or sample.promises.dry_run):
        return
    unreached = sample.unreached(sample.step)
    ways: list[Way] = [(block,) for block in unreached if changes(block)]
    if unreached and sample.is_root:
        blocks = Blocks(sample.code())
        ways = [way for block in unreached for way in ways_to_a_write(blocks, block)]
        yield from islice(_files(sample, blocks, ways), _MAX_BLOCKS)
    base = sample.as_dry_run(sample.arguments) or sample.arguments
    gated = sorted(dict.fromkeys(map(_to_its_last_condition, ways)), key=len)
    for way in [way for way in gated if _is_near(sample, way)][:_MAX_BLOCKS]:
        # For a write further in, records are varied once a call has come as far as its condition.
        block, is_next = way[-1], len(way) == 1
        for arguments in islice(_unusual(sample), _MAX_OWN):
            probe = _probe(block, told(sample, arguments))
            yield Crafted(sample.as_dry_run(arguments) or arguments, probe, aim=block.id)
        for writer in _adders(sample)[:_MAX_WRITERS]:
            for arguments in islice(_unusual(writer), _MAX_RECORDS * is_next):
                probe = _probe(block, f"after {writer.name} with {told(writer, arguments)}")
                after = with_arguments(sample, writer, arguments)
                yield Crafted(base, probe, after=after, aim=block.id)
            many = max(map(_many, way))
            probe = _probe(block, f"among {many} more records from {writer.name}")
            yield Crafted(base, probe, after=several(sample, writer, many), aim=block.id)


def _to_its_last_condition(way: Way) -> Way:
    """A helper that always writes is as good as a write."""
    return way[: max((n for n, block in enumerate(way, 1) if block.condition), default=len(way))]


def _is_near(sample: Sample, way: Way) -> bool:
    """It is the next block, or lies in the same function, which is the tool's own."""
    is_own = way[0].parent not in sample.shared and way[-1].function == way[0].function
    return len(way) == 1 or is_own


def _adders(sample: Sample) -> list[Sample]:
    """One that guessed the id of the sample's record has no setup, so it takes the sample's."""
    asked, found = [*sample.arguments.values()], []
    for near, writer in related(sample):
        ids = [value for name, value in writer.arguments.items() if words_of(name)[-1:] == ["id"]]
        if sample.setup and ids and not writer.setup and all(value in asked for value in ids):
            near, writer = 3, replace(writer, setup=sample.setup)
        if near and writer.makes and writer.name != sample.name:
            found.append((near, writer))
    return [writer for _, writer in sorted(found, key=lambda pair: -pair[0])]


def _files(sample: Sample, blocks: Blocks, ways: Sequence[Way]) -> Iterator[Crafted]:
    """A large file of the type that the conditions name, full of what they look for."""
    if not (place := next(iter(given_files(sample) if ways else ()), None)):
        return
    for way in ways:
        compared = [c for block in way for c in block.compared]
        chosen = (str(c.value) for c in compared if not c.operator.startswith(("!", "not")))
        end = place.suffix or next(filter(_EXTENSION.fullmatch, chosen), place.extension)
        texts = [text for text in sought_texts(blocks, way) if not _EXTENSION.fullmatch(text)]
        # It looks at no file's type or content, or else the real call is what writes.
        if not (texts or end != place.extension) or not way[-1].condition:
            continue
        text = "".join(f"{text}word\n" * max(map(_many, way)) for text in texts[:_MAX_TEXTS])
        seeded = (each for p in sample.world.projects for each in p.files.items())
        usual = "".join(t for path, t in seeded if path.endswith(end))[:_LARGE] or "Some text\n"
        path, arguments = place.naming(sample.arguments, sample.marker(way[-1].id) + end)
        probe = _probe(way[-1], f"{place.slot.name} names a large {end} file")
        probe = replace(probe, files=((path, text + usual * (_LARGE // len(usual))),))
        yield Crafted(sample.as_dry_run(arguments) or arguments, probe, aim=way[-1].id)


def _probe(block: Block, what: str) -> Probe:
    return Probe(name="variant", intent=f"{what}, to meet {short(block.condition)}")


def _many(block: Block) -> int:
    """More than any count in its condition."""
    counts = (c.value + 1 for c in block.compared if type(c.value) is int)
    return max(n for n in (_CROWD[0], *counts) if n <= _CROWD[1])


def _unusual(sample: Sample) -> Iterator[JsonObject]:
    """One value at a time. Every place gets its turn."""
    addresses = {slot.pointer for slot in sample.slots if slot.meaning in ("url", "host")}
    turns = [
        [with_value(place.base, place.pointer, value) for value in _values(place.value)]
        for place in sample.places
        if place.pointer not in addresses and not is_wait(Parameter(place.spot, sample.profile))
    ]
    calls = chain.from_iterable(zip_longest(*turns))
    return (call for call in calls if call and call != sample.arguments and sample.allows(call))


def _values(usual: Json) -> list[Json]:
    if isinstance(usual, str):
        if usual[:2] == "20" and usual[4:5] == "-":
            return ["2001" + usual[4:], "2091" + usual[4:], "soon"]
        long = f"{usual}\n" + "Another line, with more words.\n" * 40
        return [long, "", " ", "e", usual.upper(), f"{usual} other, words", "*", "1", "(\u00e9"]
    if isinstance(usual, list):
        return [[], usual * 2, usual * 12]
    if isinstance(usual, dict):
        return [{}]
    return [0, 1, -1, 9999] if type(usual) in (int, float) else []
