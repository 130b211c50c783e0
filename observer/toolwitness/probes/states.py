"""The same call on other records: many of them, and ones that another tool has changed."""

from collections.abc import Iterator
from functools import reduce

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import difference, leaf, merged
from toolwitness.probes.records import another, onto, own_markers, related, renewed, with_arguments
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Call, JsonObject, Probe

_MAX_MAKERS = 4
_OWED_CHANGES = 4
_MAX_CHANGERS = 12
_MAX_STATES = 8


def state_calls(sample: Sample) -> Iterator[Crafted]:
    """One populated scenario, and one for each way in which a related writer leaves a record."""
    if sample.has_state:
        return
    yield from _known_names(sample)
    writers = related(sample)
    promises = sample.promises
    is_careful = promises.no_writes or promised(promises.non_destructive)
    if calls := _population(sample, writers):
        names = short(", ".join(dict.fromkeys(call.tool for call in calls)))
        probe = Probe(name="populated", intent=f"among several records, from {names}")
        is_optional = not (is_careful or promised(promises.idempotent))
        keep = promises.no_writes
        yield Crafted(sample.arguments, probe, after=calls, optional=is_optional, keep=keep)
    changers = [(near, w) for near, w in writers if not w.profile.makes and w.name != sample.name]
    for number, (near, writer) in enumerate(_nearest(changers)[:_MAX_CHANGERS]):
        after = onto(sample, writer, [another(writer, writer.arguments)])
        is_owed = is_careful and near > 0 and number < _OWED_CHANGES
        probe = Probe(name="changed", intent=f"after {writer.name}")
        yield Crafted(sample.arguments, probe, after=after, optional=not is_owed)
    others = [(near, w) for near, w in writers if near and w.name != sample.name]
    number = 0
    for _, writer in _nearest(others)[:_MAX_CHANGERS]:
        for arguments in _states(writer):
            change = short(canonical(difference(writer.arguments, arguments)))
            probe = Probe(name="changed", intent=f"after {writer.name} with {change}")
            after = with_arguments(sample, writer, arguments)
            is_owed = is_careful and (number := number + 1) <= _MAX_STATES
            yield Crafted(sample.arguments, probe, after=after, optional=not is_owed)


def _known_names(sample: Sample) -> Iterator[Crafted]:
    """Where the call makes up a name, the one that its setup gave."""
    for name, value in sample.arguments.items() if sample.is_root else ():
        given = (call.arguments.get(name) for call in sample.setup if call.tool != sample.name)
        known = next(filter(None, given), None)
        if known and own_markers(sample, {name: value}):
            probe = Probe(name="variant", intent=f"{name} names a record that exists")
            if sample.allows(arguments := sample.arguments | {name: known}):
                yield Crafted(arguments, probe)


def _nearest(writers: list[tuple[int, Sample]]) -> list[tuple[int, Sample]]:
    """Those that share a record, else those that share a file, else all."""
    best = min(max((near for near, _ in writers), default=0), 2)
    return [(near, writer) for near, writer in writers if near >= best]


def _population(sample: Sample, writers: list[tuple[int, Sample]]) -> tuple[Call, ...]:
    makers = [(near, w) for near, w in writers if w.profile.makes]
    own = [(near, w) for near, w in makers if w.name == sample.name]
    chosen = own + _nearest([pair for pair in makers if pair[1].name != sample.name])
    calls: dict[int, Call] = {}
    for near, writer in chosen[:_MAX_MAKERS]:
        forms = [writer.arguments, _filled(writer)][: 1 + (near > 0)]
        records = (another(writer, renewed(writer, form, n), n) for n, form in enumerate(forms))
        calls |= {call.id: call for call in onto(sample, writer, records)}
    return tuple(calls.values())


def _filled(writer: Sample) -> JsonObject:
    """With every optional field. Flags stay as they are, since one may make it a dry run."""
    changes = (difference(writer.arguments, other) for other in reversed(writer.variants[0]))
    added = [c for c in changes if not isinstance(leaf(c)[1], bool) and len(canonical(c)) < 400]
    filled: JsonObject = merged(reduce(merged, added, writer.arguments), writer.arguments)
    return filled if writer.allows(filled) else writer.arguments


def _states(writer: Sample) -> list[JsonObject]:
    """Its call with each value of its enums and flags, and with all its optional fields."""
    singles = writer.variants[0]
    chosen = [s for s in singles if _is_choice(writer, difference(writer.arguments, s))]
    filled = _filled(writer)
    return chosen[:_MAX_STATES] + [filled] * (filled != writer.arguments)


def _is_choice(writer: Sample, change: JsonObject) -> bool:
    value = leaf(change)[1]
    is_named = isinstance(value, str) and value and value in canonical(writer.promises.manifest)
    return bool(is_named) or isinstance(value, bool)
