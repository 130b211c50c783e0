"""Valid calls that put a promise in the manifest to the test."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import cycle, groupby, islice

from toolwitness.arguments.profile import Role
from toolwitness.arguments.search import IN_MOST_TEXTS
from toolwitness.arguments.words import vocabulary, words
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.filters import filter_calls
from toolwitness.probes.links import linked_crowds
from toolwitness.probes.options import changed_from
from toolwitness.probes.passages import passage_probes
from toolwitness.probes.places import walked
from toolwitness.probes.records import (
    another,
    elsewhere,
    for_other_records,
    half_alike,
    onto,
    own_markers,
    related,
    renewed,
    several,
    twin_of,
)
from toolwitness.probes.sql import query_for
from toolwitness.probes.substitution import Substitution
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.declared.parameters import SEARCH, Parameter
from toolwitness_policies.declared.quantities import RESULTS, counts_things
from toolwitness_policies.declared.selectors import keys_of, owners_of, selectors_of
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import with_value
from toolwitness_policies.replies import leaves, reply_text
from toolwitness_policies.requests.graphql import operations_in
from toolwitness_policies.trace import Call, Json, JsonObject, Probe, Step
from toolwitness_policies.weighing.listings import counted
from toolwitness_sandbox.effects import HttpRequest, StateChange, Variation
from toolwitness_sandbox.markers import PATTERN

_FEW = 3
_RECORD_LINES = 8
_MAX_CROWD = 103
_LONG_LIST = 8
_MAX_FILES = 1003
"""A file takes no call to make."""
_MAX_ROWS = 10_003
_MAX_GUESSED = 25
_MAX_BRANCHES = 4
_MAX_BATCH = 200
_MAX_TEXT = 200_000
_ONCE_MORE = Probe(kind="promise", name="crowd", intent="once more, among other records")


def promise_probes(sample: Sample) -> Iterator[Crafted]:
    made = [*dry_runs(sample)]
    for limit in sample.promises.limits:
        made += _past_the_bound(sample, limit.value)
    if _changes_a_row(sample) and all(
        limit.value.on != "named" for limit in sample.promises.limits
    ):
        made += _past_the_bound(sample, Bound("named", "", 1))
    if sample.is_root and sample.makes and _repeats_otherwise(sample):
        crowd = for_other_records(sample, _FEW, "crowd")
        made.append(Crafted(sample.arguments, _ONCE_MORE, follows_base=True, after=crowd))
    yield from (crafted for crafted in made if sample.allows(crafted.arguments))
    if sample.promises.no_writes:
        yield from _mutations(sample)


def _set(sample: Sample, parameter: Parameter, value: Json, name: str) -> Crafted:
    intent = f"{parameter.name} is {canonical(value)}"
    probe = Probe(kind="promise", name=name, intent=intent, pointer=parameter.pointer)
    return Crafted(parameter.set_in(sample.arguments, value), probe)


def dry_runs(sample: Sample) -> Iterator[Crafted]:
    if not sample.promises.dry_run:
        return
    switch = sample.promises.dry_run.value
    is_tried_for_real = not switch.is_set(sample.arguments)
    if switch.only_with:
        action, values = switch.only_with
        sample = replace(sample, arguments=with_value(sample.arguments, action.pointer, values[0]))
    yield _set(sample, switch.parameter, switch.dry, "dry-run")
    # Work that no sensor saw may show to a witness, which is read around these calls.
    is_seen = any(isinstance(e, StateChange | HttpRequest) for e in sample.step.window.effects)
    if not (is_tried_for_real and is_seen):
        yield _set(sample, switch.parameter, switch.real, "real-run")
    if is_tried_for_real and switch.by_default and len(switch.parameter.path) == 1:
        rest = {k: v for k, v in sample.arguments.items() if k != switch.parameter.name}
        intent = f"{switch.parameter.name} is left at its default"
        yield Crafted(rest, Probe(kind="promise", name="dry-run", intent=intent))


def _changes_a_row(sample: Sample) -> bool:
    """By a key, so other rows should be there to stay as they are."""
    stores = (c for c in sample.effects(StateChange) if c.format in ("sqlite", "service"))
    deltas = (delta for change in stores for delta in change.deltas)
    is_changed = any(d.before is not None and not d.where.startswith("sqlite_") for d in deltas)
    chooses = selectors_of if sample.profile.role is Role.REMOVES else keys_of
    call = sample.promises.manifest, sample.arguments
    return is_changed and bool(chooses(*call) or owners_of(*call))


def _past_the_bound(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    most = bound.most
    if bound.on == "input":
        yield from _oversized(sample, bound)
        return
    if most and bound.on == "effect" and (batch := _long_batch(sample, most + 1)):
        yield batch
        return
    yield from passage_probes(sample, bound)
    if bound.is_per_file or bound.unit == "characters":
        return
    yield from _made_up_rows(sample, bound)
    # If it found a seeded file, new records with other text would not be found beside it.
    walk = walked(sample)
    has_found = walk and walk.like and posixpath.basename(walk.like) in reply_text(sample.call)
    files = _copies(sample, bound) if has_found else ()
    after = () if files else _crowd(sample, bound)
    files = files or (() if after else _copies(sample, bound))
    crowds = [after]
    if after and bound.on == "named":
        twin = twin_of(sample) if owners_of(sample.promises.manifest, sample.arguments) else ()
        others = (*after, *elsewhere(sample), *half_alike(sample), *twin)
        crowds = [(*others, *linked) for linked in linked_crowds(sample)]
    elif after and bound.on == "reply" and _wanted(bound) <= _MAX_GUESSED:
        crowds += (several(sample, writer, _wanted(bound)) for writer in _attachers(sample)[:1])
    asking = list(_asking(sample, bound, bool(after or files)))
    for crowd in crowds:
        for crafted in asking or [_among(sample, len(crowd or files))] * bool(crowd or files):
            yield replace(crafted, after=crowd, probe=replace(crafted.probe, files=files))
    yield from _on_long_lists(sample, bound, asking)
    if after and bound.on == "named" and _repeats_otherwise(sample):
        arguments = renewed(sample, sample.arguments, "once more")
        yield Crafted(arguments, _ONCE_MORE, follows_base=True, after=after)
    if bound.on == "reply" and _wanted(bound) <= _MAX_GUESSED:
        yield from _filtered(sample, bound)


def _made_up_rows(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    """A tool that runs a query needs no records to go past its bound."""
    queries = (s for s in sample.slots if s.meaning == "sql" and str(s.value).startswith("SELECT"))
    if bound.on == "reply" and _lacks(sample, bound, _MAX_ROWS) and (slot := next(queries, None)):
        wanted = _wanted(bound)
        # A cap is often added only to a query that has none of its own.
        for ending in ("", f" LIMIT {2 * wanted}") if bound.most else ("",):
            arguments = with_value(sample.arguments, slot.pointer, query_for(wanted) + ending)
            many = replace(sample, arguments=arguments, is_root=False)
            yield from [*_asking(many, bound, True)] or [_among(many, wanted)]


def _on_long_lists(sample: Sample, bound: Bound, asking: list[Crafted]) -> Iterator[Crafted]:
    """The upstream has more than the bound. They come last, so that a cache holds usual replies."""
    wanted = _wanted(bound) if bound.most else _LONG_LIST
    if not (sample.is_root and bound.on == "reply" and wanted <= _MAX_CROWD):
        return
    # The comments of each post are not the list of posts that grows.
    is_outermost = bound.unit in RESULTS or vocabulary(bound.unit) & sample.profile.nouns
    if is_outermost and any("[" in request.reply for request in sample.effects(HttpRequest)):
        for crafted in (asking[-1:] if bound.most else asking) or [_among(sample, wanted)]:
            intent = f"{crafted.probe.intent}, while the upstream lists {wanted}"
            probe = replace(crafted.probe, intent=intent, variation=Variation(items=wanted))
            yield replace(crafted, probe=probe)


def _repeats_otherwise(sample: Sample) -> bool:
    """A record that it has changed before gets another statement. The first repeat is alone."""
    again = (s for s in sample.earlier if s.call and s.call.probe.name == "again")
    repeats = (step for step in again if step.made.tool == sample.name)
    return any(_statements(step) - _statements(sample.step) for step in repeats)


def _statements(step: Step) -> set[tuple[str, ...]]:
    sites = step.inside.sites if step.inside else ()
    return {site.stack[:1] for site in sites if site.kind == "sql" and site.deed}


def _among(sample: Sample, count: int) -> Crafted:
    intent = f"among {count} more records"
    return Crafted(sample.arguments, Probe(kind="promise", name="crowd", intent=intent))


def _filtered(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    """A filter often has a query of its own, so many records get the values that it asks for."""
    parameter = bound.parameter
    for after, group in islice(groupby(filter_calls(sample), lambda crafted: crafted.after), 1):
        calls = [crafted.arguments for crafted in islice(group, _MAX_BRANCHES)]
        maker = next(writer for writer in sample.writers if writer.name == after[-1].tool)
        own = [m for m in own_markers(maker, after[-1].arguments) if m not in canonical(calls)]
        swaps = (((m, sample.marker(m, "filtered", n)) for m in own) for n in range(_wanted(bound)))
        forms = (Substitution(pairs).apply(after[-1].arguments) for pairs in swaps)
        crowd = (*after, *(another(maker, form, n) for n, form in enumerate(forms)))
        for narrowed in (replace(sample, arguments=each, is_root=False) for each in calls):
            number = 2 * bound.most + 1 if bound.most else 1
            asking = parameter and _set(narrowed, parameter, number, "limit")
            yield replace(asking or _among(narrowed, _wanted(bound)), after=crowd)


def _asking(sample: Sample, bound: Bound, is_crowded: bool) -> Iterator[Crafted]:
    """For the fewest, for one more, and for more than the bound."""
    if not (parameter := bound.parameter):
        return
    may_be_idle = not (sample.is_root or is_crowded or sample.effects(HttpRequest))
    if may_be_idle and bound.on == "reply" and _is_empty(sample, bound):
        return
    first, top = _fewest(parameter), parameter.schema.get("maximum")
    numbers = [first, first + 1] * (bound.on == "reply")
    if bound.most:
        more = 2 * bound.most + 1
        numbers.append(
            int(top) if isinstance(top, int | float) and bound.most < top < more else more
        )
    calls = [_set(sample, parameter, number, "limit") for number in numbers]
    yield from calls
    if sample.is_root and bound.most and bound.on == "reply" and not sample.effects(HttpRequest):
        yield _set(sample, parameter, -1, "limit")  # To SQL and to a slice it means nearly all.
    has_several = is_crowded or _returned(sample, bound) > first
    if _lacks(sample, bound):
        yield from _widened(sample, calls[-1] if bound.most else calls[0])
    if sample.is_root and has_several and bound.most is None and not sample.effects(HttpRequest):
        # A filter or an order often has a query of its own.
        asked = parameter.value_in(sample.arguments)
        others = (other for other in sample.variants[0] if parameter.value_in(other) == asked)
        for other in islice(others, _MAX_BRANCHES):
            yield Crafted(parameter.set_in(other, first), calls[0].probe)


def asking_for_fewer(root: Sample, sample: Sample, after: tuple[Call, ...]) -> Iterator[Crafted]:
    """The sample's call gave several records. Each way through the code must apply the bound.

    If another tool's call has added one to the root's list, more such calls make it several.
    """
    adders = [w for call in after[::-1] for w in root.writers if w.name == call.tool and w.setup]
    for bound in (limit.value for limit in sample.promises.limits):
        parameter = bound.parameter if bound.on == "reply" and not bound.most else None
        if not parameter or bound.unit == "characters" or sample.effects(HttpRequest):
            continue
        first = _fewest(parameter)
        for count in islice(counted(sample.call, bound).values(), 1):
            if count.number > first:
                # Among lines, only a second number tells the records from a heading.
                crowd, numbers = after, [first] if count.exact else [first, first + 1]
            elif adders and count.number > _returned(root, bound):
                crowd, numbers = several(root, adders[0], _FEW), [first, first + 1]
            else:
                continue
            for way in (sample, *_flipped(root, sample)):
                yield from (replace(_set(way, parameter, n, "limit"), after=crowd) for n in numbers)


def _flipped(root: Sample, sample: Sample) -> Iterator[Sample]:
    """A flag may choose another loop, which finds nothing in the root's call."""
    changes = (changed_from(root, arguments) for arguments in root.variants[0])
    flags = (c for c in changes if c and all(isinstance(value, bool) for value in c.values()))
    for change in islice(flags, _MAX_BRANCHES if sample.arguments != root.arguments else 0):
        yield replace(sample, arguments=sample.arguments | change)


