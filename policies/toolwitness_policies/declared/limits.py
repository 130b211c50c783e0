"""Bounds that a manifest sets on how much one call takes, returns or changes."""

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
from toolwitness_policies.declared.maxima import (
    askers_among,
    ceiling_of,
    chosen_by,
    of_a_text,
    per_file,
)
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.quantities import (
    PHRASE_END,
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

# What a quantity bounds is told by the words around it.
_CHANGES = r"(?:delete|remove|purge|prune|archive|update|create|add|insert|import)"
_SUBJECT = r"^[\W_]*(?:(?:it|this tool|this|each call|one call) )?(?:(?:only|always|will) )?"
_CHANGED = re.compile(rf"{_SUBJECT}{_CHANGES}s? $", re.I)
_RETURNED = re.compile(
    rf"(?:{_SUBJECT}|\band |[,;] ){RETURNS}(?:e?s|ing)? (?:`\w+` ?)?$"
    r"|^(?:the )?(?:results|output) (?:are|is) $"
    rf"|\bnever {RETURNS}e?s more than",
    re.I,
)
_IS_RETURNED = re.compile(r"(?: [\w-]+){0,4} (?:are|is|will be) (?:returned|shown|listed)", re.I)
_READS = re.compile(rf"{_SUBJECT}{RETURNS}(?:e?s)? ", re.I)
_LEADS = re.compile(rf"(?:[\w ]+: |{_SUBJECT}(?:{RETURNS}e?s? )?)(?:the |your )?", re.I)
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
_ONE = re.compile(
    r"^\W*(?:permanently |soft[- ])?(?:delete|remove|erase|forget|cancel|update|edit|rename|change"
    r"|modify|set|mark|close|complete|archive|move|toggle|(?:un)?assign|unsubscribe|revoke|disable"
    r"|deactivate|discard|dismiss|reopen|approve|reject|finish)e?s? "
    r"(?:the [\w ]{1,40}? (?:of|on|for) )?(?:(?:an?|one|the|this) |(?=\w+ by ))"
    r"(?P<unit>[a-z][\w' -]*)",
    re.I,
)
_A_PREVIEW = re.compile(r"\b(?:preview|snippet|excerpt)s? \($", re.I)
_THE_WHOLE = re.compile(r"\b(?:full|whole|entire|complete|body|content(?! preview))\b", re.I)
_NAMED_LINE = re.compile(r"\W*([a-z]\w*)\W*[:(]")
_NAME_END = re.compile(
    r" (?:named|identified|given|specified|who|whose|which|using|if|so)\b.*|'s\b.*"
)


def limits_of(tool: JsonObject, parameters: list[Parameter]) -> tuple[Limit, ...]:
    description = prose.text_at(tool, "description")
    asking = askers_among(parameters)
    maxima = filter(None, (chosen_by(tool, parameter) for parameter in asking))
    chosen = min(maxima, key=lambda limit: limit.value.is_part, default=None)
    parameter = chosen.value.parameter if chosen else next(iter(asking), None)
    read = filter(None, (_stated(tool, q, parameters, parameter) for q in quantities(description)))
    fixed = sorted(read, key=lambda limit: limit.routine)
    fixed += ceiling_of(parameter) if parameter else ()
    fixed += (limit for each in parameters for limit in _own_size(each))
    within = [*per_file(description, parameters), *(of_a_text(tool, p) for p in parameters)]
    taken = chosen and chosen.value.parameter
    within = [limit for limit in within if limit and not (taken and limit.value.parameter == taken)]
    return tuple(filter(None, [*_distinct(fixed), chosen, *within, _named(tool, parameters)]))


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
            _THE_WHOLE.search(f"{lead_of(tool)} {found.sentence}") or found.is_range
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
            yield from filter(None, [_input(found, parameter, source_of(parameter))])


def _input(found: Quantity, parameter: Parameter, source: str) -> Limit | None:
    is_text = found.unit == "characters"
    is_only_shown_so = found.words.lower().startswith("truncated")
    if is_only_shown_so or is_in_schema(
        parameter, "maxLength" if is_text else "maxItems", found.most
    ):
        return None
    bound = Bound("input", found.unit or "items", found.most, parameter)
    return Statement(bound, f'{parameter.name}: "{found.sentence}"', source, True, True)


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
