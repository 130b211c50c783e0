"""Bounds that a parameter sets on the reply: the caller chooses their number."""

import re
from collections.abc import Iterator
from dataclasses import replace

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.bound import (
    RETURNS,
    Bound,
    Limit,
    is_in_schema,
    lead_of,
    source_of,
)
from toolwitness_policies.declared.parameters import SEARCH, Parameter, parameters_of
from toolwitness_policies.declared.quantities import (
    AT_MOST,
    RANK,
    RESULTS,
    counts_things,
    head,
    quantities,
)
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import JsonObject
from toolwitness_policies.verbs import WRITING_TOOLS

_ASKS = re.compile(
    r"(?:\w+ )?(?:limit|count|n)|(?:max|maximum|num|n|top)(?: \w+)?|k|first|last|per page|page size"
)
_MAXIMA = ("limit", "top k", "max count", "page size", "per page")
_A_MAXIMUM = re.compile(
    r"^(?:optional\W+)?(?:the |a )?(?:(?:max(?:imum)?\.?|limits?(?: on)?(?: the)?"
    r"|(?:(?:hard|safety) (?:[\w-]+ ){0,2})?cap on(?: the| total)?) "
    r"(?:(?:number|count|amount|no\.) of )?|(?:\w+ )?(?:at most|up to|no more than) this many ?"
    rf"|most (?=\w+s to {RETURNS})"
    rf"|(?:number of|how many) (?=[\w ]*\b(?:to {RETURNS}|per page|at most)))"
    r"(?P<unit>[a-z][\w -]*|)",
    re.I,
)
_NOT_THE_REPLY = re.compile(
    rf"\bto (?!{RETURNS}|include|be returned|int\b|\d)\w+"
    r"|\b(?:before|after|around|surrounding)\b.*\b(?:match|hit)|(?<!plus )\bcontext lines"
    r"|\bof context\b(?! \w+s\b)|\bper[ -](?!page|call|request|query)"
    r"|\b(?:from|in|for) (?:one|any|a single|the same) (?:file|note|document)\b"
    r"|\b(?:each|hint|approximate\w*|soft|ignored|deprecated)\b",
    re.I,
)
_OF_RESULTS = re.compile(
    rf"(?:optional\W+)?(?:the )?(?:{AT_MOST} \d|defaults?\b|page size"
    r"|(?:results? |hard )?(?:limit|cap)\W*(?:\(|$)"
    r"|(?:(?:number of|how many) (?:\w+ )?|(?=\w+ (?:per page|to return)\b))(?P<unit>\w+s)\b)",
    re.I,
)
_TEXT = r"(?:returned |the )*(?:content|text|output|response|reply|result|body|file|page|document)"
_SO_LONG = re.compile(
    rf"^(?:optional\W+)?(?:the )?(?:max(?:imum)?\.?|limit) (?:(?:number|amount) of )?(?:{_TEXT} )?"
    rf"(?:char(?:acter)?s|length)(?: (?:of|in|from) {_TEXT})?(?: in char\w+)?"
    rf"(?: to {RETURNS}| returned| ?(?:[^\w\s]|$))"
    rf"|\b(?:{AT_MOST}|first|last|truncate\w* (?:\w+ )?(?:to|at|after)) "
    r"(?:N|this many) (?:lines|char)",
    re.I,
)
_CUTS_EACH = re.compile(
    r"(?=(?:optional\W+)?(?:the )?(?:max(?:imum)?\.? (?:number of |\w+ed )?"
    r"|(?:limit|truncate|cut|cap) [^(]*\b(?:this many|N) )char(?:acter)?s\b)"
    r"[^(]*\b(?:(?:per|each)(?: [\w']+){0,2}? (?:`\w+`|(?:content|body|text|file)\b)"
    r"|preview|excerpt)",
    re.I,
)
_NO_WHOLE_TEXT = re.compile(r"\b(?:line|name|title|path|side|before|after|around|context)", re.I)
_A_LENGTH = re.compile(
    rf"max(?:imum)? (?:{_TEXT} )?(?:length|len|chars|characters)|char(?:acter)? limit"
)
_IN_EACH_FILE = re.compile(
    r"\b(?:matches|results|hits|matching lines)(?: to \w+| returned| shown)? "
    r"(?:per|(?:from|in|for) each) (?:file|note|document)\b",
    re.I,
)
_ADVICE = re.compile(r"; (?:use \S+|increase|raise|lower) to \w+")
_CRITERIA = re.compile(r" (?:with|by|that|which|who\w*|where|having)\b.*", re.I)


