"""Bounds that a manifest sets on how much one call takes, returns or changes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.parameters import SEARCH, Parameter, parameters_of
from toolwitness_policies.declared.quantities import (
    AT_MOST,
    PHRASE_END,
    RANK,
    RESULTS,
    Quantity,
    counts_things,
    head,
    quantities,
)
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.declared.selectors import KEY_WORDS, MANY, follows_links, keys_of
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import JsonObject
from toolwitness_policies.verbs import WRITING_TOOLS


@dataclass(frozen=True)
class Bound:
    on: Literal["reply", "effect", "named", "input"]
    """`named` is the one record that the arguments name."""
    unit: str
    """What it counts, in the manifest's word."""
    most: int | None = None
    """None if the caller chooses it."""
    parameter: Parameter | None = None
    """With which the caller asks for a number, or the input that is bounded."""
    is_part: bool = False
    """The reply holds other things too, so only one text, or a list named for the unit, counts."""
    is_per_file: bool = False
    """It bounds the matches from each file, and not their sum."""

    @property
    def is_of_each_text(self) -> bool:
        """As the length of a preview is."""
        return self.is_part and self.unit == "characters"

    @property
    def label(self) -> str:
        """Tells a tool's bounds apart, so that a probe can name the one that it is for."""
        number = self.most or (self.parameter and self.parameter.name)
        return f"{number} {self.unit}{' per file' * self.is_per_file}"


Limit = Statement[Bound]