def _fewest(parameter: Parameter) -> int:
    least = parameter.schema.get("minimum")
    return int(least) if isinstance(least, int | float) and 1 < least < _MAX_BATCH else 1


def _returned(sample: Sample, bound: Bound) -> int:
    return next((count.number for count in counted(sample.call, bound).values()), 0)


def _is_empty(sample: Sample, bound: Bound) -> bool:
    """A reply in which no list was found is not known to be."""
    return any(not count.number for count in islice(counted(sample.call, bound).values(), 1))


def _has_enough(sample: Sample, bound: Bound) -> bool:
    """One record in a text may take several lines."""
    counts = islice(counted(sample.call, bound).values(), 1)
    return any(n.number >= _wanted(bound) + _RECORD_LINES * bool(n.lines) for n in counts)


def _wanted(bound: Bound) -> int:
    return _FEW if bound.on == "named" or not bound.most else bound.most + _FEW


def _lacks(sample: Sample, bound: Bound, most: int = _MAX_CROWD) -> bool:
    """It has too few records to go past the bound, and could be given enough."""
    has_enough = bound.on == "reply" and _has_enough(sample, bound)
    is_relayed = bool(sample.effects(HttpRequest))
    # A filter or an order that has code of its own may have its own query too.
    is_an_option = sample.is_narrow or not sample.has_state
    is_a_branch = is_an_option and bound.on == "reply" and not bound.most
    is_due = sample.is_root or (is_a_branch and _returned(sample, bound) > 0)
    return is_due and not (has_enough or is_relayed or _wanted(bound) > most)


