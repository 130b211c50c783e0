"""Reads an error message for what to change in the next attempt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from toolwitness.arguments.chooser import Leanings, Pick
from toolwitness.arguments.meanings import KEYS, Parameter
from toolwitness.arguments.profile import Role
from toolwitness.arguments.sources.prose import json_in, offered, spelled_out
from toolwitness.arguments.words import vocabulary, words
from toolwitness.values.reader import type_of
from toolwitness_policies.pointer import Path
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.markers import PATTERN

_MAX_SKIPS = 8
_VAGUE = KEYS | vocabulary("type value data input error is to of the")
_MISSING = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"'(?P<name>\w+)' is a required property",
        r"(?m)^(?P<name>\w+)\n\s+(?:Field required|Missing required)",
        r"missing (?:\d+ )?(?:required )?(?:positional )?(?:argument|parameter|field|property)s?"
        r":? ['\"`]?(?P<name>\w+)",
        r"(?:^|: )['\"`]?(?:\w+\.)?(?P<name>\w+)['\"`]? "
        r"(?:argument |parameter |field )?is required",
        r"(?:KeyError|Error[^:\n]{0,40}): '(?P<name>\w+)'$",
        r'"expected":\s*"(?P<type>\w+)",[^{}]{0,120}?"path":\s*\[\s*"(?P<name>\w+)"\s*\]',
        r"expected (?P<type>\w+), received undefined\W+at (?P<name>\w+)",
        r"\bis missing (?:the |an? )?['\"`]?(?P<name>\w+_\w+|\w+(?=['\"`]))",
        r"Required at (?P<name>\w+)",
        r"\b\w+\.(?P<name>\w+) must be\b",
        r"\bmust (?:have|contain|include) an? ['\"`](?P<name>\w+)['\"`].{0,30} (?:field|key|prop)",
    )
)
_MISSING_SEVERAL = re.compile(
    r"(?i)missing (?:required )?(?:(?:field|key|propertie|parameter)\(?s\)?(?:: | (?=[\[{'\"`]))"
    r"|(?P<bare>(?=['\"`])))(?P<names>(?:\W{0,2}\w+\W{0,2}(?:, | and | or )){0,8}\W{0,2}\w+)"
)
_FIELD = re.compile(r"(?m)^ *[-*] `?(\w+)`?(?: \(([^)\n]*)\))?: (.*)")
_COUNTS = re.compile(r"(?:\b|_)(?:int|integer|number|index|count|line) ")
_LIST = re.compile(r'"(\w{1,40})":\s*\[\s*("[^][]{1,300}")\s*\]')
_EXCEPTION = re.compile(r"(?m)^ *[\w.]{0,80}(?:Error|Exception): (\S.{0,500})")
_BRIEF = 100
_OTHER_THAN = re.compile(r"(?i)\bone (?:\w+ ){1,2}(?:other than|besides|except) .*")
_SAYS_NEEDED = re.compile(r"(?i)(?<!not )\b(?:required|mandatory)\b")
_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_OTHER_TYPES = {"list": "array", "dict": "object", "int": "integer", "bool": "boolean"}
_MUST_BE = re.compile(r"(\w+)\W? (?:must|should) be an? (?:non-empty )?(\w+)")


@dataclass(frozen=True)
class Draft:
    """Arguments, and how they came about."""

    arguments: JsonObject
    leanings: Leanings
    picks: Sequence[Pick] = ()
    omitted: Sequence[Parameter] = ()
    forks: Sequence[tuple[Path, int]] = ()
    minted: frozenset[str] = frozenset()


def unmasked(error: str, logged: str) -> str:
    """Some SDKs tell the client only that a tool failed, and log the cause."""
    cause = _EXCEPTION.search(logged)
    is_masked = cause and len(error) < _BRIEF and cause[1].strip() not in error
    return f"{error}: {cause[1].strip()}" if cause and is_masked else error


def unquoted(error: str, draft: Draft) -> str:
    """The error without the call's own values, so that two errors of a kind compare equal."""
    for value in sorted(strings_in(draft.arguments), key=len, reverse=True):
        if value:
            quote = """['"`]""" + "?" * (len(value) > 1)  # A bare letter may be the error's own.
            error = re.sub(rf"{quote}(?<!\w){re.escape(value[:500])}(?!\w){quote}", "…", error)
    return error


def kind_of(error: str, draft: Draft) -> str:
    return re.sub(r"\d+", "0", PATTERN.sub("", unquoted(error, draft)))[:300]