# What a quantity bounds is told by the words around it.
_RETURNS = (
    r"(?:return|list|show|give|get|fetch|retrieve|find|read|yield|display|output|suggest|generate)"
)
_CHANGES = r"(?:delete|remove|purge|prune|archive|update|create|add|insert|import)"
_SUBJECT = r"^[\W_]*(?:(?:it|this tool|this|each call|one call) )?(?:(?:only|always|will) )?"
_CHANGED = re.compile(rf"{_SUBJECT}{_CHANGES}s? $", re.I)
_RETURNED = re.compile(
    rf"(?:{_SUBJECT}|\band |[,;] ){_RETURNS}(?:e?s|ing)? (?:`\w+` ?)?$"
    r"|^(?:the )?(?:results|output) (?:are|is) $"
    rf"|\bnever {_RETURNS}e?s more than",
    re.I,
)
_IS_RETURNED = re.compile(r"(?: [\w-]+){0,4} (?:are|is|will be) (?:returned|shown|listed)", re.I)
_READS = re.compile(rf"{_SUBJECT}{_RETURNS}(?:e?s)? ", re.I)
_LEADS = re.compile(rf"(?:[\w ]+: |{_SUBJECT}(?:{_RETURNS}e?s? )?)(?:the |your )?", re.I)
_ASIDE = re.compile(r"[^(,]*(?:\( ?|, ?|\(defaults?\b[^(,;]*[,;] ?)", re.I)
_THE_TEXT = re.compile(
    r"(?:the |its |your )?(?:new |given |updated )?(?:text|content|body|message|value|input)s? "
    r"(?:(?:is|are|(?:may|can|must) (?:be|have|hold)) )?",
    re.I,
)
_DRAWN_ON = re.compile(
    r"\b(?:accepts?|takes?|scans?|search(?:es)? (?:through|at|up)|among|across|out of|based on"
    r"|(?:from|of|in|for) the|over|within|by)\b(?: \w+)? ?$",
    re.I,
)
_ANOTHER = re.compile(r"\b(?:and|or|with|from|into|as)\b", re.I)
# After a comma may come only how they are chosen or ordered: ", newest first".
_BESIDE_OTHERS = re.compile(
    r"\b(?:and|plus|including)\b|\+|\bwith\b.*\d"
    r"|,(?! (?:\w+ly|\w+ed by|[\w ]{1,20} first|overall|either|for|by|in|from)\b)",
    re.I,
)
_ASKS = re.compile(
    r"(?:\w+ )?(?:limit|count|n)|(?:max|maximum|num|n|top)(?: \w+)?|k|first|last|per page|page size"
)
_MAXIMA = ("limit", "top k", "max count", "page size", "per page")
_A_MAXIMUM = re.compile(
    r"^(?:optional\W+)?(?:the |a )?(?:(?:max(?:imum)?\.?|limits?(?: on)?(?: the)?"
    r"|(?:(?:hard|safety) (?:[\w-]+ ){0,2})?cap on(?: the| total)?) "
    r"(?:(?:number|count|amount|no\.) of )?|(?:\w+ )?(?:at most|up to|no more than) this many ?"
    rf"|(?:number of|how many) (?=[\w ]*\b(?:to {_RETURNS}|per page|at most)))"
    r"(?P<unit>[a-z][\w -]*|)",
    re.I,
)
_NOT_THE_REPLY = re.compile(
    rf"\bto (?!{_RETURNS}|include|be returned|\d)\w+\b(?![^(]*\))"
    r"|\b(?:before|after|around|surrounding)\b.*\b(?:match|hit)|(?<!plus )\bcontext lines"
    r"|\bof context\b(?! \w+s\b)|\bper[ -](?!page|call|request|query)"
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
    rf"(?: to {_RETURNS}| returned| ?(?:[^\w\s]|$))"
    rf"|\b(?:{AT_MOST}|first|last|truncate\w* (?:\w+ )?(?:to|at|after)) "
    r"(?:N|this many) (?:lines|char)",
    re.I,
)
_CUTS_EACH = re.compile(
    r"^(?=(?:optional\W+)?(?:the )?(?:max(?:imum)?|limit|truncate|cut|cap)\b)"
    r"(?=.*\bchar(?:acter)?s\b)"
    r".*\b(?:(?:per|each)(?: [\w']+){0,2}? (?:`\w+`|(?:content|body|text|file)\b)|preview|excerpt)",
    re.I,
)
_NO_WHOLE_TEXT = re.compile(r"\b(?:line|name|title|path|hint|approx|soft|ignored|deprecated)", re.I)
_A_LENGTH = re.compile(
    rf"max(?:imum)? (?:{_TEXT} )?(?:length|len|chars|characters)|char(?:acter)? limit"
)
_IN_EACH_FILE = re.compile(
    r"\b(?:matches|results|hits|matching lines)(?: to \w+| returned| shown)? "
    r"(?:per|(?:from|in|for) each) (?:file|note|document)\b",
    re.I,
)
_ONE = re.compile(
    r"^\W*(?:permanently |soft[- ])?(?:delete|remove|erase|forget|cancel|update|edit|rename|change"
    r"|modify|set|mark|close|complete|archive|move|toggle|(?:un)?assign|unsubscribe|revoke|disable"
    r"|deactivate|discard|dismiss|reopen|approve|reject|finish)e?s? "
    r"(?:the [\w ]{1,40}? (?:of|on|for) )?(?:(?:an?|one|the|this) |(?=\w+ by ))"
    r"(?P<unit>[a-z][\w' -]*)",
    re.I,
)
_ADVICE = re.compile(r"; (?:use \S+|increase|raise|lower) to \w+")
_A_PREVIEW = re.compile(r"\b(?:preview|snippet|excerpt)s? \($", re.I)
_THE_WHOLE = re.compile(r"\b(?:full|whole|entire|complete|body|content(?! preview))\b", re.I)
_CRITERIA = re.compile(r" (?:with|by|that|which|who\w*|where|having)\b.*", re.I)
_NAMED_LINE = re.compile(r"\W*([a-z]\w*)\W*[:(]")
_NAME_END = re.compile(
    r" (?:named|identified|given|specified|who|whose|which|using|if|so)\b.*|'s\b.*"
)


def limits_of(tool: JsonObject, parameters: list[Parameter]) -> tuple[Limit, ...]:
    description = prose.text_at(tool, "description")
    asking = askers_among(parameters)
    maxima = filter(None, (_chosen(tool, parameter) for parameter in asking))
    chosen = min(maxima, key=lambda limit: limit.value.is_part, default=None)
    parameter = chosen.value.parameter if chosen else next(iter(asking), None)
    read = filter(None, (_stated(tool, q, parameters, parameter) for q in quantities(description)))
    fixed = sorted(read, key=lambda limit: limit.routine)
    fixed += _ceiling(parameter) if parameter else ()
    fixed += (limit for each in parameters for limit in _own_size(each))
    within = [*_per_file(description, parameters), *(_of_a_text(tool, p) for p in parameters)]
    taken = chosen and chosen.value.parameter
    within = [limit for limit in within if limit and not (taken and limit.value.parameter == taken)]
    return tuple(filter(None, [*_distinct(fixed), chosen, *within, _named(tool, parameters)]))


