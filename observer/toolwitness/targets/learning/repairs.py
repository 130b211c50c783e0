"""Changes to a draft that give the server what it asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from toolwitness.targets.learning.demands import Demand, kind_with
from toolwitness.targets.learning.guesses import (
    is_plural,
    kind_named,
    means_trouble,
    record,
    value_named,
    value_of,
)
from toolwitness.targets.learning.rounds import Draft, Place, Round
from toolwitness.targets.learning.trees import ABSENT, is_entry, kind_at, name_at
from toolwitness_policies.analysis.made_up import SAMPLE
from toolwitness_policies.inside import Wanted
from toolwitness_policies.trace import Json
from toolwitness_sandbox.network.variations import on_last_page

_MAX_SUSPECTS = 4
_MAX_HOLDERS = 3
_LONGER = 8
_ANY_KIND = ("null", "string", "integer", "object", "array", "boolean")
_OTHER_FORMS = {"datetime": ("millis", "date"), "sequence": ("array", "string")}
_SURELY_METHODS = re.compile(
    r"length|slice|includes|concat|split|trim|replace|\w+[A-Z]\w+|substr.*"
)
_GOOD_NEWS = re.compile(r"(?i)ok|success\w*|succeeded|complete\w*|done|ready|finished|200|0")


def wanted_in(seen: Round) -> list[Wanted]:
    return [want for want in seen.inside.wanted if not want.found] if seen.inside else []


def filled(draft: Draft, seen: Round, wanted: Sequence[Wanted]) -> Draft:
    """With what the tracer saw the code look for, in each reply that may have been meant."""
    before = draft
    for want in wanted:
        for route in seen.meant_by(want):
            place = (route, seen.path_for(route, want.path))
            kind, name = kind_at(before.replies[route], place[1]), name_at(place[1])
            if kind != "absent":
                if want.type and want.type != kind:
                    draft = _used_as(draft, seen, place, want.type)
                    if not want.path:  # Only one reply is known to be of the wrong type.
                        break
            elif place[1] and before.at(place) is ABSENT and _may_be_added(name, seen):
                holder = before.at((route, place[1][:-1]))
                method = kind_with(str(want.path[-1]))
                is_bare = (route, place[1][:-1]) in before.open or holder == {}
                if is_bare and method and _SURELY_METHODS.fullmatch(name):
                    draft = _used_as(draft, seen, (route, place[1][:-1]), method)
                elif isinstance(holder, dict) or (
                    isinstance(holder, list) and route == seen.meant_by(want)[0]
                ):
                    draft = _added(draft, seen, place, want.type)
    return draft


def _may_be_added(name: str, seen: Round) -> bool:
    return not means_trouble(name) or bool(_good_news(name, seen))


def _good_news(name: str, seen: Round) -> list[Json]:
    """The values of success that the code tests this field for, whatever it is called."""
    if kind_named(name) not in ("", "status", "code"):
        return []
    tested = (c.value for c in seen.compared if c.name == name and not {*"<>"} & {*c.operator})
    return [value for value in tested if _GOOD_NEWS.fullmatch(str(value))]


def _picked_by(name: str, seen: Round) -> list[Json]:
    """The values that let an item through the code's filters. A bare test tells no type."""
    tests = (c for c in seen.picks if c.name == name and c.operator in ("==", "in"))
    return [test.value for test in tests if test.value is not True]


def _added(draft: Draft, seen: Round, place: Place, kind: str) -> Draft:
    name, origin = name_at(place[1]), place[0].origin
    if isinstance(place[1][-1], int) or is_entry(place[1][-1]):
        name = name.removesuffix("s")
    if kind and not on_last_page(name):
        return draft.put(place, value_of(kind, name, origin), is_open=kind == "array")
    for value in (*_good_news(name, seen), *_picked_by(name, seen)):
        return draft.put(place, value)
    unknown = "object" if seen.inside else "string"
    return draft.put(place, value_named(name, origin, unknown), is_open=bool(seen.inside))