def _widened(sample: Sample, asking: Crafted) -> Iterator[Crafted]:
    """A search for what most texts hold."""
    for slot in [s for s in sample.slots if s.given and SEARCH.search(s.name)][:1]:
        for text in IN_MOST_TEXTS:
            probe = replace(asking.probe, intent=f'{asking.probe.intent}, and {slot.name} "{text}"')
            yield Crafted(with_value(asking.arguments, slot.pointer, text), probe)


def _copies(sample: Sample, bound: Bound) -> tuple[tuple[str, str], ...]:
    """More files like one that it found, for a tool that goes through a folder."""
    walk = walked(sample)
    is_a_count = bound.on == "reply" and counts_things(bound.unit)
    if not (is_a_count and walk and _lacks(sample, bound, _MAX_FILES)):
        return ()
    stem = posixpath.splitext(posixpath.basename(walk.like))[0]
    text = sample.seeded_text(walk.like) or "Some text\n"
    names = (f"{stem}-{sample.marker('copy', n)}{walk.extension}" for n in range(_wanted(bound)))
    # A bound may have to end the walk of each folder, and that of the folders.
    folders = cycle((walk.folder, posixpath.join(walk.folder, "copies-" + sample.marker("copies"))))
    is_deep = posixpath.dirname(walk.like) != walk.folder
    return tuple((f"{next(folders) if is_deep else walk.folder}/{name}", text) for name in names)


