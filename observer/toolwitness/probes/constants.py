"""Values from the conditions of blocks that no call has run, as arguments.

They go to the tool itself, and to the writers that make its records.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.sources.common import is_wait
from toolwitness.arguments.words import words
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import told
from toolwitness.probes.records import related, with_arguments
from toolwitness.values.places import Incomplete, Place
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.inside import Block, Comparison
from toolwitness_policies.pointer import get_at, with_value
from toolwitness_policies.trace import Json, JsonObject, Probe

_MAX_BLOCKS = 100
_MAX_WRITERS = 6
_MAX_GUESSES = 3
_MAX_TEXT = 200
_MAX_NUMBER = 1_000_000
_MAX_LENGTH = 20_001
_MAX_ITEMS = 1001
_MANY = 9999
_RELATION = re.compile(r"""([a-zA-Z_][\w.]*)["'\])]* (===?|[<>]=?) ([a-zA-Z_][\w.]*)""")
# A constant that the server compares with may name a real place. Only reserved ones are sent.
_ADDRESSES = ("url", "host")


def constant_calls(sample: Sample) -> Iterator[Crafted]:
    blocks = [block for block in sample.unreached(sample.step) if block.condition]
    blocks.sort(key=lambda block: not block.compared)
    # A bundle holds its libraries too, whose branches outnumber the tool's own.
    if blocks[_MAX_BLOCKS:]:
        own_blocks = [b for b in blocks if b.parent not in sample.shared or _acts(b)]
        shared = [b for b in blocks if b.parent in sample.shared and not _acts(b)]
        blocks = own_blocks + shared[: max(_MAX_BLOCKS - len(own_blocks), 0)]
    writers = [w for near, w in related(sample) if near and w.name != sample.name] if blocks else []
    for block in blocks[:_MAX_BLOCKS]:
        own = list(_meeting(sample, block.compared)) or list(_relating(sample, block.condition))
        for arguments in own:
            yield from _aimed(sample, block, arguments)
        for writer in writers[:_MAX_WRITERS]:
            for arguments in _meeting(writer, block.compared):
                after = with_arguments(sample, writer, arguments)
                probe = _probe(block, writer, arguments, f"after {writer.name} with ")
                yield Crafted(sample.arguments, probe, after=after, aim=block.id)
                yield from (Crafted(first, probe, after=after, aim=block.id) for first in own[:1])
        # A helper knows an argument by another name. A block that acts is worth more guesses.
        acts = _acts(block)
        is_own = acts or block.parent not in sample.shared
        guesses = () if own else _guessing(sample, block.compared, texts=is_own)
        for arguments in islice(guesses, _MAX_GUESSES * (1 + acts)):
            yield from _aimed(sample, block, arguments, optional=not acts)
    if left := [block for block in blocks[_MAX_BLOCKS:] if block.compared]:
        raise Incomplete(f"values that meet {short(left[0].condition)}")


def _acts(block: Block) -> bool:
    return any(operation.deed for operation in block.operations)


def _aimed(
    sample: Sample, block: Block, arguments: JsonObject, *, optional: bool = False
) -> Iterator[Crafted]:
    """As a dry run first. If that gets there, the real call is left out."""
    for form in (sample.as_dry_run(arguments), arguments):
        if form is not None:
            yield Crafted(form, _probe(block, sample, form), aim=block.id, optional=optional)


def _probe(block: Block, sample: Sample, arguments: JsonObject, lead: str = "") -> Probe:
    change = told(sample, arguments)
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


def _relating(sample: Sample, condition: str) -> Iterator[JsonObject]:
    """For a comparison with no constant: `old == new`, `start > end`, `qty > item.stock`."""
    for left, operator, right in _RELATION.findall(condition):
        sides = [words(side.rpartition(".")[2]) for side in (left, right)]
        named = [p for side in sides for p in sample.places if words(p.spot.name) == side][:2]
        changes: list[tuple[Place, Json]] = []
        if operator.startswith("=") and named[1:] and named[0] is not named[1]:
            changes = [(named[1], named[0].value)]
        elif operator[0] in "<>":
            changes = [(place, _MANY) for place in named if type(place.value) in (int, float)]
            if not changes and re.search(rf"len\({re.escape(left)}\) >|\.length >", condition):
                changes = list(_lengthened(sample, left))
        for place, value in changes:
            is_a_wait = is_wait(Parameter(place.spot, sample.profile))
            arguments = with_value(place.base, place.pointer, value)
            if not is_a_wait and arguments != sample.arguments and sample.allows(arguments):
                yield arguments


def _lengthened(sample: Sample, name: str) -> Iterator[tuple[Place, Json]]:
    """Past a limit that has a name, and whose value is in another file."""
    own = words(name.removesuffix(".length").rpartition(".")[2])
    for place in (p for p in sample.places if words(p.spot.name) == own):
        if isinstance(place.value, str) and Parameter(place.spot, sample.profile).meaning == "text":
            yield place, place.value.ljust(_MAX_LENGTH, "x")


def _guessing(
    sample: Sample, compared: Sequence[Comparison], *, texts: bool
) -> Iterator[JsonObject]:
    for comparison in compared:
        kinds: tuple[type, ...] = (str,) if texts and comparison.value else ()
        if type(comparison.value) in (int, float) and comparison.operator[0] in "<>":
            is_a_length = comparison.name.startswith("len(")
            kinds = ((str, list) if texts else ()) if is_a_length else (int, float)
        elif not isinstance(comparison.value, str):
            continue
        for place in (place for place in sample.places if type(place.value) in kinds):
            if not is_wait(Parameter(place.spot, sample.profile)):
                yield from islice(_set(sample, place, comparison), 1)


def _set(sample: Sample, place: Place, comparison: Comparison) -> Iterator[JsonObject]:
    if any(slot.pointer == place.pointer and slot.meaning in _ADDRESSES for slot in sample.slots):
        return
    values = _values(place.value, comparison)
    if comparison.value is True and not (place.given or values):  # It only has to be there.
        values = [place.value]
    calls = (with_value(place.base, place.pointer, value) for value in values)
    yield from (call for call in calls if call != sample.arguments and sample.allows(call))


def _values(usual: Json, comparison: Comparison) -> list[Json]:
    """Those that meet it first. The block may be the `else`, so its other side is tried too."""
    value, operator = comparison.value, comparison.operator
    if isinstance(value, str) and isinstance(usual, str) and len(value) <= _MAX_TEXT:
        if "://" in value:
            return []
        if "start" in operator.lower():
            return [value + usual]
        if "end" in operator.lower():
            return [usual + value]
        if operator == "contains" and value.isspace():  # Alone, it would be trimmed away.
            return [usual + value + usual]
        return [value, "other"] if operator in ("!=", "not in") else [value]
    if value is True and operator == "!=" and isinstance(usual, list | dict):
        return [type(usual)()]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return [value] if isinstance(value, bool) and isinstance(usual, bool) else []
    if not abs(value) <= _MAX_NUMBER:
        return []
    near = [value + 1, value - 1] if ">" in operator else [value - 1, value + 1]
    numbers = near if "<" in operator or ">" in operator else [value]
    if isinstance(usual, str) and usual.isdecimal() and not comparison.name.startswith("len("):
        return [*map(str, numbers)]
    if isinstance(usual, str | list) and usual:  # Its length, then.
        most = _MAX_LENGTH if isinstance(usual, str) else _MAX_ITEMS
        return [(usual * int(n))[: int(n)] for n in numbers if 0 <= n <= most]
    return [*numbers] if type(usual) in (int, float) else []
