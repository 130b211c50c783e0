"""Picks reusable values out of arguments, replies and resources."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.knowledge import Fact
from toolwitness.arguments.profile import Profile
from toolwitness.arguments.sources.prose import json_in
from toolwitness.arguments.words import vocabulary, words
from toolwitness.client.offers import Offers
from toolwitness_policies.analysis.volatile import times_in
from toolwitness_policies.names import words_of
from toolwitness_policies.pointer import Path
from toolwitness_policies.replies import reply_data, reply_text, strings_in
from toolwitness_policies.trace import Call, Json
from toolwitness_sandbox.effects import StateChange

BARE_NUMBER = 0.8
"""The doubt that a number in a text is an id, where the call made no record."""
_MAX_FACTS = 150
_MAX_ITEMS = 3
_MAX_VALUE = 300
_MAX_TEXT = 20_000
_LABELLED = re.compile(
    r"\b([A-Za-z]\w{0,30}(?: (?:ID|[Ii]d|[Nn]ame))?)\**(?::\** +|=)[\"'`]?([\w/][\w./:@+-]{0,200})"
)
_IDENTIFIER = re.compile(
    r"(?:\b([A-Za-z]{2,30}) )?(?:with )?(?:\b(?:ID|id) )?[\"'`(\[#]?"
    r"(?<![\w./-])([0-9a-f]{8}-[0-9a-f-]{27}|[A-Za-z]{1,12}[-_][\w-]{0,40}\d[\w-]{0,40}"
    r"|(?=[a-f]*\d)[0-9a-f]{6,64}|\d{1,12})(?![\w/-]|\.\w)"
)
_LIST_ITEM = re.compile(r"^\s*(?:[-*•]|\d+[.)]|\[\w+\])?\s*([\w./@-]{1,100})\s*(?:$|[:(]|- )", re.M)


def leaves(document: Json, path: Path = ()) -> Iterator[tuple[Path, str | int | float]]:
    """Strings and numbers with their paths. Of a list, the first few items and the last."""
    if len(path) > 10:
        return
    if isinstance(document, dict):
        for key, value in document.items():
            yield from leaves(value, (*path, key))
    elif isinstance(document, list):
        indexes = dict.fromkeys((*range(min(len(document), _MAX_ITEMS)), len(document) - 1))
        for index in indexes if document else ():
            yield from leaves(document[index], (*path, index))
    elif isinstance(document, str | int | float) and not isinstance(document, bool):
        yield path, document


def fact_at(path: Path, value: str | int | float, nouns: frozenset[str]) -> Fact:
    names = [part[:100] for part in path if isinstance(part, str)]
    if names[-1:] in (["result"], ["items"], ["data"]) and not isinstance(path[-1], str):
        names = []
    key = words(names[-1]) if names else ("name",)
    return Fact(value, key, vocabulary(" ".join(names[-3:-1])) | nouns)


def facts_in(document: Json, nouns: frozenset[str]) -> Iterator[Fact]:
    for path, value in islice(leaves(document), _MAX_FACTS):
        is_short = isinstance(value, str) and 0 < len(value) <= _MAX_VALUE and "\n" not in value
        if is_short or not (isinstance(value, str) or _is_a_count(path)):
            yield fact_at(path, value, nouns)


def _is_a_count(path: Path) -> bool:
    """The number in `kinds: 0` is no kind."""
    name = path[-1][:100] if path and isinstance(path[-1], str) else ""
    singular = words(name)[-1:]
    return singular not in (("id",), tuple(words_of(name)[-1:]))


def reply_facts(call: Call, tool: Profile, *, added: bool = False) -> list[Fact]:
    """`added`: it was seen to make a record, whatever the tool is called."""
    text = reply_text(call)[:_MAX_TEXT]
    documents = reply_data(call)
    # Structured content that only wraps the text says no more than the text.
    documents = [d for d in documents if d != {"result": text} and d != {"content": text}]
    facts = [fact for d in documents or json_in(text) for fact in facts_in(d, tool.nouns)]
    if not text.lstrip().startswith(("{", "[{", '["')):
        for echo in (sent for sent in strings_in(call.arguments) if " " in sent.strip()):
            text = text.replace(echo, "")
        facts += islice(_text_facts(text, tool, makes=added or tool.makes), _MAX_FACTS)
    return [fact for fact in facts if fact.value != "null"]


def resource_facts(offers: Offers) -> list[Fact]:
    """The URIs of the server's resources, and the values that they give its templates."""
    facts = [
        Fact(uri, ("uri",), vocabulary(f"resource {uri[:200]}"), doubt=0.4)
        for uri in offers.uris[:20]
    ]
    for name, calls in offers.listed.items():
        found = facts_in(calls, vocabulary(name[:200]))
        facts += (replace(fact, doubt=1.3) for fact in found)
    return facts


def row_facts(start_up: Iterable[StateChange]) -> Iterator[Fact]:
    """The rows that the server made as it started. A random id would differ in the next cell."""
    for delta in (d for change in start_up if change.format == "sqlite" for d in change.deltas):
        table, is_a_row, _ = delta.where.partition("[")
        for row in json_in(delta.after or "") if is_a_row else ():
            for fact in facts_in(row, vocabulary(table[:200])):
                if not re.search(r"[0-9a-f]{8}", str(fact.value)):
                    yield replace(fact, doubt=0.2)


def _text_facts(text: str, tool: Profile, *, makes: bool) -> Iterator[Fact]:
    for label, value in _LABELLED.findall(text)[:40]:
        yield Fact(value.rstrip(".:"), words(label), tool.nouns, doubt=0.1)
    undated = text
    for time in (time for time in times_in(text)[:10] if not time.isdecimal()):
        undated = re.sub(rf"(?<![\w-]){re.escape(time)}(?![\w-])", "", undated)
    for noun, value in _IDENTIFIER.findall(undated)[:10]:
        doubt = 0.2 if makes or not value.isdecimal() else BARE_NUMBER
        yield Fact(value, ("id",), tool.nouns | vocabulary(noun), doubt=doubt)
    if tool.verb in ("list", "search", "find"):
        items = _LIST_ITEM.findall(text) if "\n" in text or "," not in text else text.split(",")
        for item in items[:8]:
            if re.fullmatch(r"[\w./@-]{1,100}", item.strip()):
                yield Fact(item.strip(), ("name",), tool.nouns, doubt=0.3 + item.startswith("."))
