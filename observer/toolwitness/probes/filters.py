"""A reader's optional arguments, with values that a record has. Made-up ones would match none."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce

from toolwitness.arguments.harvest import leaves
from toolwitness.arguments.profile import Role
from toolwitness.arguments.words import words
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import difference, merged, told, variant
from toolwitness.probes.records import related, with_arguments
from toolwitness.values.places import Place
from toolwitness_policies.analysis.volatile import without_chance
from toolwitness_policies.declared.parameters import SEARCH
from toolwitness_policies.pointer import find_at, with_value
from toolwitness_policies.replies import reply_data
from toolwitness_policies.trace import Json, JsonObject, Probe
from toolwitness_sandbox.effects import HttpRequest

_MAX_FILTERS = 10
_MAX_WORDS = 2
_WORD = re.compile(r"\b[^\W\d_]{3,20}\b")


def filter_calls(sample: Sample) -> Iterator[Crafted]:
    """Each beside the call's other arguments, and in place of those that are optional."""
    if not (sample.is_root and _reads_locally(sample)):
        return
    filters = {words(p.spot.name): p for p in sample.places if not p.given and _is_a_field(p)}
    for near, maker in (pair for pair in related(sample) if filters and pair[1].makes):
        fields = {words(p.spot.name): p for p in reversed(maker.places) if _is_a_field(p)}
        # A stranger's field counts if it is what that tool makes, as `kind` is to `define_kind`.
        names = [n for n in filters if n in fields and (near or maker.profile.nouns & {*n})]
        if pairs := [(filters.pop(name), fields[name]) for name in names]:
            yield from _matching(sample, maker, pairs[:_MAX_FILTERS])


def narrowing_calls(sample: Sample) -> Iterator[Crafted]:
    """With what most records in its own reply have: a field's value, or a word to search for."""
    if not (sample.is_root and _reads_locally(sample)):
        return
    cells = [cell for document in reply_data(sample.call) for cell in leaves(document)]
    listed = (cell for cell in cells if any(type(part) is int for part in cell[0]))
    held = [(path, value) for path, value in listed if without_chance(str(value)) == str(value)]
    texts = (value for _, value in held if isinstance(value, str) and " " in value)
    common = Counter(word for text in texts for word in dict.fromkeys(_WORD.findall(text[:200])))
    for place in [p for p in sample.places if held and not p.given and _is_a_field(p)][
        :_MAX_FILTERS
    ]:
        name = words(place.spot.name)
        values = Counter(value for path, value in held if words(str(path[-1])) == name)
        is_sought = bool(SEARCH.search(place.spot.name))
        for value, _ in values.most_common(1) or common.most_common(_MAX_WORDS * is_sought):
            arguments = with_value(place.base, place.pointer, _in_form_of(place.value, value))
            if "://" not in str(value) and sample.allows(arguments):
                yield variant(sample, arguments)


def _reads_locally(sample: Sample) -> bool:
    reads = sample.promises.no_writes or sample.profile.role is Role.READS
    return reads and not sample.effects(HttpRequest)


def _matching(sample: Sample, maker: Sample, pairs: list[tuple[Place, Place]]) -> Iterator[Crafted]:
    added = (difference(maker.arguments, field.base) for _, field in pairs)
    after = with_arguments(sample, maker, reduce(merged, added, maker.arguments))
    required = sample.profile.schema.get("required") or ()
    for place, field in pairs:
        value = _in_form_of(place.value, find_at(after[-1].arguments, field.pointer))
        arguments: JsonObject = with_value(place.base, place.pointer, value)
        alone = {k: v for k, v in arguments.items() if k in required or k == place.spot.path[0]}
        for form in filter(sample.allows, (arguments, alone) if value else ()):
            intent = f"{told(sample, form)}, as in a record from {maker.name}"
            intent += ", and no other option" * (form != arguments)
            yield Crafted(form, Probe(name="variant", intent=intent), after=after)


def _is_a_field(place: Place) -> bool:
    return isinstance(place.spot.path[-1], str) and type(place.value) in (str, int, list)


def _in_form_of(usual: Json, value: Json) -> Json:
    """A record has `tags`, and a filter takes one `tag`, or the other way round."""
    if isinstance(value, list) and not isinstance(usual, list):
        return next(iter(value), None)
    return [value] if isinstance(usual, list) and not isinstance(value, list) else value