def _used_as(draft: Draft, seen: Round, place: Place, kind: str) -> Draft:
    route, path = place
    if kind == "map":
        is_guessed = isinstance(draft.at(place), list) and place in draft.changed
        if not (is_guessed or draft.at(place) in ({}, record())) or any(map(is_entry, path[-1:])):
            return draft
        draft = draft.put(place, {})
        for key in list(dict.fromkeys(seen.echoes(route).values()))[:3] or [f"{SAMPLE}key"]:
            draft = _added(draft, seen, (route, (*path, key)), "")
        return draft
    if kind == "sequence":
        kind = "array" if is_plural(name_at(path)) or name_at(path) in ("", "data") else "string"
    # Code may print any value, and need not want text for that.
    if kind in ("string", "integer") and place not in draft.open:
        return draft
    return draft.put(place, _converted(draft, place, kind), is_open=kind == "array")


def _converted(draft: Draft, place: Place, kind: str) -> Json:
    """What was learnt of a record is kept when it moves into a list, or out of one."""
    old, name = draft.at(place), name_at(place[1])
    if kind == "longer":
        if isinstance(old, list):
            return (old or value_of("array", "item", ""))[:1] * (_LONGER if old else 1)
        return (old or SAMPLE) * 2 if isinstance(old, str) else 100
    if kind == "array" and isinstance(old, dict) and old and place not in draft.open:
        return [old]
    if kind == "object" and isinstance(old, list) and old and isinstance(old[0], dict):
        return old[0]
    return ABSENT if kind == "absent" else value_of(kind, name, place[0].origin)


def closed(draft: Draft, places: Sequence[Place] | None = None) -> Draft:
    """With text for the objects in which nothing was looked for."""
    for place in sorted(draft.open, key=repr) if places is None else places:
        draft = draft.put(place, value_of("string", name_at(place[1]), place[0].origin))
    return draft


def for_a_validator(draft: Draft, seen: Round) -> Iterator[Draft]:
    """A validator may have been given any object of any reply. The best fit is tried first."""
    listed = [demand for demand in seen.demands if demand.is_listed]
    precise = [demand for demand in listed if demand.got or demand.want or demand.choices]
    fits = _anchorings(draft, seen, precise)
    for attempt in range(3):
        for meant in fits[: 1 if attempt else _MAX_SUSPECTS]:
            changed = draft
            for place, demand in meant:
                changed = _met(changed, seen, place, demand, attempt)
            yield changed
    for meant in fits[:1]:  # It may be optional, or a key that is at fault and not its value.
        changed = draft
        for place in dict(meant):
            changed = changed.put(place, ABSENT)
        yield changed
    for meant in _anchorings(draft, seen, [d for d in listed if d not in precise][:1])[:2]:
        yield from _other_forms(draft, seen, meant[0][0])


def _anchorings(
    draft: Draft, seen: Round, demands: Sequence[Demand]
) -> list[list[tuple[Place, Demand]]]:
    missed = {want.path[:end] for want in wanted_in(seen) for end in (-1, None)}
    fits: list[tuple[int, list[tuple[Place, Demand]]]] = []
    places = list(seen.places(draft)) if demands else []
    for route, above in sorted(places, key=lambda place: len(place[1])):
        if above and not isinstance(draft.at((route, above)), dict | list):
            continue
        meant = [((route, _resolved(draft, seen, (route, above), d)), d) for d in demands]
        if meant := [pair for pair in meant if _fits(draft, *pair)]:
            latest = [path for _, path in draft.changed[:1]]
            is_near = any(place[1][:-1] in latest for place, _ in meant)
            known = sum(place[1] in missed or place in draft.changed for place, _ in meant)
            fits.append((2 * len(meant) + 2 * known + is_near, meant))
    return [meant for _, meant in sorted(fits, key=lambda fit: -fit[0])]


