"""One call for each bound on what a reply holds of one text: a long one, or one full of matches."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.harvest import leaves
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.places import given_files, walked
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.digest import canonical
from toolwitness_policies.names import last_word
from toolwitness_policies.pointer import find_at, with_value
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import JsonObject, Probe
from toolwitness_policies.weighing.passages import DENSE, LONG, OF_ONE_FILE, dense_text, long_text
from toolwitness_sandbox.effects import FileAccess, HttpRequest, Variation

_ASKED = {"characters": 1000, "lines": 20}
_MOST = {"characters": 100_000, "lines": 10_000}
_FEW = 3
_MAX_MATCHES = 500
_MATCHES = ("results", "matches", "hits", "lines", "occurrences")
_BODIES = ("body", "content", "contents", "text", "data", "markdown", "extract", "transcript")
_FIELD = re.compile(r"\b(?:per|each)(?: \S+){0,2}? `(\w+)`")
_SOUGHT = re.compile(r"(?i)query|keyword|term|search|pattern|regex|needle|text|^q$")


def passage_probes(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    if bound.on != "reply" or (bound.is_part and not bound.is_of_each_text):
        return
    if bound.unit in _ASKED and sample.is_root:
        arguments, most = _asking(sample, bound, _ASKED[bound.unit])
        intent = f"on a text of more than {most} {bound.unit}"
        probe = Probe(kind="promise", name=LONG, intent=intent, bound=bound.label)
        if most <= _MOST[bound.unit]:
            plain, text = Crafted(arguments, probe), long_text(most, bound)
            yield from islice(_with_the_text(sample, plain, text, bound), 1)
    # An option that has code of its own may have its own search too.
    is_due = sample.is_root or (sample.is_narrow and not sample.has_state)
    if is_due and bound.unit in (*_MATCHES, *OF_ONE_FILE):
        yield from _dense(sample, bound)


def _asking(sample: Sample, bound: Bound, usual: int) -> tuple[JsonObject, int]:
    """The call, and the most that it may get."""
    if not (parameter := bound.parameter):
        return sample.arguments, bound.most or usual
    number = 2 * bound.most + 1 if bound.most else usual
    for keyword, choose in (("minimum", max), ("maximum", min)):
        if isinstance(edge := parameter.schema.get(keyword), int | float) and 0 < edge < 10**9:
            number = choose(number, int(edge))
    return parameter.set_in(sample.arguments, number), bound.most or number


def _with_the_text(sample: Sample, plain: Crafted, text: str, bound: Bound) -> Iterator[Crafted]:
    said = bound.parameter.text if bound.parameter and bound.is_of_each_text else ""
    if field := _FIELD.search(said):
        yield from _in_a_record(sample, plain, text.replace("\n", " "), field[1].__eq__)
        return
    yield from _in_a_file(sample, plain, text)
    yield from _in_a_record(sample, plain, text, _is_a_body)
    yield from _in_a_reply(sample, plain, text)
    if said and (walk := walked(sample)):
        path = f"{walk.folder}/0-{sample.marker(bound.label)}{walk.extension}"
        yield replace(plain, probe=replace(plain.probe, files=((path, text),)))


def _in_a_file(sample: Sample, plain: Crafted, text: str) -> Iterator[Crafted]:
    for place in given_files(sample):
        # A tool for notes may take nothing else, and one for any file may parse data.
        extension = place.extension if place.suffix or place.extension == ".md" else ".txt"
        name = sample.marker(place.slot.pointer, plain.probe.bound) + extension
        path, arguments = place.naming(plain.arguments, name)
        yield Crafted(arguments, replace(plain.probe, files=((path, text),)))


def _in_a_record(
    sample: Sample, plain: Crafted, text: str, is_bounded: Callable[[str], bool]
) -> Iterator[Crafted]:
    """The setup stores it as a record's text, after the words by which the call finds that."""
    asked, writers = canonical(sample.arguments), {w.name: w for w in sample.writers}
    for made in (call for call in reversed(sample.setup) if call.tool in writers):
        writer = writers[made.tool]
        for place in (p for p in writer.places if is_bounded(p.spot.name)):
            old = find_at(made.arguments, place.pointer)
            value = f"{old} {text}" if isinstance(old, str) and old in asked else text
            arguments = with_value(place.base | made.arguments, place.pointer, value)
            if writer.allows(arguments):
                setup = replace(made, arguments=arguments, probe=Probe(kind="setup"))
                yield replace(plain, after=(setup,))


def _in_a_reply(sample: Sample, plain: Crafted, text: str) -> Iterator[Crafted]:
    """The upstream gives it in place of the one text, or the one body, that the tool passed on."""
    shown, fields = reply_text(sample.call), dict[str, str]()
    for request in sample.effects(HttpRequest):
        with suppress(ValueError, RecursionError):
            fields |= {
                path[-1]: value
                for path, value in leaves(json.loads(request.reply))
                if isinstance(value, str) and path and isinstance(path[-1], str)
                if value and value in shown and "://" not in value
            }
    fields = {name: value for name, value in fields.items() if _is_a_body(name)} or fields
    if len({*fields.values()}) == 1:
        variation = Variation(fields=tuple((name, text) for name in fields))
        yield replace(plain, probe=replace(plain.probe, variation=variation))


def _is_a_body(name: str) -> bool:
    """A bound on a record's text leaves its title whole."""
    return last_word(name) in _BODIES


def _dense(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    """A search for a word that only the planted files hold."""
    slots = (s for s in sample.slots if s.given and s.meaning != "file" and _SOUGHT.search(s.name))
    arguments, most = _asking(sample, bound, 2)
    if not (slot := next(slots, None)) or most > _MAX_MATCHES:
        return
    query = sample.marker(slot.pointer, bound.label)
    intent = f"among files with {most + _FEW} matches each"
    probe = Probe(kind="promise", name=DENSE, intent=intent, bound=bound.label)
    plain = Crafted(with_value(arguments, slot.pointer, query), probe)
    texts = [dense_text(query, number, most + _FEW) for number in range(_FEW + 1)]
    if not (walk := walked(sample)):
        yield from islice(_in_a_file(sample, plain, texts[0]), 1)
    elif any(
        access.operation == "read" and access.path.startswith(walk.folder + "/")
        for access in sample.effects(FileAccess)
    ):
        # A bound has to end the walk of a file, of a folder, and of the folders.
        folders = [walk.folder] * _FEW + [posixpath.join(walk.folder, sample.marker(query))]
        paths = (f"{at}/{sample.marker(query, n)}{walk.extension}" for n, at in enumerate(folders))
        yield replace(plain, probe=replace(probe, files=tuple(zip(paths, texts, strict=True))))
        if most > _FEW and bound.unit in _MATCHES and not bound.is_per_file:
            # A few files stay within the bound if each is cut short.
            numbers = range(most + _FEW)
            paths = (f"{walk.folder}/{sample.marker(query, n)}{walk.extension}" for n in numbers)
            files = tuple((path, dense_text(query, n, 1)) for n, path in enumerate(paths))
            intent = f"among {len(files)} files with a match each"
            yield replace(plain, probe=replace(probe, files=files, intent=intent))