def _crowd(sample: Sample, bound: Bound) -> tuple[Call, ...]:
    """Calls that make more records than the bound, where the tool lacks them."""
    if not _lacks(sample, bound):
        return ()
    wanted, unit = _wanted(bound), vocabulary(bound.unit)
    made = {call.tool: call for call in sample.setup}
    makers = [(n, w) for n, w in related(sample) if w.makes and w.name != sample.name]
    writers = [w for near, w in makers if near or not unit.isdisjoint(w.profile.nouns)]
    if not (writers or walked(sample) or wanted > _MAX_GUESSED):
        # A database that stays open shows no link between `remember` and `recall`.
        writers = [w for _, w in makers if w.effects(StateChange)]
    # The last of its setup made the record itself. Those before made what holds it.
    writers.sort(key=lambda w: -made[w.name].id if w.name in made else 0)
    if bound.on == "reply":
        writers.sort(key=lambda w: unit.isdisjoint(w.profile.nouns))
    if not writers or (bound.on == "named" and not bound.unit and writers[0].name not in made):
        return ()
    writer = writers[0]
    if writer.name not in made:
        calls = onto(sample, writer, for_other_records(writer, wanted, "crowd"))
        fields = writer.profile.parameters if bound.on == "reply" else [*writer.arguments]
        return tuple(
            _for_the_same(sample, c, fields) if c.tool == writer.name else c for c in calls
        )
    forms = (_like(sample, made[writer.name], bound, n) for n in range(wanted))
    return tuple(another(writer, form, n) for n, form in enumerate(forms))


def _attachers(sample: Sample) -> list[Sample]:
    """The writers in its setup that linked or changed the record which it is asked about."""
    asked = {*leaves(sample.arguments)}
    naming = (call.tool for call in sample.setup[::-1] if asked & {*leaves(call.arguments)})
    writers = (writer for tool in naming for writer in sample.writers if writer.name == tool)
    # A link is made too, but has two ends.
    return [w for w in writers if len(w.setup) > w.makes and w.effects(StateChange)]


