"""The same call on other records: many of them, and ones that another tool has changed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.choices import beside
from toolwitness.arguments.sources.common import LIFETIMES
from toolwitness.arguments.words import vocabulary
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.links import MAX_LINKS, links_of
from toolwitness.probes.options import difference, leaf, merged
from toolwitness.probes.records import (
    anew,
    another,
    id_from,
    onto,
    own_markers,
    related,
    renewed,
    with_arguments,
)
from toolwitness.probes.user_input import asks_for_input
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.declared.scope import within
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import Call, JsonObject, Probe
from toolwitness_sandbox.effects import HttpRequest, StateChange

POPULATED = "populated"
_MAX_MAKERS = 4
_OWED_CHANGES = 10
_MAX_CHANGERS = 12
_MAX_STATES = 8
_MAX_OF_A_KIND = 3


def state_calls(sample: Sample) -> Iterator[Crafted]:
    """One populated scenario, and one for each way in which a related writer leaves a record."""
    yield from _with_every_field(sample)
    if sample.has_state:
        return
    yield from _known_names(sample)
    yield from islice(_links(sample), MAX_LINKS)
    yield from islice(_updates(sample), _MAX_OF_A_KIND)
    yield from islice(_clearings(sample), _MAX_OF_A_KIND)
    has_more_code = any(b.parent not in sample.shared for b in sample.unreached(sample.step))
    if _only_relays(sample) and not has_more_code:
        return
    writers = related(sample)
    promises = sample.promises
    is_careful = promises.no_writes or promised(promises.non_destructive)
    is_careful |= asks_for_input(sample.step)
    # A tool that promises nothing about its records is tried on others only to reach its code.
    if is_careful or has_more_code:
        for number, (near, intent, after) in enumerate(_changes(sample, writers)):
            is_owed = is_careful and near > 0 and number < _OWED_CHANGES
            probe = Probe(name="changed", intent=intent)
            yield Crafted(sample.arguments, probe, after=after, optional=not is_owed)
    if calls := _population(sample, writers):
        names = short(", ".join(dict.fromkeys(call.tool for call in calls)))
        probe = Probe(name=POPULATED, intent=f"among several records, from {names}")
        # A writer's setup may hold this very call.
        arguments = renewed(sample, sample.arguments, POPULATED)
        is_owed = is_careful or promised(promises.idempotent)
        yield Crafted(arguments, probe, after=calls, optional=not is_owed, keep=promises.no_writes)


def _only_relays(sample: Sample) -> bool:
    """It reads from its upstream and from no file, so other records would only pass through it."""
    is_traced = bool(sample.step.inside and sample.step.inside.blocks)
    methods = {request.method for request in sample.effects(HttpRequest)}
    if not (is_traced and sample.promises.no_writes and methods == {"GET"}):
        return False
    written = {path for w in sample.writers if w.effects(StateChange) for path in w.stores}
    return not any(p in written or within(p, sample.setting.projects) for p in sample.stores)


def _changes(
    sample: Sample, writers: list[tuple[int, Sample]]
) -> Iterator[tuple[int, str, tuple[Call, ...]]]:
    """Each writer's plain call, and then its others, with how near that writer is."""
    others = [(near, writer) for near, writer in writers if writer.name != sample.name]
    changers = [(near, writer) for near, writer in others if not writer.makes]
    # A bare switch that has nothing to do with this tool changes no record, and may start a timer.
    changers = [(n, w) for n, w in changers if n or w.arguments or w.effects(StateChange)]
    for near, writer in _nearest(changers)[:_MAX_CHANGERS]:
        after = onto(sample, writer, [another(writer, writer.arguments)])
        yield near, f"after {writer.name}", after
    for near, writer in _nearest(others)[:_MAX_CHANGERS]:
        for link in islice(links_of(sample, writer), MAX_LINKS * (near > 0)):
            linker = link.as_sample()
            after = onto(sample, linker, [linker.call])
            yield near, f"after {writer.name}, where {link.told}", after
        for arguments in _states(writer) if near else ():
            change = short(canonical(difference(writer.arguments, arguments)))
            yield (
                near,
                f"after {writer.name} with {change}",
                with_arguments(sample, writer, arguments),
            )


def _with_every_field(sample: Sample) -> Iterator[Crafted]:
    """Code that shows or uses an optional field runs only on a record that has it."""
    if not (sample.setup and sample.unreached(sample.step)):
        return
    makers = {writer.name: writer for writer in sample.writers if writer.makes}
    after = []
    for call in {call.id: call for call in sample.setup if call.tool in makers}.values():
        maker = makers[call.tool]
        more = difference(maker.arguments, renewed(maker, _filled(maker), "filled", call.id))
        if more := {name: value for name, value in more.items() if name not in call.arguments}:
            after.append(replace(call, arguments=call.arguments | more, probe=Probe(kind="setup")))
    if after:
        probe = Probe(name="changed", intent="on records that have every optional field")
        is_owed = sample.is_root or sample.promises.no_writes
        yield Crafted(sample.arguments, probe, after=(*after,), optional=not is_owed)