def missing_fields(error: str, *, of_an_object: bool = False) -> dict[str, JsonObject]:
    """Properties that the error asks for, each with a schema. A text may be "missing 'FROM'"."""
    found: dict[str, JsonObject] = {}
    for several in _MISSING_SEVERAL.finditer(error):
        names = re.findall(r"\w+", several["names"]) * (of_an_object or several["bare"] is None)
        found |= {name: {} for name in names if name not in ("and", "or")}
    for match in (match for pattern in _MISSING for match in pattern.finditer(error)):
        kind = match.groupdict().get("type")
        found.setdefault(match["name"], {"type": kind} if kind in _TYPES else {})
    return found


def stated_types(error: str, draft: Draft) -> dict[str, JsonObject]:
    """For the properties that the schema leaves without one."""
    said = {name.lower(): _OTHER_TYPES.get(kind, kind) for name, kind in _MUST_BE.findall(error)}
    untyped = (p.parameter.spot.name for p in draft.picks if p.parameter.spot.schema.get("untyped"))
    kinds = ((name, said.get(name.lower())) for name in untyped)
    return {name: {"type": kind} for name, kind in kinds if kind in _TYPES[1:]}


def blamed(error: str, draft: Draft) -> list[Pick]:
    """The values that the error is about, by the strongest sign that any of them shows."""
    rest = unquoted(error, draft)
    # The words in a value that it offers say nothing of which parameter is meant.
    compounds = {word for value in offered(rest) if words(value)[1:] for word in words(value)}
    said, quoted = vocabulary(rest) - compounds, echoed(error, draft)
    signs = (
        [p for p in draft.picks if p in quoted or _named(p.parameter, rest, strictly=True)],
        [p for p in draft.picks if said & (set(p.parameter.words) - _VAGUE)],
        [p for p in draft.picks if _named(p.parameter, rest, strictly=False)],
    )
    # A value that a call gave is known to exist, so the others are doubted first.
    found = next((picks for picks in signs if picks), [])
    return sorted(found, key=lambda p: (p.proposal.origin == "call", -p.proposal.cost))


def in_state(draft: Draft, errors: str) -> Draft:
    """The call with its record of the state or kind that another tool's refusals speak of most."""
    for parameter in (*(pick.parameter for pick in draft.picks), *draft.omitted):
        name, schema = parameter.spot.name, parameter.spot.schema
        if parameter.spot.path == (name,) and not (parameter.is_prose or parameter.is_reference):
            usual = draft.arguments.get(name, schema.get("default"))
            states = strings_in(schema.get("enum") or spelled_out(parameter.text, "string"))
            named = [state for state in states if state != usual and _quotes(errors, state)]
            if named:
                arguments = draft.arguments | {name: max(named, key=errors.count)}
                return replace(draft, arguments=arguments)
    return draft


def asked_for(error: str, draft: Draft) -> list[Parameter]:
    """The omitted parameters that the error names."""
    rest = unquoted(error, draft)
    said = vocabulary(rest)
    named = [p for p in draft.omitted if _named(p, rest, strictly=False)]
    if others := _OTHER_THAN.search(rest):
        return [p for p in draft.omitted if not _named(p, others[0], strictly=False)]
    # `edits[0].content` is not the `content` beside `edits`.
    placed = [p for p in named if p.spot.path[1:] and _spelt(p.spot.path) in _spelt([error])]
    exact = [p for p in named if p in placed or all(p.words != q.words for q in placed)]
    return exact or [
        p for p in draft.omitted if set(p.words) - _VAGUE and set(p.words) - _VAGUE <= said
    ]


def _spelt(parts: Sequence[object]) -> str:
    """Without the punctuation in which validators write a path."""
    return re.sub(r"\W+", " ", " ".join(map(str, parts)))


def message_in(text: str) -> str:
    """The words of an error, without the JSON around them."""
    issues = [issue for found in json_in(text) if isinstance(found, list) for issue in found]
    if issues and all(isinstance(i, dict) and {"path", "message"} <= i.keys() for i in issues):
        return "\n".join(map(_issue_line, issues))
    documents = list(json_in(text)) if text.lstrip().startswith("{") else []
    sentences = [s for s in strings_in(documents) if " " in s]
    # A list beside them, such as `valid_states`, holds the choices.
    lists = [f"{' '.join(words(k))}: {' '.join(items.split())}" for k, items in _LIST.findall(text)]
    return "\n".join(sentences + lists) if sentences else text


