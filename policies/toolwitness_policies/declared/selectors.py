"""Which of a tool's parameters choose the records that a call may change."""

import re

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.parameters import SEARCH, Parameter, parameters_of
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.markers import PATTERN as MARKER

ID_WORDS = ("id", "uuid", "number")
_PATH_WORDS = ("path", "filename", "filepath")
KEY_WORDS = (*ID_WORDS, *_PATH_WORDS, "key", "name", "slug", "title", "email", "code", "sku")
_ADDS = re.compile(r"\W*(?:add|append|insert|create|remember|store)s?\b", re.I)
_CLEARS = re.compile(r"\b(?:reset|clear|discard|delet|remov|wip|only one)", re.I)
_SUPPLANTS = re.compile(
    rf"{_CLEARS.pattern}|\b(?:replac|overwrit|supersed|previous|current|active)", re.I
)
_BY_PATTERN = re.compile(r"\b(?:range|matching|pattern|every\w*)\b", re.I)
MANY = re.compile(
    r"\b(?:or more|multiple|several|batch|bulk|set of|list of)\b"
    rf"(?! (?:fields|properties|attributes|columns)\b)|{_BY_PATTERN.pattern}",
    re.I,
)
_SPREADS = re.compile(r"\b(?:series|siblings?|(?:also|and) (?:all|every|any|the other))\b", re.I)
_FOLLOWS_LINKS = re.compile(
    r"\b(?:child\w*|sub-?\w+s|descend\w+|depend\w+|cascad\w*|recurs\w*|parents?)\b", re.I
)
# Past the first sentence, these are mostly advice on when to call it.
_GOES_FURTHER = re.compile(
    r"\b(?:others|other(?= \w)|too|related|linked|thread|up to|until|before|after|older"
    r"|earlier|newer|later|since|remaining|each|both|except|but the)\b",
    re.I,
)
_WIDENS = re.compile(rf"\ball\b|{_GOES_FURTHER.pattern}", re.I)
_WHEN_TO_CALL = re.compile(r"^(?:after|before) (?=[^,]*, )", re.I)


def selectors_of(tool: JsonObject, arguments: JsonObject | None = None) -> list[Parameter]:
    """The parameters that may choose what a call changes. None, if it is said to reach further."""
    lead, narrow = _scope(tool, arguments)
    if _WIDENS.search(lead):
        return []
    # A tool for a list of keys, given one, is a tool for one record.
    lists = [p for p in narrow if p.is_a("array") and _is_a_key(p) and p.one_in(arguments or {})]
    if MANY.search(lead):
        return [] if _BY_PATTERN.search(lead) else lists
    return lists + [p for p in narrow if not p.is_a("array", "object")]


def owners_of(tool: JsonObject, arguments: JsonObject) -> list[Parameter]:
    """The keys of what holds the many records that a call changes: "all the tasks of a plan"."""
    if keys_of(tool, arguments):
        return []
    lead, narrow = _scope(tool, arguments)
    if _GOES_FURTHER.search(lead) or _BY_PATTERN.search(lead):
        return []
    said = words_of(lead)
    keys = (p for p in narrow if p.words[1:] and _is_a_key(p) and not p.is_a("array"))
    # Where all of something goes, a `user_id` that is not spoken of may only say who asks.
    return [p for p in keys if "all" not in said or p.words[-2] in said]


def _scope(tool: JsonObject, arguments: JsonObject | None) -> tuple[str, list[Parameter]]:
    """The words that say what a call changes, and the parameters that are not said to widen it."""
    description = prose.text_at(tool, "description")
    parameters = parameters_of(tool)
    # An option such as `replace_all` widens only the call that turns it on.
    off = [p for p in parameters if "all" in p.words and p.schema.get("default") is False]
    off = [p for p in off if arguments is not None and not p.value_in(arguments)]
    options = [word for p in parameters if p.is_a("boolean") and p not in off for word in p.words]
    first = _WHEN_TO_CALL.sub("", prose.first_sentence(description))
    lead = " ".join((*prose.name_words(tool), *options, first))
    if _SPREADS.search(f"{lead} {description}"):
        return lead, []
    said = ((p, prose.text_at(p.schema, "description") or p.text) for p in parameters)
    return lead, [p for p, text in said if not _WIDENS.search(text)]


def adding(tool: JsonObject) -> Statement[set[str]] | None:
    """It adds a record, and says nothing of the others. With the words that may be for it."""
    description, name = prose.text_at(tool, "description"), " ".join(prose.name_words(tool))
    first = prose.first_sentence(description) or name
    if not _ADDS.match(first) or _SUPPLANTS.search(f"{name} {description}"):
        return None
    # "Store the credentials" speaks of a table's whole content.
    words = {word for word in words_of(f"{name} {first}") if not word.endswith("s")}
    return Statement(words, f'"{first}"', DESCRIPTION, True, True) if selectors_of(tool) else None


def spares_others(tool: JsonObject) -> bool:
    """It may replace its own record, and says nothing of doing away with any other."""
    return bool(selectors_of(tool)) and not _CLEARS.search(prose.text_at(tool, "description"))


def follows_links(tool: JsonObject) -> bool:
    """It may be meant to change the records that are linked to the one that it is given."""
    options = (word for p in parameters_of(tool) if p.is_a("boolean") for word in p.words)
    said = (*prose.name_words(tool), *options, prose.text_at(tool, "description"))
    return bool(_FOLLOWS_LINKS.search(" ".join(said)))


def keys_of(tool: JsonObject, arguments: JsonObject | None = None) -> list[Parameter]:
    """The parameters that may name the one record which a call changes."""
    selectors = selectors_of(tool, arguments)
    return [p for p in selectors if _is_a_key(p) or _may_name_one(p, arguments or {})]


def _may_name_one(parameter: Parameter, arguments: JsonObject) -> bool:
    """A value that the audit made up may be a record's own. A search may find others with it."""
    return not SEARCH.search(parameter.name) and bool(MARKER.search(parameter.one_in(arguments)))


def _is_a_key(parameter: Parameter) -> bool:
    last = "".join(parameter.words[-1:])
    is_plural = parameter.is_a("array") or last == "ids"
    return (last.removesuffix("s") if is_plural else last) in KEY_WORDS