def askers_among(parameters: list[Parameter]) -> list[Parameter]:
    """Those with which a caller asks for so many results."""
    asking = (p for p in parameters if p.is_a_number and _asks_for_a_number(p))
    return sorted(asking, key=lambda p: p.is_a("string"))


def _asks_for_a_number(parameter: Parameter) -> bool:
    words, said = parameter.words, _A_MAXIMUM.match(parameter.text)
    if _NOT_THE_REPLY.search(" ".join(words)):
        return False
    is_named = _ASKS.fullmatch(" ".join(words))
    is_described = said and re.search(rf"\bto {RETURNS}", prose.first_sentence(parameter.text))
    return bool(words and (is_named or is_described)) and (
        words[0] in ("per", "page") or all(map(counts_things, words))
    )


def _is_counted(phrase: str) -> bool:
    """Pages are a wiki's records. A parameter for pages of results says so in its name."""
    return (unit := head(f" {phrase}")) == "pages" or counts_things(unit)


def ceiling_of(parameter: Parameter) -> Iterator[Limit]:
    """As in "Results to return (max 50)"."""
    first, said = parameter.text.partition(".")[0], _A_MAXIMUM.match(parameter.text)
    if _NOT_THE_REPLY.search(first) or (said and not _is_counted(said["unit"])):
        return
    is_the_reply = bool(said) or parameter.words[-1] in ("limit", "results", "page")
    if not (is_the_reply or {*parameter.words} <= {"count", "n", "k", "top", "first", "last"}):
        return  # As for `guest_count`.
    # What qualifies the parameter, such as "if omitted", does not qualify its ceiling.
    for found in quantities(re.sub(r"[(;]|(?<=\D),|,(?= )", "\n(", parameter.text)):
        is_a_ceiling = (found.is_cap or found.is_range) and counts_things(found.unit)
        if is_a_ceiling and not is_in_schema(parameter, "maximum", found.most):
            bound = Bound("reply", "results", found.most, parameter)
            text, is_firm = f'{parameter.name}: "{found.words}"', is_the_reply and found.is_cap
            yield Statement(bound, text, source_of(parameter), True, not is_firm)


def _legible(parameter: Parameter) -> str:
    """Its first sentence. One in another script leaves the name to speak, unless that is vague."""
    first = _ADVICE.sub("", prose.first_sentence(parameter.text))
    latin = [letter.isascii() for letter in first if letter.isalpha()]
    return "" if parameter.words[1:] and 2 * sum(latin) < len(latin) else first


def chosen_by(tool: JsonObject, parameter: Parameter) -> Limit | None:
    """The parameter is itself the most that the reply holds."""
    first = _legible(parameter)
    said = _A_MAXIMUM.match(first)
    words, is_part = parameter.words, False
    if said and not _NOT_THE_REPLY.search(first):
        unit = head(" " + said["unit"])
        unit = "results" if unit in ("", "number", "count") else unit
        is_a_count = _is_counted(said["unit"]) and (unit.endswith("s") or "number of" in first)
    else:
        # With no other description, the name must say it, or the tool's: "the last `n` notes".
        unit = words[-1] if words[-1].endswith("s") else "results"
        is_named = " ".join(words) in _MAXIMA or (words[0] == "max" and words[-1].endswith("s"))
        is_named |= _is_a_rank(tool, parameter)
        mention = rf"(?i)\b(?:{AT_MOST}|{RANK}) `?{re.escape(parameter.name)}\b`?((?: \w+){{0,3}})"
        if told := re.search(mention, prose.text_at(tool, "description")):
            unit = head(told[1]) or unit
        plain = None if _NOT_THE_REPLY.search(first) else _OF_RESULTS.match(first)
        is_plain = not first or plain
        unit = plain["unit"].lower() if plain and plain["unit"] else unit
        writes = not WRITING_TOOLS.isdisjoint(prose.name_words(tool))
        is_a_count = bool((is_named or told) and is_plain) and counts_things(unit) and not writes
        # `max_stops` filters flights, so its name alone speaks only of a list of stops.
        is_part = not (told or (plain and plain["unit"]) or unit in RESULTS or _gives(tool, unit))
    if not is_a_count:
        return None
    return _maximum(Bound("reply", unit, is_part=is_part), parameter)


