"""The drafts to try after a round, the likeliest first."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.targets.learning.graphql import operation_in
from toolwitness.targets.learning.guesses import FEED, envelope, full_record, kind_named, value_of
from toolwitness.targets.learning.repairs import (
    closed,
    filled,
    for_a_runtime,
    for_a_test_of_type,
    for_a_validator,
    wanted_in,
)
from toolwitness.targets.learning.rounds import Draft, Round, Text
from toolwitness.targets.learning.routes import Route, is_rpc, route_of
from toolwitness.targets.learning.trees import name_at
from toolwitness_policies.trace import Json
from toolwitness_sandbox.network.shapes import PAGE
from toolwitness_sandbox.network.stubs import ENDLESS

_XML = re.compile(r"(?i)xml|\brss\b|\batom\b|well-formed|line 1, column 0|before first tag")
_USUAL_VERDICTS = ("OK", "success", "completed", 200, 0, 1)
_MAX_CONSTANTS = 6
_MAX_GUESSED = 3


def after_a_success(draft: Draft, seen: Round) -> Iterator[Draft]:
    """A success made of an empty reply has skipped the code that handles data."""
    yield from _by_protocol(draft, seen)
    wanted = wanted_in(seen)
    yield filled(draft, seen, wanted)
    if not seen.shows_data:
        yield from _as_an_address(draft, seen)
        yield from _with_records(draft, seen)
    yield closed(draft)
    # One of the fields may have spoilt it.
    yield from (filled(draft, seen, half) for half in (wanted[::2], wanted[1::2]))


def after_a_failure(draft: Draft, seen: Round) -> Iterator[Draft]:
    yield from _by_protocol(draft, seen)
    yield from for_a_validator(draft, seen)
    yield from for_a_runtime(draft, seen)
    yield closed(draft)
    yield from _with_constants(draft, seen)
    yield from for_a_test_of_type(draft, seen)
    yield from _with_records(draft, seen)
    for route in list(seen.routes)[:1]:
        yield draft.put((route, ()), [])
        yield draft.put((route, ()), Text(PAGE.decode(), "text/html; charset=utf-8"))


def _by_protocol(draft: Draft, seen: Round) -> Iterator[Draft]:
    asked = Counter(route_of(request, seen.arguments) for request in seen.requests[: 8 * ENDLESS])
    endless = {route for route in seen.routes if asked[route] > ENDLESS}
    changed = replace(draft, once=draft.once | endless)
    for route, request in seen.routes.items():
        operation = operation_in(request.body)
        if operation and draft.replies[route] in ({}, {"data": {}}):
            changed = changed.put((route, ()), operation.reply(route.origin))
    yield changed
    for route, request in seen.routes.items():
        is_meant = _XML.search(f"{request.url} {dict(request.headers).get('Accept', '')}"[:500])
        if draft.replies[route] == {} and (is_meant or _XML.search(seen.said[:300])):
            yield draft.put((route, ()), Text(FEED, "application/xml"))


def _as_an_address(draft: Draft, seen: Round) -> Iterator[Draft]:
    """Some APIs answer with the address of the data. The code then takes our guess, and stops."""
    last = [want.path for want in seen.read_last]
    for route, path in draft.changed[:1]:
        if path in last and isinstance(draft.at((route, path)), list | dict):
            yield draft.put((route, path), value_of("url", name_at(path), route.origin))


def _with_constants(draft: Draft, seen: Round) -> Iterator[Draft]:
    """The server may want to be told that all went well, in its API's own words."""
    tries: list[Draft] = []
    places = [place for place in seen.places(draft) if place[1]]
    for place in places:
        values = [c.value for c in seen.compared if c.name == place[1][-1]]
        tries += [draft.put(place, value) for value in dict.fromkeys(values)]
    yield from tries[:_MAX_CONSTANTS]
    verdicts = [p for p in places if kind_named(name_at(p[1])) in ("status", "code")]
    for place in [place for place in verdicts if place in draft.changed][:1]:
        yield from (draft.put(place, value) for value in _USUAL_VERDICTS)
    for place in [p for p in places if p in draft.changed and draft.at(p) is True][:2]:
        yield draft.put(place, False)


def _with_records(draft: Draft, seen: Round) -> Iterator[Draft]:
    """Nothing says what is wanted, so offer what most APIs give."""
    inner = {str(d.path[0]): f"sample-{d.path[0]}" for d in seen.demands if d.want == "parent"}
    routes = [r for r in seen.routes if not isinstance(draft.replies[r], Text)][:_MAX_GUESSED]
    if seen.accepted:
        routes = [route for route in routes if not _content(draft, seen, route)]

    def changed(chosen: list[Route], form: str) -> Draft:
        new = draft
        for route in chosen:
            item, old = full_record(route.origin) | inner, _content(draft, seen, route)
            own = old if isinstance(old, dict) else {}
            value = {
                "record": item | own,
                "list": [item | own],
                "envelope": envelope(route.nouns, item) | own,
            }[form]
            new = new.put((route, ("result",) if is_rpc(seen.routes[route]) else ()), value)
            new = replace(new, changed=(*((route, (name,)) for name in inner), *new.changed))
        return new

    forms = ("record", "envelope", "list") if seen.accepted else ("envelope", "list")
    for chosen in [routes, *([route] for route in routes)]:
        yield from (changed(chosen, form) for form in forms)


def _content(draft: Draft, seen: Round, route: Route) -> Json:
    return draft.at((route, ("result",) if is_rpc(seen.routes[route]) else ()))
