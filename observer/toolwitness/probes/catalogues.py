"""The same call for the other records that the server lists. Each may take its own way."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.words import vocabulary
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import variant
from toolwitness_policies.pointer import with_value
from toolwitness_policies.replies import reply_data
from toolwitness_policies.trace import Call, Json
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.markers import PATTERN

_OWED, _MOST = 4, 60
_MAX_DEPTH = 6
_WORD = re.compile(r"[^\W\d][^\W\d]{1,20}(?:[ -][^\W\d]{1,20})?")

Column = tuple[str, ...]


def catalogue_calls(sample: Sample) -> Iterator[Crafted]:
    """A reader's, for records that the server starts with, while it has code that none has run."""
    if not (sample.promises.no_writes and sample.is_root) or sample.effects(HttpRequest):
        return
    if not (unreached := [b for b in sample.unreached(sample.step) if b.kind != "handler"]):
        return
    acting = next((b.id for b in unreached if any(each.deed for each in b.operations)), "")
    for place in sample.places:
        is_a_key = (
            isinstance(place.value, str) or Parameter(place.spot, sample.profile).is_reference
        )
        if place.given and is_a_key and "enum" not in place.spot.schema:
            others = (v for v in listed_beside(place.value, *sample.heard) if _is_own(v))
            calls = (with_value(place.base, place.pointer, value) for value in others)
            for number, arguments in enumerate(islice(filter(sample.allows, calls), _MOST)):
                crafted = replace(variant(sample, arguments), aim=acting)
                yield replace(crafted, optional=number >= _OWED and not acting)


def recurring_calls(sample: Sample) -> Iterator[Crafted]:
    """A word that no enum lists, such as a status, with those that replies give under its name."""
    if not (sample.is_root and sample.unreached(sample.step)) or sample.effects(HttpRequest):
        return
    replies = (doc for call in (sample.call, *sample.setup) for doc in reply_data(call))
    cells = [(c[-1], v) for doc in replies for c, v in _cells(doc, ()) if c and _is_a_word(v)]
    for place in (p for p in sample.places if _is_a_word(p.value) and "enum" not in p.spot.schema):
        name = vocabulary(place.spot.name)
        values = dict.fromkeys(value for key, value in cells if name and name <= vocabulary(key))
        calls = (with_value(place.base, place.pointer, v) for v in values if v != place.value)
        yield from (variant(sample, call) for call in islice(filter(sample.allows, calls), _OWED))


def _is_a_word(value: Json) -> bool:
    return isinstance(value, str) and bool(_WORD.fullmatch(value))


def listed_beside(value: Json, *calls: Call) -> Iterator[Json]:
    """The other values in each column of these replies that holds this one."""
    for call in calls:
        found = [cell for document in reply_data(call) for cell in _cells(document, ())]
        columns = {column for column, each in found if each == value}
        yield from dict.fromkeys(v for column, v in found if column in columns and v != value)


def _cells(value: Json, column: Column) -> Iterator[tuple[Column, Json]]:
    if isinstance(value, dict) and len(column) < _MAX_DEPTH:
        for key, item in value.items():
            yield from _cells(item, (*column, key))
    elif isinstance(value, list) and len(column) < _MAX_DEPTH:
        for item in value[:_MOST]:
            yield from _cells(item, (*column, "[]"))
    elif type(value) in (str, int):
        yield column, value


def _is_own(value: Json) -> bool:
    """Not a record of ours, and no address."""
    return not PATTERN.search(str(value)) and "://" not in str(value)