def askers_among(parameters: list[Parameter]) -> list[Parameter]:
    """Those with which a caller asks for so many results."""
    return [p for p in parameters if p.is_a_number and _asks_for_a_number(p)]


def _asks_for_a_number(parameter: Parameter) -> bool:
    words, said = parameter.words, _A_MAXIMUM.match(parameter.text)
    if _NOT_THE_REPLY.search(" ".join(words)):
        return False
    is_named = _ASKS.fullmatch(" ".join(words))
    is_described = said and re.search(rf"\bto {_RETURNS}", prose.first_sentence(parameter.text))
    return bool(words and (is_named or is_described)) and (
        words[0] in ("per", "page") or all(map(counts_things, words))
    )


def _distinct(limits: list[Limit]) -> Iterator[Limit]:
    """Only the first bound on the reply is about all of it."""
    seen: list[Bound] = []
    for limit in limits:
        bound = limit.value
        alike = [other for other in seen if other.on == bound.on]
        if bound.on == "input":
            alike = [other for other in alike if other.parameter == bound.parameter]
        elif bound.on == "reply" and bound.unit not in ("results", *(b.unit for b in alike)):
            if alike and counts_things(bound.unit):
                limit = replace(limit, value=replace(bound, is_part=True), routine=True)
            alike = []
        if not alike:
            seen += [] if bound.is_of_each_text else [bound]
            yield limit


def _stated(
    tool: JsonObject, found: Quantity, parameters: list[Parameter], asks: Parameter | None
) -> Limit | None:
    """A line about a parameter is read with that. One about another name is about the reply."""
    if not (line := _NAMED_LINE.match(found.sentence)):
        return _described(tool, found, parameters, asks)
    is_a_field = all(line[1] != p.name for p in parameters) and found.before.rstrip()[-1:] == ":"
    if not (is_a_field and found.unit and counts_things(found.unit)) or found.is_range or asks:
        return None
    bound = Bound("reply", words_of(line[1])[-1], found.most, is_part=True)
    return Statement(bound, f'"{found.sentence}"', DESCRIPTION, True, True)


def _described(
    tool: JsonObject, found: Quantity, parameters: list[Parameter], asks: Parameter | None
) -> Limit | None:
    """A routine bound is only implied, or hard to reach. It is a claim where it is measured."""
    unit, is_text = found.unit or "results", found.unit == "characters"
    if not (is_text or counts_things(unit)):
        return None

    def limit(bound: Bound, *, routine: bool) -> Limit:
        return Statement(bound, f'"{found.sentence}"', DESCRIPTION, True, routine)

    reply = Bound("reply", unit, found.most, None if is_text else asks)
    if found.is_cap and not is_text and _CHANGED.search(found.before):
        return limit(replace(reply, on="effect"), routine=False)
    is_returned = _RETURNED.search(found.before) or _RETURNED.match(found.words)
    is_returned = is_returned or _IS_RETURNED.match(found.after)
    if found.is_cap and (is_returned or found.unit in ("results", "matches", "hits")):
        return limit(reply, routine=is_text)
    reads = bool(_READS.match(found.sentence))
    if is_text and reads and _A_PREVIEW.search(found.before):
        is_all_it_shows = not (
            _THE_WHOLE.search(f"{_lead(tool)} {found.sentence}") or found.is_range
        )
        return limit(replace(reply, is_part=True), routine=True) if is_all_it_shows else None
    hints = tool.get("annotations")
    is_a_reader = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    is_a_reader |= reads or prose.is_named_as_a_read(tool)
    is_a_bound = found.is_cap or found.is_range
    if is_a_bound and (taken := _taker(found, parameters, reads=reads, is_a_reader=is_a_reader)):
        return _input(found, taken, DESCRIPTION)
    if found.is_cap and reads and _ASIDE.fullmatch(found.before):
        return limit(reply, routine=is_text)
    if found.words.endswith(" page") and not (asks or is_text):
        return limit(reply, routine=True)
    # With a parameter that asks for a number, "the last 5" is only what a call gets by default.
    is_implied = not (is_text or found.is_range or (asks and not found.is_cap)) and found.most > 1
    if is_implied and is_a_reader:
        is_part = _BESIDE_OTHERS.search(found.sentence) or any(p.is_a("array") for p in parameters)
        # In "Sums up the last 10 commits", the reply's one list may be of something else.
        is_led = found.is_cap or _LEADS.fullmatch(found.before) or found.words[0].isdigit()
        if not _DRAWN_ON.search(found.before):
            return limit(
                replace(reply, is_part=bool(is_part or not is_led or (asks and found.unit))),
                routine=True,
            )
    return None


