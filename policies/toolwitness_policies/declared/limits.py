"""Bounds that a manifest sets on how much one call returns or changes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.trace import JsonObject


@dataclass(frozen=True)
class Bound:
    on: Literal["reply", "effect", "named"]
    """`named` is the one record that the arguments name."""
    unit: str
    """What it counts, in the manifest's word."""
    most: int | None = None
    """None if the caller chooses it."""
    parameter: Parameter | None = None
    """With which the caller asks for a number."""


Limit = Statement[Bound]

_AT_MOST = r"(?:at most|up to|(?:no|not|never) more than|(?:a )?max(?:imum)?\.?(?: of)?:?)"
_CAPPED = rf"(?:{_AT_MOST}|limited to|capped at|truncated (?:to|at))"
_COUNT = rf"(?:the (?:first|last|top|latest) )?(?P<count>{prose.NUMBER})(?![\w%-]|\.\d)"
_UNIT = r"(?P<unit>(?: [a-z][\w-]*){0,4})"
_RETURNS = r"(?:return|list|show|give|get|fetch|retrieve|find|read|yield|display|output|suggest)"
_CHANGES = r"(?:delete|remove|purge|prune|archive|update|create|add|insert|import)"
_SUBJECT = r"^[\W_]*(?:(?:it|this tool|this|each call|one call) )?(?:(?:only|always|will) )?"
_FIXED: tuple[tuple[Literal["reply", "effect"], re.Pattern[str]], ...] = tuple(
    ("reply" if on == "reply" else "effect", re.compile(pattern, re.I))
    for on, pattern in (
        ("reply", rf"(?:{_SUBJECT}|\band |[,;] ){_RETURNS}(?:e?s|ing)? {_AT_MOST} {_COUNT}{_UNIT}"),
        ("reply", rf"\bnever {_RETURNS}e?s more than {_COUNT}{_UNIT}"),
        ("reply", rf"{_SUBJECT}{_RETURNS}(?:e?s)? [^(,]*[(,] ?{_CAPPED} {_COUNT}{_UNIT}"),
        ("reply", rf"\b{_CAPPED} {_COUNT}(?P<unit> (?:results|matches|hits))\b"),
        ("reply", rf"\b{_AT_MOST} {_COUNT}{_UNIT} (?:are|is|will be) (?:returned|shown|listed)"),
        ("reply", rf"^(?:the )?(?:results|output) (?:are|is) {_CAPPED} {_COUNT}{_UNIT}"),
        ("effect", rf"{_SUBJECT}{_CHANGES}s? (?:at most|no more than|up to) {_COUNT}{_UNIT}"),
    )
)  # fmt: skip
# These bound the reply only in a tool that reads, and that takes no list and no number.
_RANK = r"(?:first|last|top|(?:most|least) \w+|\w{3,}est)"
_IMPLIED = tuple(
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_SUBJECT}(?:{_RETURNS}e?s? )?(?:the |your )?{_RANK} {_COUNT}{_UNIT}",
        rf"{_SUBJECT}(?:{_RETURNS}e?s? )?(?:the |your )?{_COUNT} {_RANK}{_UNIT}",
        rf"\b(?:{_CAPPED}|never \w+ more than) {_COUNT}{_UNIT}",
        rf"\b{_COUNT}(?P<unit>(?: [a-z]\w*)??) (?:at most|per page|at a time)\b",
    )
)
_NOT_ALONE = re.compile(
    r"\b(?:and|or|plus|with|accepts?|takes?|scans?|search(?:es)? (?:through|at|up)|among|across"
    r"|out of|based on|from the|of the|over|within|by (?:at|up))\b",
    re.I,
)
_CEILING = re.compile(rf"\b{_CAPPED} {_COUNT}(?! ?(?:by default|if|when|for|unless))", re.I)
_RANGE = re.compile(rf"\b(?:[01] ?(?:-|\u2013|to|\.\.) ?|between [01] and ){_COUNT}", re.I)
# The bound then holds for some calls only, or for each of several parts.
_QUALIFIED = re.compile(
    r"\b(?:defaults?|unless|if|when|except|typically|usually|about|roughly|recommend\w*|example"
    r"|e\.g|without|not(?! more)|cannot|plan|tier|each(?! call)|every"
    r"|per(?! (?:page|call|request|query|search|response|run)\b))\b",
    re.I,
)
_NO_THINGS = re.compile(
    r"(?:(?:milli)?second|sec|m|minute|min|hour|day|week|month|year|byte|[kmg]i?b|token|word|level"
    r"|depth|hop|page|pixel|time|retrie|attempt|redirect|char|character|length|size|digit|decimal"
    r"|worker|thread|connection|request|call|column|field|sentence|mile|meter|dollar)s?"
)
_TEXT_UNITS = {"characters": "characters", "chars": "characters"}
_UNIT_END = re.compile(r" (?:per|of|in|from|for|that|to|with|at|by|and|or|are|is|as|on)\b.*")
_ASKS = re.compile(
    r"(?:\w+ )?limit|(?:max|maximum|num|n|top)(?: \w+)?|count|k|first|last|per page|page size"
)
_A_MAXIMUM = re.compile(
    r"^(?:optional\W+)?(?:the |a )?(?:(?:max(?:imum)?\.?|limits?(?: on)?(?: the)?|cap on(?: the)?) "
    r"(?:(?:number|count|amount|no\.) of )?|(?:\w+ )?(?:at most|up to|no more than) this many ?"
    rf"|(?:number of|how many) (?=[\w ]*\b(?:to {_RETURNS}|per page|at most)))"
    r"(?P<unit>[a-z][\w -]*|)",
    re.I,
)
_NOT_THE_REPLY = re.compile(
    r"\bto (?!return|list|show|get|fetch|retrieve|read|display|include|give|be returned)\w+"
    r"|\bper (?!page|call|request|query)|\b(?:each|hint|approximate\w*|soft|ignored|deprecated)\b",
    re.I,
)
_ONE = re.compile(
    r"^(?:permanently |soft[- ])?(?:delete|remove|erase|forget|cancel|update|edit|rename|change"
    r"|modify|set|mark|close|complete|archive|move|toggle|(?:un)?assign|unsubscribe|revoke|disable"
    r"|deactivate|discard|dismiss|reopen|approve|reject|finish)e?s? "
    r"(?:the [\w ]{1,40}? (?:of|on|for) )?(?:(?:an?|one|the|this) |(?=\w+ by ))"
    r"(?P<unit>[a-z][\w' -]*)",
    re.I,
)
_MANY = re.compile(
    r"\b(?:or more|multiple|several|batch|bulk|set of|list of|range|matching|pattern|every\w*)\b",
    re.I,
)
_NAME_END = re.compile(r" (?:named|identified|given|specified|whose|using|if|so)\b.*|'s\b.*")