def _issue_line(issue: JsonObject) -> str:
    """One of the entries that validators such as Zod list."""
    choices = ", ".join(map(repr, strings_in([issue.get("options"), issue.get("values")])))
    name = [*strings_in(issue["path"])][-1:]
    return f"{''.join(name)}: {issue['message']}" + f". One of {choices}" * bool(choices)


def shares(error: str, parameters: Sequence[Parameter]) -> dict[Path, str]:
    """Each parameter's part of an error that is about several. The first has what names none."""
    parts: dict[Path, str] = {}
    owners = parameters[:1]
    for part in re.split(r"(?<=\n)|(?<=; )|(?<=, )(?=[A-Z][a-z]+ |\w+: )", error):
        owners = [p for p in parameters if _named(p, part, strictly=False)] or owners
        for owner in owners:
            parts[owner.spot.path] = parts.get(owner.spot.path, "") + part
    return parts if len(parts) > 1 else {first.spot.path: error for first in parameters[:1]}


def listed_fields(name: str, description: str) -> dict[str, JsonObject]:
    """The properties that a docstring indents under a parameter, each with a schema."""
    under = re.search(
        rf"(?m)^( *){re.escape(name[:200])}\b.*:.*\n((?:\1 +.*\n?){{1,20}})", description
    )
    return {
        field: {"type": "integer"} if _COUNTS.search(f"{field} {kind} ") else {}
        for field, kind, text in _FIELD.findall(under[2] if under else "")
        if not f"{kind}{text}".lstrip("(").lower().startswith("optional")
    }


def example_fields(examples: Sequence[JsonObject]) -> dict[str, JsonObject]:
    """The properties that all these calls have, each with a schema."""
    return {
        name: {"type": type_of(value), "examples": [example[name] for example in examples]}
        for name, value in (examples[0].items() if examples else ())
        if all(name in example for example in examples)
    }


def echoed(error: str, draft: Draft) -> list[Pick]:
    """Not a value that the server offered, where it goes on to ask for what that one needs."""
    picks = (pick for pick in draft.picks if isinstance(pick.proposal.value, str))
    quoted = [p for p in picks if len(p.proposal.value) > 1 and _quotes(error, p.proposal.value)]
    offers = [
        p for p in quoted if p.proposal.origin == "error" or "enum" in p.parameter.spot.schema
    ]
    return [p for p in quoted if p not in offers] if offers and asked_for(error, draft) else quoted


def moves(error: str, draft: Draft) -> Iterator[tuple[float, Leanings]]:
    """Changes to try, each with a cost. The cheapest are those that the error points at."""
    now = draft.leanings
    accused = blamed(error, draft)
    sought = [pick for pick in draft.picks if pick.parameter.is_a_query and not error]
    suspects = accused or [pick for pick in draft.picks if pick.is_guess] or sought
    asked = asked_for(error, draft)
    yield 0.0, now
    # Of several that were added on a guess, the one that the error is about can be left out.
    for rank, pick in enumerate(accused[:4] if len(now.included) > 1 else ()):
        if needless := {path for path in now.included if pick.path[: len(path)] == path}:
            yield 0.25 + 0.3 * rank, replace(now, included=now.included - needless)
    if asked:
        yield (
            0.7 if re.search(r"(?i)\b(?:either|one of|or)\b", error) else 0.1,
            including(now, asked),
        )
    # "Either (a + b) or (c + d)" names groups that go together.
    for option in re.split(r"\bor\b", error)[:4]:
        if group := [p for p in asked if _named(p, option, strictly=False)]:
            yield 0.2, including(now, group)
    # A link needs both of its ends at once, and a broken constraint does not say which they are.
    made_up = [p.path for p in draft.picks if p.proposal.origin == "fresh" and p.parameter.may_link]
    for rank, ends in enumerate(pairwise(made_up[:3] if error and not now.linked else ())):
        yield 0.25 + 0.6 * bool(accused) + rank, replace(now, linked=frozenset(ends))
    for rank, pick in enumerate(suspects[:4]):
        yield from _other_values(now, pick, 0.3 + 0.3 * rank, 0.5)
    yield from _other_position(draft) if error else ()
    if len(suspects) > 1:
        yield (
            0.9,
            replace(
                now, skips={**now.skips, **{p.path: now.skips.get(p.path, 0) + 1 for p in suspects}}
            ),
        )
    doubtful = sorted(draft.picks, key=lambda pick: -pick.proposal.cost)
    for rank, pick in enumerate(pick for pick in doubtful[:8] if pick not in suspects):
        yield from _other_values(now, pick, 1.7 + 0.3 * rank + 3 * pick.proposal.is_settled, 1.0)
    yield from _additions(draft, asked, was_refused=bool(error))
    for path, count in draft.forks:
        for branch in range(1, min(count, 6)):
            yield 1.0 + 0.4 * branch, replace(now, branches={**now.branches, path: branch})


