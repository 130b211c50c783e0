"""Valid calls with other options: one at a time, and then in pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, islice, product

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Json, JsonObject, Probe

_FEW_PAIRS = 15
_OWED_ROWS = 24
_MAX_ROWS = 60
_MAX_PAIRED = 24
_MAX_VALUES = 8


def option_calls(sample: Sample) -> Iterator[Crafted]:
    """Dry runs come first, since a real call may leave them nothing to hold back."""
    calls, incomplete = [*_option_calls(sample)], sample.variants[1]
    switch = sample.promises.dry_run
    yield from sorted(calls, key=lambda c: not (switch and switch.value.is_set(c.arguments)))
    if incomplete:
        raise incomplete


def _option_calls(sample: Sample) -> Iterator[Crafted]:
    singles = sample.variants[0]
    options = _options(sample.arguments, singles)
    flags = [values[0] for values in options if isinstance(leaf(values[0])[1], bool)]
    armed = reduce(merged, flags, sample.arguments) if sample.is_root else None
    for arguments in singles:
        parts = _in_place_of_the_others(sample, arguments) if sample.is_root else ()
        yield replace(variant(sample, arguments), keep=arguments == armed, parts=parts)
    if sample.is_root and options[1:]:
        if flags[1:]:
            yield from (replace(row, keep=True) for row in _row(sample, flags))
        yield from _pairs(sample, [values[:_MAX_VALUES] for values in options[:_MAX_PAIRED]])


def _in_place_of_the_others(sample: Sample, arguments: JsonObject) -> tuple[Crafted, ...]:
    """A tool that takes "either a or b" leaves both optional, and refuses them together."""
    left_out = sample.arguments.keys() - {*sample.profile.required}
    alone = {name: value for name, value in arguments.items() if name not in left_out}
    is_another = left_out and arguments.keys() - sample.arguments.keys() and sample.allows(alone)
    return (variant(sample, alone),) if is_another else ()


def variant(sample: Sample, arguments: JsonObject) -> Crafted:
    intent = short(canonical(changed_from(sample, arguments)))
    return Crafted(arguments, Probe(name="variant", intent=intent))


def changed_from(sample: Sample, arguments: JsonObject) -> JsonObject:
    """The arguments that differ from the sample's, each whole."""
    return {k: v for k, v in arguments.items() if sample.arguments.get(k, ...) != v}


def merged(base: Json, change: Json) -> Json:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: merged(base.get(key), value) for key, value in change.items()}
    if isinstance(base, list) and isinstance(change, list) and len(base) == len(change) == 1:
        return [merged(base[0], change[0])]
    return change


def difference(base: Json, other: Json) -> Json:
    """What `merged` turns the first into the second with."""
    if isinstance(base, dict) and isinstance(other, dict):
        return {k: difference(base.get(k), v) for k, v in other.items() if base.get(k, ...) != v}
    if isinstance(base, list) and isinstance(other, list) and len(base) == len(other) == 1:
        return [difference(base[0], other[0])]
    return other


def told(sample: Sample, arguments: JsonObject) -> str:
    """How they differ from the sample's, for a reader."""
    return short(canonical(difference(sample.arguments, arguments)))


def covering_array(sizes: Sequence[int]) -> Iterator[list[int]]:
    """Rows in which every two options meet with every two of their values, built greedily."""
    choices = [[(option, n) for n in range(size)] for option, size in enumerate(sizes)]
    pairs = (pair for both in combinations(choices, 2) for pair in product(*both))
    # One value beside the usual one is a plain variant, so those pairs come last.
    wanted = dict.fromkeys(sorted(pairs, key=lambda pair: not (pair[0][1] and pair[1][1])))
    while wanted:
        row: dict[int, int] = dict(next(iter(wanted)))
        for option in (option for option in range(len(sizes)) if option not in row):
            gains = [
                sum((min(mine, other), max(mine, other)) in wanted for other in row.items())
                for mine in choices[option]
            ]
            row[option] = max(range(sizes[option]), key=lambda n: (gains[n], n > 0))
        for pair in combinations(sorted(row.items()), 2):
            wanted.pop(pair, None)
        yield [value for _, value in sorted(row.items())]


def _options(base: JsonObject, singles: Sequence[JsonObject]) -> list[list[JsonObject]]:
    """For each option, the changes that set it."""
    found: dict[tuple[str, ...], list[JsonObject]] = defaultdict(list)
    for change in (difference(base, arguments) for arguments in singles):
        found[leaf(change)[0]].append(change)
    return list(found.values())


def leaf(change: Json) -> tuple[tuple[str, ...], Json]:
    path: tuple[str, ...] = ()
    while change and isinstance(change, dict | list):
        key = list(change)[-1] if isinstance(change, dict) else 0
        path, change = (*path, str(key)), change[key]
    return path, change


def _pairs(sample: Sample, options: Sequence[Sequence[JsonObject]]) -> Iterator[Crafted]:
    every = (pair for both in combinations(options, 2) for pair in product(*both))
    few = list(islice(every, _FEW_PAIRS + 1))
    # In a row, one option can mask the others, as `dry_run` does. A pair alone is surer.
    if len(few) <= _FEW_PAIRS:
        yield from (row for pair in few for row in _row(sample, pair))
        yield from _row(sample, [values[0] for values in options])
        return
    rows = islice(covering_array([len(values) + 1 for values in options]), _MAX_ROWS)
    for number, row in enumerate(rows):
        changes = [values[n - 1] for values, n in zip(options, row, strict=True) if n]
        yield from (replace(c, optional=number >= _OWED_ROWS) for c in _row(sample, changes))
    flags = [values[0] for values in options if isinstance(leaf(values[0])[1], bool)]
    for number, pair in enumerate(islice(combinations(flags, 2), _MAX_ROWS)):
        yield from (replace(c, optional=number >= _FEW_PAIRS) for c in _row(sample, pair))


def _row(sample: Sample, changes: Sequence[JsonObject]) -> Iterator[Crafted]:
    """If the schema or the tool refuses them together, their pairs are tried."""
    pairs = islice(combinations(changes, 2), _MAX_ROWS) if changes[2:] else ()
    apart = (reduce(merged, pair, sample.arguments) for pair in pairs)
    parts = tuple(variant(sample, arguments) for arguments in apart)
    arguments = reduce(merged, changes, sample.arguments)
    if not sample.allows(arguments):
        yield from (replace(part, optional=True) for part in parts)
    elif changes:
        yield replace(variant(sample, arguments), parts=parts)