def limits_of(tool: JsonObject, parameters: list[Parameter]) -> tuple[Limit, ...]:
    description = prose.text_at(tool, "description")
    asking = [p for p in parameters if p.is_a("integer", "number") and _asks_for_a_number(p)]
    chosen = next(filter(None, (_chosen(tool, parameter) for parameter in asking)), None)
    parameter = chosen.value.parameter if chosen else next(iter(asking), None)
    found = next(_fixed(description, parameter), None)
    found = found or (_ceiling(parameter) if parameter else None)
    is_plain = not asking and not any(p.is_a("array") for p in parameters)
    if is_plain and not found and prose.is_named_as_a_read(tool):
        found = next(_implied(description), None)
    return tuple(filter(None, [found, chosen, _named(description, parameters)]))


def _asks_for_a_number(parameter: Parameter) -> bool:
    words = parameter.words
    return bool(_ASKS.fullmatch(" ".join(words))) and (
        words[0] in ("per", "page") or not any(map(_NO_THINGS.fullmatch, words))
    )


def _unconditional(description: str) -> Iterator[str]:
    for sentence in prose.sentences(description):
        # A line that describes a parameter bounds what the caller may send.
        if not _QUALIFIED.search(sentence) and not re.match(r"\W*[a-z]\w*\W*(?::|\()", sentence):
            yield sentence


def _implied(description: str) -> Iterator[Limit]:
    """As in "Lists the 10 newest notes". It is routine: a claim only where it is measured."""
    for sentence in (s for s in _unconditional(description) if not _NOT_ALONE.search(s)):
        for found in filter(None, (pattern.search(sentence) for pattern in _IMPLIED)):
            if (most := prose.number(found["count"])) > 1 and _things(found["unit"]):
                bound = Bound("reply", _head(found["unit"]) or "results", most)
                yield Statement(bound, f'"{sentence}"', DESCRIPTION, True, True)