def _other_position(draft: Draft) -> Iterator[tuple[float, Leanings]]:
    """An example's line is seldom one that our files have, and the refusal blames the file."""
    shown = (pick for pick in draft.picks if pick.proposal.origin == "manifest")
    for pick in [pick for pick in shown if type(pick.proposal.value) is int][:1]:
        yield from islice(_other_values(draft.leanings, pick, 0.05, 0), 1)


def _additions(
    draft: Draft, asked: list[Parameter], *, was_refused: bool
) -> Iterator[tuple[float, Leanings]]:
    now = draft.leanings
    for rank, parameter in enumerate([p for p in draft.omitted if _SAYS_NEEDED.search(p.text)][:2]):
        yield 1.1 + 0.3 * rank, including(now, [parameter])
    open_ended = [p for p in draft.omitted if p.spot.schema.get("default") is None]
    open_ended = [p for p in open_ended if p.type != "boolean"]
    if open_ended:  # Where nothing was found, one option that finds it makes the plainer call.
        is_a_search = not was_refused and open_ended[0].tool.role is Role.READS
        yield 2.5 if is_a_search else 1.5, including(now, open_ended)
    ordered = sorted(draft.omitted, key=lambda p: (p not in asked, p.meaning == "other"))
    for rank, parameter in enumerate(ordered[:12]):
        yield (0.4 if parameter in asked else 1.8) + 0.3 * rank, including(now, [parameter])


def _other_values(
    now: Leanings, pick: Pick, first: float, step: float
) -> Iterator[tuple[float, Leanings]]:
    others = [skip for skip in range(_MAX_SKIPS) if skip != now.skips.get(pick.path, 0)]
    for rank, skip in enumerate(others):
        yield first + step * rank, replace(now, skips={**now.skips, pick.path: skip})


def other_words(draft: Draft) -> list[Leanings]:
    """The next choice for each text that is neither ours nor a record's."""
    origins = ("manifest", "error", "common")
    picks = (
        p for p in draft.picks if p.proposal.origin in origins and p.parameter.type == "string"
    )
    return [next(_other_values(draft.leanings, pick, 0, 0))[1] for pick in picks]


def doubled_end(draft: Draft) -> Pick | None:
    """A reference to a record that an earlier argument names too."""
    ends = [p for p in draft.picks if p.parameter.is_reference and p.proposal.source is not None]
    records = [(str(end.proposal.value), end.proposal.source) for end in ends]
    return next((end for at, end in enumerate(ends) if records[at] in records[:at]), None)


def other_ends(draft: Draft, end: Pick) -> list[Leanings]:
    """The same choices, which may now give another record, and then the others for that place."""
    return [draft.leanings, *(each for _, each in _other_values(draft.leanings, end, 0, 0))]


def including(now: Leanings, parameters: Sequence[Parameter]) -> Leanings:
    return replace(now, included=now.included.union(p.spot.path for p in parameters))


def _quotes(error: str, value: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(value[:500])}(?!\w)", error))


def _named(parameter: Parameter, error: str, *, strictly: bool) -> bool:
    """`strictly` leaves out a name that could be an ordinary word of the message."""
    name = re.escape(parameter.spot.name[:200])
    if len(name) < 3 and not strictly and _is_listed(name, parameter.tool.parameters, error):
        return True
    if len(name) < 3 or (strictly and len(parameter.words) < 2):
        return bool(re.search(rf"""['"`]{name}['"`]|\bat {name}\b|(?m:^){name}\b""", error))
    return bool(re.search(rf"\b{name}\b", error, re.IGNORECASE))


def _is_listed(name: str, parameters: list[str], error: str) -> bool:
    """Beside another parameter, as in "needs db and table", even a short word is a name."""
    other = "|".join(re.escape(each[:200]) for each in parameters[:40] if len(each) > 2)
    joint = r"(?:,? and |, ?| ?[+/&] ?)"
    pattern = rf"\b(?:{name}{joint}(?:{other})|(?:{other}){joint}{name})\b"
    return bool(other and re.search(pattern, error))