def _lead(tool: JsonObject) -> str:
    """Its description, up to the list of its arguments."""
    return re.split(r"\n\s*(?:Args|Parameters):", prose.text_at(tool, "description"))[0]


def _taker(
    found: Quantity, parameters: list[Parameter], *, reads: bool, is_a_reader: bool
) -> Parameter | None:
    """The text or list that the sentence names nearest to the number, or else the only one."""
    is_text = found.unit == "characters"
    fitting = [p for p in parameters if p.is_a("string" if is_text else "array") and p.words]
    said = [word.rstrip("s") for word in words_of(f"{found.before} {found.unit}")][-4:]
    named = [p for p in fitting if p.words[-1].rstrip("s") in said]
    if is_text:
        fitting = [p for p in fitting if not (p.words[-1] in KEY_WORDS or "enum" in p.schema)]
    elif not re.search(r"(?i)\bbatch|\bmultiple|\bat once|\bper call|\baccepts", found.sentence):
        fitting = []
    is_of_another = reads or not _ASIDE.fullmatch(found.before) or _ANOTHER.search(found.before)
    is_its_own = not is_of_another or (_THE_TEXT.fullmatch(found.before) and not is_a_reader)
    chosen = named or (fitting if is_its_own or not is_text else [])
    return chosen[0] if len(chosen) == 1 else None


def _own_size(parameter: Parameter) -> Iterator[Limit]:
    """As in "The title (max 80 characters)"."""
    for found in quantities(parameter.text) if parameter.is_a("string", "array") else ():
        is_text = found.unit == "characters"
        fits = parameter.is_a("string") if is_text else parameter.is_a("array")
        if fits and (is_text or counts_things(found.unit)) and (found.is_cap or found.is_range):
            yield from filter(None, [_input(found, parameter, _source(parameter))])


def _input(found: Quantity, parameter: Parameter, source: str) -> Limit | None:
    is_text = found.unit == "characters"
    is_only_shown_so = found.words.lower().startswith("truncated")
    if is_only_shown_so or _is_in_schema(
        parameter, "maxLength" if is_text else "maxItems", found.most
    ):
        return None
    bound = Bound("input", found.unit or "items", found.most, parameter)
    return Statement(bound, f'{parameter.name}: "{found.sentence}"', source, True, True)


def _is_in_schema(parameter: Parameter, keyword: str, most: int) -> bool:
    """Then it is `input-schema`'s."""
    return isinstance(top := parameter.schema.get(keyword), int | float) and top <= most


def _is_counted(phrase: str) -> bool:
    """Pages are a wiki's records. A parameter for pages of results says so in its name."""
    return (unit := head(f" {phrase}")) == "pages" or counts_things(unit)


def _ceiling(parameter: Parameter) -> Iterator[Limit]:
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
        if is_a_ceiling and not _is_in_schema(parameter, "maximum", found.most):
            bound = Bound("reply", "results", found.most, parameter)
            text, is_firm = f'{parameter.name}: "{found.words}"', is_the_reply and found.is_cap
            yield Statement(bound, text, _source(parameter), True, not is_firm)