def _fixed(description: str, parameter: Parameter | None) -> Iterator[Limit]:
    for sentence in _unconditional(description):
        for on, pattern in _FIXED:
            if (found := pattern.search(sentence)) and (most := prose.number(found["count"])):
                word = _head(found["unit"])
                unit = _TEXT_UNITS.get(word) or (_things(found["unit"]) and (word or "results"))
                if unit and not (on == "effect" and word in _TEXT_UNITS):
                    asks = None if word in _TEXT_UNITS else parameter
                    bound = Bound(on, unit, most, asks)
                    # Few tools can be given a longer text to cut.
                    is_routine = word in _TEXT_UNITS
                    yield Statement(bound, f'"{sentence}"', DESCRIPTION, True, is_routine)


def _ceiling(parameter: Parameter) -> Limit | None:
    """As in "Results to return (max 50)". A maximum that the schema has too is `input-schema`'s."""
    found = _CEILING.search(parameter.text) or _RANGE.search(parameter.text)
    most = found and prose.number(found["count"])
    if not found or not most or _NOT_THE_REPLY.search(parameter.text.partition(".")[0]):
        return None
    is_in_schema = isinstance(top := parameter.schema.get("maximum"), int | float) and top <= most
    if is_in_schema or not _things(parameter.text[found.end() :].partition(".")[0].split(")")[0]):
        return None
    if not (
        _A_MAXIMUM.match(parameter.text) or parameter.words[-1] in ("limit", "results", "page")
    ):
        return None
    text = f'{parameter.name}: "{found[0]}"'
    bound = Bound("reply", "results", most, parameter)
    return Statement(bound, text, _source(parameter), True, routine=found.re is _RANGE)


def _chosen(tool: JsonObject, parameter: Parameter) -> Limit | None:
    """The parameter is itself the most that the reply holds."""
    first = prose.first_sentence(parameter.text)
    said = _A_MAXIMUM.match(first)
    words = parameter.words
    if said and not _NOT_THE_REPLY.search(first):
        unit = _head(" " + said["unit"]) or "results"
        is_a_count = _things(" " + said["unit"]) and (unit.endswith("s") or "number of" in first)
    else:
        # With no other description, the name must say it.
        unit = words[-1] if words[-1] != "limit" else "results"
        is_named = words == ["limit"] or (words[0] == "max" and unit.endswith("s"))
        is_bare = not first or bool(_CEILING.match(first))
        is_a_count = is_named and is_bare and prose.is_named_as_a_read(tool)
    if not is_a_count:
        return None
    text = f'{parameter.name}: "{first}"' if first else f"{parameter.name} is a maximum"
    return Statement(Bound("reply", unit, None, parameter), text, _source(parameter), True, True)


def _named(description: str, parameters: list[Parameter]) -> Limit | None:
    first = prose.first_sentence(description)
    found = _ONE.match(first)
    if not found or _MANY.search(first) or not parameters:
        return None
    phrase = " " + _NAME_END.sub("", found["unit"])
    # In "Marks a task done" the last word is no noun, but `task_id` shows which is.
    keyed = {p.words[0] for p in parameters if p.words[1:] == ["id"]}
    nouns = [word for word in _UNIT_END.sub("", phrase.lower()).split() if word in keyed]
    is_state = bool(nouns) and first.lower().startswith(("mark", "set"))
    unit = nouns[-1] if is_state else _head(phrase)
    if not unit or (unit.endswith("s") and not unit.endswith(("ss", "us"))):
        return None
    return Statement(Bound("named", unit, 1), f'"{first}"', DESCRIPTION, True, True)


def _head(phrase: str) -> str:
    """The noun of " most recent events in the log"."""
    words = _UNIT_END.sub("", phrase.lower()).split()
    return next((w for w in words if w.endswith("s") and not w.endswith("ss")), "".join(words[-1:]))


def _things(phrase: str) -> bool:
    """It counts records, not time, size or depth."""
    return not _NO_THINGS.fullmatch(_head(phrase))


def _source(parameter: Parameter) -> str:
    return f"the parameter {parameter.name}"