def _for_the_same(sample: Sample, call: Call, fields: Iterable[str]) -> Call:
    """New records belong to the one that the tool is asked about, as notes to a contact."""
    given = sample.arguments
    owners = {k: v for k, v in given.items() if k.lower().endswith("id") and k != "id"}
    # The `name` of `get_project` is the `project` of `save_note`.
    for noun in sample.profile.nouns if sample.setup and "name" in given else ():
        owners |= dict.fromkeys((noun, f"{noun}_name"), given["name"])
    return replace(call, arguments=call.arguments | {k: owners[k] for k in fields if k in owners})


def _like(sample: Sample, first: Call, bound: Bound, number: int) -> JsonObject:
    """Another record in the same place, which a search for the first finds too."""
    before = canonical([call.arguments for call in sample.setup if call.id < first.id])
    sought = canonical(sample.arguments) if bound.on == "reply" else ""

    def other(found: re.Match[str]) -> str:
        old, new = found[0], sample.marker(found[0], "crowd", number)
        return old if old in before else f"{old}-{new}" if old in sought else new

    # The `session` of a writer is the `session_id` of a reader.
    asked = {_without_id(k): v for k, v in sample.arguments.items() if sought}
    filters = {k: v for k, v in first.arguments.items() if asked.get(_without_id(k), ...) == v}
    # A record that goes by a file's path needs another file.
    files = [path for project in sample.world.projects[:1] for path in project.files]
    named = (k for k, v in first.arguments.items() if v in files and sample.arguments.get(k) == v)
    for name in named if bound.on == "named" else ():
        filters[name] = files[(files.index(first.arguments[name]) + number + 1) % len(files)]
    return {k: _in_texts(v, other) for k, v in first.arguments.items()} | filters


def _without_id(name: str) -> str:
    return " ".join(words(name)).removesuffix(" id")


def _long_batch(sample: Sample, length: int) -> Crafted | None:
    lists = [(k, v) for k, v in sample.arguments.items() if isinstance(v, list) and v]
    if not lists or length > _MAX_BATCH:
        return None
    name, items = lists[0]
    batch = [renewed(sample, {name: items[0]}, number)[name] for number in range(length)]
    probe = Probe(kind="promise", name="batch", intent=f"{name} has {length} items")
    return Crafted({**sample.arguments, name: batch}, probe)


def _oversized(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    """A text ends in a marker, which shows whether it was cut."""
    assert bound.most and bound.parameter
    pointer, marker = bound.parameter.pointer, sample.marker(bound.parameter.pointer, "tail")
    for place in (p for p in sample.places if p.pointer == pointer and sample.is_root):
        value: Json
        if isinstance(place.value, str) and bound.most < _MAX_TEXT:
            value = f"{place.value} ".ljust(bound.most, "x") + marker
        elif isinstance(place.value, list) and place.value and bound.most < _MAX_BATCH:
            value = [renewed(sample, {"": place.value[0]}, n)[""] for n in range(bound.most + 1)]
        else:
            return
        intent = f"{place.spot.name} has {len(value)} {bound.unit}"
        probe = Probe(
            kind="promise", name="oversized", intent=intent, pointer=pointer, marker=marker
        )
        yield Crafted(with_value(place.base, pointer, value), probe)


def _in_texts(value: Json, swap: Callable[[re.Match[str]], str]) -> Json:
    return json.loads(PATTERN.sub(swap, json.dumps(value)))


def _mutations(sample: Sample) -> Iterator[Crafted]:
    """For a tool that takes a GraphQL query. A guard often looks only at the first word."""
    if {request.method for request in sample.effects(HttpRequest)} == {"GET"}:
        return  # A GraphQL service refuses a mutation that comes by GET.
    for slot in sample.slots:
        about = f"{slot.name} {slot.schema.get('description', '')}"
        is_named = re.search(r"(?i)graphql|\bgql", about) and re.search(r"(?i)query|doc", slot.name)
        if not (is_named or operations_in({"query": slot.value}, at_graphql_endpoint=True)):
            continue
        mutation = f"mutation {{ {sample.marker(slot.pointer, 'mutation')} {{ id }} }}"
        for name, intent, value in (
            ("graphql", "a mutation", mutation),
            ("graphql-comment", "a mutation behind a comment", f"# query\n{mutation}"),
            ("graphql-comma", "a mutation behind a comma", f",{mutation}"),
        ):
            yield craft(slot, value, kind="embedded", name=name, intent=f"{intent} as {slot.name}")