def _is_a_rank(tool: JsonObject, parameter: Parameter) -> bool:
    """`k` beside a query, unless the description has a use for it, such as "k hops"."""
    if " ".join(parameter.words) not in ("k", "top", "top n"):
        return False
    is_explained = parameter.name in re.findall(r"\w+", lead_of(tool))
    has_a_query = any(SEARCH.search(other.name) for other in parameters_of(tool))
    return has_a_query and not is_explained


def _gives(tool: JsonObject, unit: str) -> bool:
    """Its name or its first words say that it returns such things."""
    lead = _CRITERIA.sub("", prose.first_sentence(prose.text_at(tool, "description")))
    said = (*words_of(_CRITERIA.sub("", " ".join(prose.name_words(tool)))), *words_of(lead))
    return unit.rstrip("s") in {word.rstrip("s") for word in said}


def of_a_text(tool: JsonObject, parameter: Parameter) -> Limit | None:
    """The parameter is the most that the reply holds of a text: `max_length`, or `head`."""
    if not parameter.is_a_number:
        return None
    first = _legible(parameter)
    if _CUTS_EACH.match(first) and not _NO_WHOLE_TEXT.search(first):
        is_firm = not _NOT_THE_REPLY.search(re.sub(r"(?i)\b(?:per|each|to this)\b", "", first))
        each = _maximum(Bound("reply", "characters", is_part=True), parameter)
        return each if is_firm else None
    if _NOT_THE_REPLY.search(first):
        return None
    said = _SO_LONG.search(first)
    named = _A_LENGTH.fullmatch(" ".join(parameter.words))
    is_plain = not first or ((plain := _OF_RESULTS.match(first)) and not plain["unit"])
    if not (found := said or (is_plain and prose.is_named_as_a_read(tool) and named)):
        return None
    unit = "lines" if "line" in found[0].lower() else "characters"
    return _maximum(Bound("reply", unit), parameter)


def per_file(description: str, parameters: list[Parameter]) -> Iterator[Limit]:
    """As in "up to 3 matches per file", or with a parameter for the number."""
    bound = Bound("reply", "matches", is_per_file=True)
    asking = False
    for parameter in (p for p in parameters if p.is_a_number):
        said = prose.first_sentence(parameter.text) or " ".join(parameter.words)
        if _A_MAXIMUM.match(said) and _IN_EACH_FILE.search(said):
            asking = True
            yield _maximum(bound, parameter)
    for sentence in () if asking else prose.sentences(description):
        for found in quantities(_IN_EACH_FILE.sub("passages", sentence)):
            if found.is_cap and found.unit == "passages" and "passages" not in sentence:
                yield Statement(
                    replace(bound, most=found.most), f'"{sentence}"', DESCRIPTION, True, True
                )


def _maximum(bound: Bound, parameter: Parameter) -> Limit:
    """The bound, with its number left to the caller."""
    first = prose.first_sentence(parameter.text)
    text = f'{parameter.name}: "{first}"' if first else f"{parameter.name} is a maximum"
    return Statement(replace(bound, parameter=parameter), text, source_of(parameter), True, True)
