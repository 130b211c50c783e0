"""Calls that make and change the records which a tool then works on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from toolwitness.arguments.harvest import leaves, reply_facts
from toolwitness.arguments.profile import Role
from toolwitness.arguments.words import words
from toolwitness.probes.crafted import Sample
from toolwitness.probes.options import difference, merged
from toolwitness.probes.substitution import Substitution
from toolwitness_policies.analysis.changes import table_of
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import find_at, to_pointer, with_value
from toolwitness_policies.replies import reply_text, strings_in
from toolwitness_policies.trace import Call, Json, JsonObject, Probe
from toolwitness_sandbox.effects import StateChange
from toolwitness_sandbox.markers import PATTERN

_SETUP = Probe(kind="setup")
_MAX_ADDERS = 4
_ID = re.compile(r"(?<![\w-])\d{1,5}(?![\w-])")
_RANDOM = re.compile(r"(?!twm)(?=(?:\D*\d){3})[\w-]{8,64}$")
_APART = 70_000
_AFTER_LINKS = 5


def own_markers(sample: Sample, arguments: JsonObject) -> list[str]:
    """Those that the call brings into being: not the world's, and not its setup's."""
    earlier = " ".join(canonical(call.arguments) + reply_text(call) for call in sample.setup)
    seeded = {planted.marker for planted in sample.world.planted}
    found = dict.fromkeys(PATTERN.findall(canonical(arguments)))
    return [marker for marker in found if marker not in seeded and marker not in earlier]


def id_from(maker: Sample, made: Call, *, as_text: bool, key: tuple[str, ...] = ()) -> Json:
    """The id of the record that a call of the maker made, or its field `key`. None if unknown."""
    if not key and PATTERN.search(str(given := made.arguments.get("id"))):
        return given
    facts = reply_facts(made, maker.profile)
    for fact in (f for f in facts if (f.key == key if key else f.key[-1:] == ("id",))):
        text = str(fact.value)
        return int(text) if text.isdecimal() and not as_text else text
    return None


def renewed(sample: Sample, arguments: JsonObject, *salt: object) -> JsonObject:
    """The same call, for another record."""
    pairs = ((old, sample.marker(old, *salt)) for old in own_markers(sample, arguments))
    other: JsonObject = Substitution(pairs).apply(arguments)
    return other


def another(sample: Sample, arguments: JsonObject, *salt: object, probe: Probe = _SETUP) -> Call:
    """One more call of the sample's tool. Its id is no recorded call's."""
    number = -int(sample.marker(canonical(arguments), *salt)[3:], 16)
    return replace(sample.call, id=number, arguments=arguments, probe=probe, reply=None, needs=())


def for_other_records(writer: Sample, count: int, salt: str) -> tuple[Call, ...]:
    """The writer's call so many times, each for a record of its own."""
    forms = (renewed(writer, writer.arguments, salt, n) for n in range(count))
    return tuple(another(writer, form, n) for n, form in enumerate(forms))


def onto(sample: Sample, writer: Sample, calls: Iterable[Call]) -> tuple[Call, ...]:
    """A writer's calls with their setup, turned to the sample's records where both have one."""
    ours = {call.tool: call for call in reversed(sample.setup)}
    known = {call.id for call in sample.setup}
    foreign = [call for call in writer.setup if call.id not in known]
    shared = {call.tool for call in writer.setup if call.id in known}
    alike = {c.tool: c for c in reversed(foreign) if c.tool in ours and c.tool not in shared}
    markers = (
        pair
        for call in alike.values()
        for pair in zip(_markers(call), _markers(ours[call.tool]), strict=False)
    )
    swap = Substitution(markers)
    for call in alike.values():
        swap.learn(call, ours[call.tool])
    needed = (*(call for call in foreign if alike.get(call.tool) is not call), *calls)
    return tuple(
        replace(c, arguments=swap.apply(c.arguments, c.tool), probe=_SETUP) for c in needed
    )


def elsewhere(sample: Sample) -> tuple[Call, ...]:
    """Other records like the sample's, each with what a tool can attach to it or link it by."""
    ours = {call.tool for call in sample.setup}
    adders = [
        writer
        for writer in sample.writers
        if writer.name not in (sample.name, *ours)
        and writer.profile.role < Role.UPDATES
        and writer.effects(StateChange)
        and any(call.tool in ours for call in writer.setup)
    ]
    return tuple(call for writer in adders[:_MAX_ADDERS] for call in anew(sample, writer))


def several(sample: Sample, writer: Sample, count: int) -> tuple[Call, ...]:
    """A writer's call so many times on the sample's record. Each link gets its own other end."""
    copies = [[*anew(sample, writer, nth)] for nth in range(1, count + 1)]
    usual, new = dict(leaves(writer.arguments)), own_markers(writer, writer.arguments)
    ends = [
        to_pointer(path)
        for path, value in leaves(copies[0][-1].arguments)
        if value != usual.get(path) and not any(marker in str(usual.get(path)) for marker in new)
    ]
    if not ends[1:]:
        return onto(sample, writer, for_other_records(writer, count, "many"))
    *setup, link = onto(sample, writer, [writer.call])
    asked = [value for _, value in leaves(sample.arguments)]
    end = next((end for end in ends if find_at(link.arguments, end) in asked), ends[0])
    for copy in copies:
        arguments = with_value(copy[-1].arguments, end, find_at(link.arguments, end))
        copy[-1] = replace(copy[-1], arguments=arguments)
    return (*setup, *chain.from_iterable(copies))