def _known_names(sample: Sample) -> Iterator[Crafted]:
    """Where the call makes up a name, the one that its setup gave."""
    for name, value in sample.arguments.items() if sample.is_root else ():
        given = (call.arguments.get(name) for call in sample.setup if call.tool != sample.name)
        known = next(filter(None, given), None)
        if known and own_markers(sample, {name: value}):
            probe = Probe(name="variant", intent=f"{name} names a record that exists")
            if sample.allows(arguments := sample.arguments | {name: known}):
                yield Crafted(arguments, probe)


def _links(sample: Sample) -> Iterator[Crafted]:
    """An optional argument that refers to a record, such as `parent_id`, gets one that exists."""
    if sample.is_root and sample.unreached(sample.step):
        for link in links_of(sample, sample):
            after = onto(sample, link.maker, [link.made])
            yield Crafted(link.arguments, Probe(name="changed", intent=link.told), after=after)


def _updates(sample: Sample) -> Iterator[Crafted]:
    """A maker that may be given an `id` changes that record: one field at a time, among others."""
    if not (sample.is_root and sample.makes and sample.effects(StateChange)):
        return
    unset = (p for p in sample.places if not p.given and p.pointer == "/id")
    ids = (id_from(sample, sample.call, as_text=isinstance(p.value, str)) for p in unset)
    if (value := next(ids, None)) is not None:
        forms = (renewed(sample, sample.arguments, "update", n) for n in range(2))
        after = onto(sample, sample, [sample.call, *(another(sample, form) for form in forms)])
        new = renewed(sample, sample.arguments, "updated")
        calls = [{"id": value, name: new[name]} for name in reversed(new)] + [new | {"id": value}]
        for arguments in filter(sample.allows, calls):
            probe = Probe(name="changed", intent="id names one of several records")
            yield Crafted(arguments, probe, after=after)


def _clearings(sample: Sample) -> Iterator[Crafted]:
    """A null that differs from the default may take away what the call adds, so others have it."""
    if not (sample.is_root and sample.setup and sample.effects(StateChange)):
        return
    for parameter in parameters_of(sample.promises.manifest):
        arguments = sample.arguments | {parameter.name: None}
        if parameter.schema.get("default") is not None and sample.allows(arguments):
            after = (*onto(sample, sample, [sample.call]), *anew(sample, sample))
            probe = Probe(name="changed", intent=f"{parameter.name} is null, among other records")
            yield Crafted(arguments, probe, after=after)


def _nearest(writers: list[tuple[int, Sample]]) -> list[tuple[int, Sample]]:
    """Of writers that are in the order of their nearness."""
    return [(near, writer) for near, writer in writers if near == writers[0][0]]


def _population(sample: Sample, writers: list[tuple[int, Sample]]) -> tuple[Call, ...]:
    makers = [(near, w) for near, w in writers if w.makes]
    own = [(near, w) for near, w in makers if w.name == sample.name]
    chosen = own + _nearest([pair for pair in makers if pair[1].name != sample.name])
    calls: dict[int, Call] = {}
    for near, writer in chosen[:_MAX_MAKERS]:
        forms = [writer.arguments, _filled(writer)][: 1 + (near > 0)]
        records = (another(writer, renewed(writer, form, n), n) for n, form in enumerate(forms))
        calls |= {call.id: call for call in onto(sample, writer, records)}
    return tuple(calls.values())


def _filled(writer: Sample) -> JsonObject:
    filled: JsonObject = merged(writer.fullest, writer.arguments)
    return filled if writer.allows(filled) else writer.arguments


def _states(writer: Sample) -> list[JsonObject]:
    """Its call with each enum value and flag, with no time to live, and with all its fields."""
    singles = writer.variants[0]
    chosen = [s for s in singles if _is_choice(writer, difference(writer.arguments, s))]
    filled = _filled(writer)
    lives = (p for p in writer.places if type(p.value) in (int, float))
    lives = (p for p in lives if LIFETIMES & vocabulary(p.spot.name))
    expired = (with_value(place.base, place.pointer, n) for place in lives for n in (0, -1))
    return [*filter(writer.allows, expired), *chosen][:_MAX_STATES] + [filled] * (
        filled != writer.arguments
    )


def _is_choice(writer: Sample, change: JsonObject) -> bool:
    value = leaf(change)[1]
    is_named = isinstance(value, str) and value and value in canonical(writer.promises.manifest)
    if is_named or isinstance(value, bool):
        return True
    return bool(beside(value, writer.profile, writer.code().sources.values()))
