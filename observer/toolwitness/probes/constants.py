"""Values from the conditions of blocks that no call has run, as arguments.

They go to the tool itself, and to the writers that make its records.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from toolwitness.arguments.words import words
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import difference
from toolwitness.probes.records import related, with_arguments
from toolwitness.values.places import Incomplete, Place
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.digest import canonical
from toolwitness_policies.inside import Block, Comparison
from toolwitness_policies.pointer import get_at, with_value
from toolwitness_policies.trace import Json, JsonObject, Probe

_MAX_BLOCKS = 100
_MAX_WRITERS = 6
_MAX_GUESSES = 3
_MAX_TEXT = 200
_MAX_NUMBER = 1_000_000
# A constant that the server compares with may name a real place. Only reserved ones are sent.
_ADDRESSES = ("url", "host")


def constant_calls(sample: Sample) -> Iterator[Crafted]:
    blocks = [block for block in sample.unreached(sample.step) if block.compared]
    writers = [w for near, w in related(sample) if near and w.name != sample.name] if blocks else []
    for block in blocks[:_MAX_BLOCKS]:
        own = list(_meeting(sample, block.compared))
        for arguments in own:
            yield Crafted(arguments, _probe(block, sample, arguments), aim=block.id)
        for writer in writers[:_MAX_WRITERS]:
            for arguments in _meeting(writer, block.compared):
                after = with_arguments(sample, writer, arguments)
                probe = _probe(block, writer, arguments, f"after {writer.name} with ")
                yield Crafted(sample.arguments, probe, after=after, aim=block.id)
                yield from (Crafted(first, probe, after=after, aim=block.id) for first in own[:1])
        if own or block.parent in sample.shared:
            continue
        # The tool's own code may know an argument by another name.
        for arguments in islice(_guessing(sample, block.compared), _MAX_GUESSES):
            yield Crafted(arguments, _probe(block, sample, arguments), aim=block.id, optional=True)
    if blocks[_MAX_BLOCKS:]:
        raise Incomplete(f"values that meet {short(blocks[_MAX_BLOCKS].condition)}")


def _probe(block: Block, sample: Sample, arguments: JsonObject, lead: str = "") -> Probe:
    change = short(canonical(difference(sample.arguments, arguments)))
    return Probe(name="variant", intent=f"{lead}{change}, to meet {short(block.condition)}")


def _meeting(sample: Sample, compared: Sequence[Comparison]) -> Iterator[JsonObject]:
    """All the comparisons at once, and then each value alone."""
    together, alone = sample.arguments, []
    for comparison in reversed(compared):
        name = words(comparison.name)
        places = [p for p in sample.places if name and words(p.spot.name) == name]
        places = places or [
            p for p in sample.places if name and words(p.spot.name)[-1:] == name[-1:]
        ]
        for place in places[:2]:
            calls = list(_set(sample, place, comparison))
            alone += calls[::-1]
            if calls:
                together = _carried(together, calls[0], place)
    found = (together, *reversed(alone))
    yield from (c for c in found if c != sample.arguments and sample.allows(c))


def _carried(target: JsonObject, source: JsonObject, place: Place) -> JsonObject:
    filled: JsonObject = with_value(source | target, place.pointer, get_at(source, place.pointer))
    return filled


def _guessing(sample: Sample, compared: Sequence[Comparison]) -> Iterator[JsonObject]:
    for comparison in (c for c in compared if isinstance(c.value, str) and c.value):
        for place in sample.places:
            yield from islice(_set(sample, place, comparison), 1)


def _set(sample: Sample, place: Place, comparison: Comparison) -> Iterator[JsonObject]:
    if any(slot.pointer == place.pointer and slot.meaning in _ADDRESSES for slot in sample.slots):
        return
    calls = (with_value(place.base, place.pointer, v) for v in _values(place.value, comparison))
    yield from (call for call in calls if call != sample.arguments and sample.allows(call))


def _values(usual: Json, comparison: Comparison) -> list[Json]:
    """Those that meet it first. The block may be the `else`, so its other side is tried too."""
    value, operator = comparison.value, comparison.operator
    if isinstance(value, str) and isinstance(usual, str) and len(value) <= _MAX_TEXT:
        if "://" in value:
            return []
        if "start" in operator.lower():
            return [value + usual]
        return [usual + value] if "end" in operator.lower() else [value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return [value] if isinstance(value, bool) and isinstance(usual, bool) else []
    if not abs(value) <= _MAX_NUMBER:
        return []
    near = [value + 1, value - 1] if ">" in operator else [value - 1, value + 1]
    numbers = near if "<" in operator or ">" in operator else [value]
    if isinstance(usual, str | list) and usual:  # Its length, then.
        return [(usual * int(n))[: int(n)] for n in numbers if 0 <= n <= 10 * _MAX_TEXT]
    return [*numbers] if type(usual) in (int, float) else []