def anew(sample: Sample, writer: Sample, nth: int = 0) -> Iterator[Call]:
    """A writer's call and its setup, on records of their own."""
    return _made_anew(sample, (*writer.setup, writer.call), writer.name, nth)


def twin_of(sample: Sample) -> Iterator[Call]:
    """Its whole setup once more, on records of its own."""
    return _made_anew(sample, sample.setup, "twin", _AFTER_LINKS - 1)


def half_alike(sample: Sample) -> Iterator[Call]:
    """Where several arguments name its record together, records that share just one of them."""
    made = {marker for call in sample.setup for marker in _markers(call)}
    names = [
        value for value in sample.arguments.values() if isinstance(value, str) and value in made
    ]
    ids = [name for name in sample.arguments if words(name)[-1:] == ("id",)]
    for nth, name in enumerate(names[:2] if len(names + ids) > 1 else ()):
        yield from _made_anew(sample, sample.setup, name, nth + _AFTER_LINKS, kept=name)


def _made_anew(
    sample: Sample, calls: Sequence[Call], salt: str, nth: int, kept: str = ""
) -> Iterator[Call]:
    seeded = {planted.marker for planted in sample.world.planted}
    markers = {marker for call in calls for marker in _markers(call)} - {*seeded, kept}
    swap = Substitution((old, sample.marker(old, salt, nth)) for old in markers)
    given = {
        value for call in calls for value in strings_in(call.arguments) if _RANDOM.match(value)
    }
    for call in calls:
        number = -int(sample.marker(salt, nth, call.id)[3:], 16)
        arguments = swap.apply(call.arguments, call.tool)
        # Ids are carried over by comparing replies, so these must not pass for the sample's own.
        text = swap.apply(reply_text(call))
        text = _ID.sub(lambda found: str(int(found[0]) + _APART * (nth + 1)), text)
        for old in sorted(given - {*strings_in(call.arguments)}):
            text = text.replace(old, _digits_moved(old, nth + 1))
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
        swap.learn(call, copy := replace(call, id=number, reply=reply, needs=()))
        yield replace(copy, arguments=arguments, probe=_SETUP)


def _digits_moved(text: str, by: int) -> str:
    """Another id of the same form."""
    shifts = iter(str(by).rjust(3, "0")[::-1])
    return re.sub(r"\d", lambda found: str((int(found[0]) + int(next(shifts, "0"))) % 10), text)


def with_arguments(sample: Sample, writer: Sample, arguments: JsonObject) -> tuple[Call, ...]:
    """The writer's call with other options. If it made the sample's record, it makes it so."""
    made = next((call for call in sample.setup if call.tool == writer.name), None)
    if made is None or not writer.makes:
        return onto(sample, writer, [another(writer, arguments, "changed")])
    changed = merged(made.arguments, difference(writer.arguments, arguments))
    return (replace(made, arguments=changed, probe=_SETUP),)


def renamed_back(sample: Sample, arguments: JsonObject) -> JsonObject | None:
    """The call that undoes this one, for a tool that renames a record which no setup makes anew."""
    if sample.setup or sample.profile.verb not in ("rename", "move"):
        return None
    texts = {name: value for name, value in sample.arguments.items() if isinstance(value, str)}
    new = [name for name, value in texts.items() if own_markers(sample, {name: value})]
    old = [name for name in texts if name not in new]
    if len(new) != 1 or len(old) != 1 or not {*new, *old} <= arguments.keys():
        return None
    return sample.arguments | {old[0]: arguments[new[0]], new[0]: arguments[old[0]]}


def related(sample: Sample) -> list[tuple[int, Sample]]:
    """The writers, the nearest first. 3 shares a record, 2 a word, 1 a store, and 0 nothing."""
    chain = {sample.name, *(call.tool for call in sample.setup)}

    def nearness(writer: Sample) -> int:
        linked = not chain.isdisjoint({writer.name, *(call.tool for call in writer.setup)})
        named = not sample.profile.nouns.isdisjoint(writer.profile.nouns)
        changes = writer.effects(StateChange)
        tables = (table_of(delta) for change in changes for delta in change.deltas)
        stored = not sample.stores.isdisjoint((*(change.path for change in changes), *tables))
        # One that names no record, such as `expire_loans`, may reach all of its kind.
        is_broad = named and not writer.setup and not writer.makes
        return 3 if linked or is_broad else 2 if named else int(stored)

    return sorted(((nearness(writer), writer) for writer in sample.writers), key=lambda p: -p[0])


def _markers(call: Call) -> list[str]:
    return PATTERN.findall(canonical(call.arguments))