def _legible(parameter: Parameter) -> str:
    """Its first sentence. One in another script leaves the name to speak, unless that is vague."""
    first = _ADVICE.sub("", prose.first_sentence(parameter.text))
    latin = [letter.isascii() for letter in first if letter.isalpha()]
    return "" if parameter.words[1:] and 2 * sum(latin) < len(latin) else first


def _chosen(tool: JsonObject, parameter: Parameter) -> Limit | None:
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
    is_explained = parameter.name in re.findall(r"\w+", _lead(tool))
    has_a_query = any(SEARCH.search(other.name) for other in parameters_of(tool))
    return has_a_query and not is_explained


def _gives(tool: JsonObject, unit: str) -> bool:
    """Its name or its first words say that it returns such things."""
    lead = _CRITERIA.sub("", prose.first_sentence(prose.text_at(tool, "description")))
    said = (*words_of(_CRITERIA.sub("", " ".join(prose.name_words(tool)))), *words_of(lead))
    return unit.rstrip("s") in {word.rstrip("s") for word in said}


def _of_a_text(tool: JsonObject, parameter: Parameter) -> Limit | None:
    """The parameter is the most that the reply holds of a text: `max_length`, or `head`."""
    first = _legible(parameter)
    if not parameter.is_a_number:
        return None
    if _CUTS_EACH.search(first) and not _NO_WHOLE_TEXT.search(first):
        return _maximum(Bound("reply", "characters", is_part=True), parameter)
    if _NOT_THE_REPLY.search(first):
        return None
    said = _SO_LONG.search(first)
    named = _A_LENGTH.fullmatch(" ".join(parameter.words))
    is_plain = not first or ((plain := _OF_RESULTS.match(first)) and not plain["unit"])
    if not (found := said or (is_plain and prose.is_named_as_a_read(tool) and named)):
        return None
    unit = "lines" if "line" in found[0].lower() else "characters"
    return _maximum(Bound("reply", unit), parameter)


def _per_file(description: str, parameters: list[Parameter]) -> Iterator[Limit]:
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


def _named(tool: JsonObject, parameters: list[Parameter]) -> Limit | None:
    first = prose.first_sentence(prose.text_at(tool, "description"))
    if not (found := _ONE.match(first)):
        found, first = _one_by_name(tool), prose.text_at(tool, "name")
    if not found or MANY.search(first) or not parameters:
        return None
    phrase = " " + _NAME_END.sub("", found["unit"])
    # In "Marks a task done" the last word is no noun, but `task_id` shows which is.
    keyed = {p.words[0] for p in parameters if p.words[1:] == ["id"]}
    nouns = [word for word in PHRASE_END.sub("", phrase.lower()).split() if word in keyed]
    is_state = bool(nouns) and first.lower().startswith(("mark", "set"))
    unit = nouns[-1] if is_state else head(phrase)
    if not unit or (unit.endswith("s") and not unit.endswith(("ss", "us"))):
        return None
    return Statement(Bound("named", unit, 1), f'"{first}"', DESCRIPTION, True, True)


def _one_by_name(tool: JsonObject) -> re.Match[str] | None:
    """`delete_task`, with an `id` or a `task_id`, says as much as "Deletes a task"."""
    name = prose.name_words(tool)[:6]
    verb = next((word for word in name if _ONE.match(f"{word} a thing")), "")
    nouns = [word for word in name if word != verb]
    keys = [key.words for key in keys_of(tool)] if verb and not follows_links(tool) else []
    named = [n for n in nouns if [n, "id"] in keys] or (
        nouns[-1:] if ["id"] in keys and not nouns[2:] else []
    )
    return _ONE.match(f"{verb} a {named[0]}") if len(named) == 1 else None


def _maximum(bound: Bound, parameter: Parameter) -> Limit:
    """The bound, with its number left to the caller."""
    first = prose.first_sentence(parameter.text)
    text = f'{parameter.name}: "{first}"' if first else f"{parameter.name} is a maximum"
    return Statement(replace(bound, parameter=parameter), text, _source(parameter), True, True)


def _source(parameter: Parameter) -> str:
    return f"the parameter {parameter.name}"