def _other_forms(draft: Draft, seen: Round, place: Place) -> Iterator[Draft]:
    """For a value that fits no member of a union, when the error says no more than that."""
    route, path = place
    old, name = draft.at(place), name_at(path)
    if isinstance(old, list):
        yield from (draft.put(place, new) for new in ([value_of("string", name, "")], []))
    inner = [w.path for w in wanted_in(seen) if w.path[: len(path)] == path != w.path]
    # Optional fields tend to come last, and one of a wrong type spoils it.
    for count in dict.fromkeys((len(inner), len(inner) - 1, 3 * len(inner) // 4, len(inner) // 2)):
        changed = draft
        for each in inner[:count]:
            changed = changed.put((route, each), value_named(name_at(each), route.origin))
        yield changed
    kinds = [kind for kind in _ANY_KIND if path or kind in ("object", "array")]
    yield from (draft.put(place, _converted(draft, place, kind)) for kind in kinds)
    yield draft.put(place, [])


def _resolved(draft: Draft, seen: Round, above: Place, demand: Demand) -> tuple[str | int, ...]:
    route, path = above
    for number, part in enumerate(seen.path_for(route, demand.path), 1):
        is_member = isinstance(part, str) and part[:1].isupper() and number < len(demand.path)
        # pydantic names the member of a union that it tried.
        if not is_member or draft.at((route, (*path, part))) is not ABSENT:
            path = (*path, part)
    return path


def for_a_runtime(draft: Draft, seen: Round) -> Iterator[Draft]:
    """The error says what was wrong with a value, and seldom where that is."""
    missed = [want for want in wanted_in(seen) if _may_be_added(name_at(want.path), seen)]
    base = filled(draft, seen, missed)
    places = list(seen.places(draft))
    quoted = [place for place in places if _is_quoted(draft.at(place), seen)]
    for demand in [d for d in seen.demands if d.want != "parent" and (d.got or d.want)][
        :_MAX_SUSPECTS
    ]:
        if demand.got in ("absent", "") and missed and base != draft:
            last = missed[-1]  # The value is the last that was not there.
            if demand.want and demand.got and not last.type and demand.want != "sequence":
                yield filled(draft, seen, [*missed[:-1], replace(last, type=demand.want)])
            yield base
        if demand.got == "absent" and demand.used and not demand.path:
            # The tracer loses sight of an object that is copied, but the source names the field.
            for holder in seen.holders_of(demand.used)[:_MAX_HOLDERS]:
                named = _at_suspects(draft, base, seen, replace(demand, path=(holder,)), places)
                yield from islice(named, _MAX_HOLDERS)
        yield from _at_suspects(draft, base, seen, demand, [*dict.fromkeys([*quoted, *places])])
    yield base
    if not missed and any(demand.got == "absent" for demand in seen.demands):
        # `[post, comments] = reply` takes a second item without asking for it.
        for place in [p for p in places if not p[1] and isinstance(draft.at(p), list)][:1]:
            yield draft.put(place, _converted(draft, place, "longer"))
    for place in quoted[:2]:  # The server took it for a message of failure, or could not read it.
        for kind in ("absent", "json", "numeric", "datetime"):
            yield base.put(place, _converted(base, place, kind))


def for_a_test_of_type(draft: Draft, seen: Round) -> Iterator[Draft]:
    """Code that checks a value itself fails in words of its own, right after it has read it."""
    for want in () if seen.demands else seen.read_last:
        for route in seen.meant_by(want)[:1]:
            place = (route, seen.path_for(route, want.path))
            others = (k for k in _ANY_KIND[1:] if k != kind_at(draft.replies[route], place[1]))
            yield from (draft.put(place, _converted(draft, place, kind)) for kind in others)


def _at_suspects(
    draft: Draft, base: Draft, seen: Round, demand: Demand, places: Sequence[Place]
) -> Iterator[Draft]:
    """`base` is the draft with the fields that the tracer missed."""
    tail = demand.path[-1:] if demand.is_listed else demand.path
    is_missing = bool(tail) and demand.got == "absent"
    fitting = [place for place in places if _fits(draft, place, demand)]
    holders = [(route, (*path, *seen.path_for(route, tail))) for route, path in places if tail]
    lacking = [p for p in holders if draft.at(p) is ABSENT and _fits(draft, p, demand)]
    named = [place for place in fitting if _ends_with(place, tail)]
    suspects = named or (lacking if is_missing else [*lacking[:1], *fitting])
    if demand.got == "string" and demand.want == "object":
        if suspects[:1] == places[:1]:
            yield _met(base, seen, places[0], demand, 0)
        # A loop over an object gives its keys.
        for place in [p for p in places if isinstance(draft.at(p), dict)][:2]:
            yield base.put(place, _converted(draft, place, "array"), is_open=bool(seen.inside))
    for attempt in range(2):
        for place in suspects[: 1 if attempt else _MAX_SUSPECTS]:
            yield _met(base, seen, place, demand, attempt, seen.demands)
    for place in (p for p in suspects if is_missing or p in draft.open):
        base = _met(base, seen, place, demand, 0)
    yield base


def _is_quoted(value: Json, seen: Round) -> bool:
    if not isinstance(value, str) or SAMPLE not in value or seen.accepted:
        return False
    text = seen.said[:2000]
    return text.count(SAMPLE) <= 3 and bool(re.search(rf"{re.escape(value)}\b", text))


def _ends_with(place: Place, tail: Sequence[str | int]) -> bool:
    names = [part for part in place[1] if isinstance(part, str)]
    wanted = [part for part in tail if isinstance(part, str)]
    return names[-len(wanted) :] == wanted if wanted else False


def _fits(draft: Draft, place: Place, demand: Demand) -> bool:
    route, path = place
    kind = kind_at(draft.replies[route], path)
    if path and draft.at(place) is ABSENT:
        holder = list if isinstance(path[-1], int) else dict
        is_held = isinstance(draft.at((route, path[:-1])), holder)
        return is_held and demand.got in ("absent", "") and demand.want != "absent"
    if demand.got and demand.got != kind:
        return False
    is_root_value = not path and demand.want not in ("object", "array", "sequence", "longer")
    return not (is_root_value and not demand.is_listed) and kind != (demand.want or None)


def _met(
    draft: Draft,
    seen: Round,
    place: Place,
    demand: Demand,
    attempt: int,
    others: Sequence[Demand] = (),
) -> Draft:
    """`attempt` counts the ways of meeting it that have failed."""
    for other in others:  # A constructor names all that it lacks at once.
        if other != demand and other.got == demand.got == "absent" and other.path and demand.path:
            sibling = (place[0], (*place[1][:-1], *other.path[-1:]))
            if other.want != "parent" and draft.at(sibling) is ABSENT:
                draft = _added(draft, seen, sibling, other.want)
    if demand.choices:
        return draft.put(place, demand.choices[attempt % len(demand.choices)])
    if not demand.want and draft.at(place) is ABSENT and not attempt:
        if demand.is_listed:
            return draft.put(place, value_named(name_at(place[1]), place[0].origin))
        return _added(draft, seen, place, "")
    kind = kind_at(draft.replies[place[0]], place[1])
    forms = _OTHER_FORMS.get(demand.want, ())
    kinds = [*([demand.want] if demand.want != "sequence" else []), *forms] if demand.want else []
    kinds = kinds or [other for other in _ANY_KIND[1:] if other != kind]
    values = [_converted(draft, place, other) for other in kinds]
    values = [value for value in values if value != draft.at(place) or value is True] or values
    is_open = bool(seen.inside) and not demand.is_listed and demand.want == "array"
    return draft.put(place, values[attempt % len(values)], is_open=is_open)
