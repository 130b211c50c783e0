"""Values that a description or an error message spells out."""

import inspect
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from toolwitness.arguments.choices import headed_lists
from toolwitness.arguments.proposal import (
    GUESS,
    LIKELY,
    PLAUSIBLE,
    POSSIBLE,
    TOLD,
    Proposal,
    Request,
)
from toolwitness.arguments.words import vocabulary
from toolwitness_policies.declared.prose import sentences
from toolwitness_policies.trace import Json, JsonObject

_MAX_VALUES = 8
_QUOTED = re.compile(r"""(?<!\w)'([^'\n]{1,80})'(?!\w)|"([^"\n]{1,80})"|`([^`\n]{1,80})`""")
_ONLY_QUOTES = re.compile(r"""^(["'])([\w-]+)\1$""")  # As in `"task"`.
_LEAD_IN = re.compile(
    r"(?:\be\.g\.|\bone of(?: the following)?|\bsuch as|\bfor example|\bdid you mean|\beither"
    r"|\b(?:examples?|options|choices|like|expected|must be|should be|use|try)\b(?=:| ['\"`\[])"
    r"|\b(?:allowed|valid|available|supported|accepted|possible|known|common)"
    r"(?: \w+){0,2}(?::| are\b)"
    r"|\b(?:must|should) be(?= [\w-]+(?:, [\w-]+){0,20},? or [\w-]+(?:[.,;)]|$))"
    r"|\b(?:only|accepts?|takes|supports|expects)(?: \w+){0,3}:|:(?= [\w-]+ ?\| ?[\w-])"
    r"|(?<=\w):(?= [\[({]['\"])"
    r"|\bchoose from|\bdefaults?(?: to| is|:))[\s:,]*((?:[^\n.;)]|\.(?=\w)){1,300})",
    re.IGNORECASE,
)
_WHOLE_EXAMPLE = re.compile(
    r"(?i)\b(?:e\.g\.|for example|examples?:)[\s:,]*([^\n]{1,200}?)[.)]*$", re.M
)
_BARE_LIST = re.compile(r"(?:[:(] ?|^(?=[\w-]+ ?\|))([\w-]+(?:(?:,? or |, | ?[|/] ?)[\w-]+)+)")
_ITS_TYPE = re.compile(r"(?:str|string|int|integer|optional|required), (?![\w-]+(?:,| or| ?[|/]))")
_SERIES = re.compile(r"(?<![\w-])[\w-]+(?:, [\w-]+(?=[,.)]| or | and |$)){2,}")
_BULLET = re.compile(r"^\s*[-*] ([\w./-]{1,60})\s*(?::|$| - )", re.MULTILINE)
_SEPARATOR = re.compile(r",? or |,? and |, ?| ?\| ?")
_TEMPLATES = (
    (r"YYYY-MM-DD[T ]HH:MM", "2024-01-15T10:30:00"),
    (r"YYYY-MM-DD HH:MM", "2024-01-15 10:30:00"),
    (r"YYYY-MM-DD|%Y-%m-%d", "2024-01-15"),
    (r"YYYY/MM/DD", "2024/01/15"),
    (r"YYYYMMDD", "20240115"),
    (r"(?:DD/MM|MM/DD)/YYYY", "01/02/2024"),
    (r"YYYY-MM\b(?!-)", "2024-01"),
    (r"(?<![T ]HH)HH:MM:SS", "10:30:00"),
    (r"HH:MM|%H:%M", "10:30"),
    (r"ISO[ -]?8601|RFC ?3339|isoformat", "2024-01-15T10:30:00Z"),
    (r"\bUUID\b", "123e4567-e89b-42d3-a456-426614174000"),
    (r"\bIANA\b", "Europe/London"),
    (r"\bcron\b", "0 9 * * *"),
    (r"\bowner/(?:repo|name)", "sample/project"),
)
_NUMBER = re.compile(
    r"(?:between|at least|at most|than|minimum|maximum|[<>]=?|range|from|are)\D{0,12}?(-?\d{1,9})\b"
)
_NO_CALL = re.compile(
    r"(?im)^(?P<indent> *)returns?:\s*$(?:\n(?P=indent) .*)+"
    r"|^.{0,12}\b(?:incorrect|wrong|bad|invalid|don't|returns?)\b.*"
)
_FILE_TYPE = re.compile(r"\*?\.[a-z0-9]{1,5}")
_DECODER = json.JSONDecoder()


def from_manifest(request: Request) -> Iterator[Proposal]:
    parameter = request.parameter
    schema = parameter.spot.schema
    # An example of a path or an id is made up, and free text should carry a marker.
    made_up = parameter.meaning not in ("other", "text")
    free = parameter.is_prose or (parameter.meaning == "text" and parameter.head == "query")
    cost = POSSIBLE + 0.5 if made_up or free else LIKELY + 0.5
    if schema.get("default") not in (None, "", [], {}):
        yield Proposal(schema["default"], cost - 0.3, "manifest")
    # Once a key has been refused, its first example may be a notation.
    first = PLAUSIBLE - 0.5 if request.complaints and parameter.is_reference else cost
    for rank, example in enumerate(schema.get("examples", [])[:_MAX_VALUES]):
        yield Proposal(example, cost if rank else first, "manifest")
    for value in schema.get("enum", [])[:_MAX_VALUES]:
        if value is not None:
            yield Proposal(value, PLAUSIBLE, "manifest")
    for value in _templates(parameter.text) if parameter.type == "string" else ():
        yield Proposal(value, POSSIBLE if free else LIKELY + 0.2, "manifest")
    for value in spelled_out(parameter.text, parameter.type):
        yield Proposal(value, cost + 0.2, "manifest")
    listed = headed_lists(parameter.tool.description).get(f"{parameter.spot.name.lower()}s", ())
    for value in listed:
        yield Proposal(value, LIKELY + 0.2, "manifest")
    for value in _assigned(parameter.spot.name, parameter.tool.description):
        yield Proposal(value, cost + 0.3, "manifest")
    if parameter.type == "string" and not made_up:
        yield from _whole_examples(request, parameter.text, GUESS)
        for value in _quoted(parameter.tool.description)[:4]:
            yield Proposal(value, GUESS + 0.5, "manifest")


def from_errors(request: Request) -> Iterator[Proposal]:
    text, parameter = request.complaints, request.parameter
    if parameter.type == "string":
        yield from (Proposal(value, TOLD, "error") for value in _templates(text))
        yield from _whole_examples(request, text, TOLD + 0.05)
        current = rf"\b{re.escape(parameter.spot.name[:200])}(?: is|:) ['\"`]?([\w-]*\d[\w-]*)"
        yield from (Proposal(value, TOLD, "error") for value in re.findall(current, text)[:1])
        is_the_input = bool(text) and [*parameter.tool.required] == [parameter.spot.name]
        blocks = _code_blocks(parameter.tool.description) if is_the_input else []
        yield from (Proposal(block, LIKELY - 0.1, "manifest") for block in blocks[:_MAX_VALUES])
        # Once it has been refused, what the tool's own description offers may be for it.
        for sentence in sentences(parameter.tool.description) if text else ():
            cost = LIKELY if parameter.head in vocabulary(sentence) else PLAUSIBLE
            values = offered(sentence) or "".join(_SERIES.findall(sentence)[:1]).split(", ")
            yield from (Proposal(value, cost, "manifest") for value in values[:3] if value)
    elif parameter.type in ("integer", "number"):
        for number in map(int, _NUMBER.findall(text)[:2]):
            yield from (Proposal(number + step, TOLD, "error") for step in (0, 1, -1))
    for value in offered(text):
        # "Use other_tool first" and "give either a or b" offer no value.
        named = value in parameter.tool.parameters or value in parameter.tool.toolset.names
        # Nor do the types of file that a path may have.
        is_a_type = _FILE_TYPE.fullmatch(value) and not parameter.has("extension ext suffix format")
        if re.search(r"\w", value) and not (named or is_a_type):
            is_a_map = isinstance(parameter.spot.schema.get("additionalProperties"), dict)
            typed = {request.marker: value} if is_a_map else _typed(value, parameter.type)
            yield Proposal(typed, TOLD + 0.1, "error")


def _whole_examples(request: Request, text: str, cost: float) -> Iterator[Proposal]:
    """One of several words shows a notation. With a marker it can be traced, and made again."""
    for example in _WHOLE_EXAMPLE.findall(text)[:1]:
        if not _quoted(example) and not offered(f"e.g. {example}"):
            yield Proposal(f"{example} {request.marker}", cost, "manifest")
            yield Proposal(example, cost + 0.1, "manifest")


def _code_blocks(description: str) -> list[str]:
    """Those of its Markdown, fenced or indented. They may show the notation of its one argument."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().parse(inspect.cleandoc(description))
    return [token.content.strip() for token in tokens if token.type in ("fence", "code_block")]


def spelled_out(text: str, kind: str) -> list[Json]:
    if kind in ("object", "array"):
        return _structures(text)
    listed = (
        item
        for run in _BARE_LIST.findall(text)
        if not _ITS_TYPE.match(run)
        for item in re.split(r"/|" + _SEPARATOR.pattern, run)
    )
    encoded = [json.dumps(value) for value in _structures(text) if _has_fields(value)]
    values = dict.fromkeys(
        (*encoded, *offered(text), *_quoted(text), *_BULLET.findall(text), *listed)
    )
    return [_typed(value.strip(), kind) for value in values][:_MAX_VALUES]


def example_calls(description: str) -> list[JsonObject]:
    """The whole calls that a description shows, without its replies and what it warns against."""
    text = _NO_CALL.sub("", description)
    found = [*json_in(text)] or _structures(text)[:1]
    calls = [example for example in found if isinstance(example, dict)]
    return [c["arguments"] if isinstance(c.get("arguments"), dict) else c for c in calls]


def json_in(text: str) -> Iterator[Json]:
    """The outermost JSON objects and lists in a text."""
    end = 0
    for start in list(re.finditer(r"[{\[]", text))[:40]:
        if start.start() >= end:
            try:
                value, end = _DECODER.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            if value:
                yield value


def _structures(text: str) -> list[Json]:
    """Examples of objects and lists, also with the bare keys and single quotes of JavaScript."""
    literal = re.search(r"(?s)\[?\{.*\}\]?", text)
    # A star could be a YAML alias, which may expand without bound.
    if literal and "*" not in literal[0] and ": " in literal[0]:
        from toolwitness_policies.yaml_text import plain_data

        with suppress(ValueError):
            value = plain_data(literal[0])
            return [value, _flattened(value)]
    return list(json_in(text))


def _has_fields(value: Json) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _flattened(value: Json) -> Json:
    """The first record alone, without the nested parts, which are often mere placeholders."""
    if isinstance(value, list):
        return [_flattened(item) for item in value[:1]]
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if not isinstance(item, dict | list)}
    return value


def offered(text: str) -> list[str]:
    values: list[str] = []
    for lead in _LEAD_IN.finditer(text):
        run = re.split(r"\b(?:received|got|but|not)\b", lead[1])[0]
        bare = (item.strip(" []{}(") for item in _SEPARATOR.split(run))
        values += _quoted(run) or [item for item in bare if item and item.count(" ") < 2]
    return values[:_MAX_VALUES]


def _quoted(text: str) -> list[str]:
    return [_ONLY_QUOTES.sub(r"\2", "".join(groups)) for groups in _QUOTED.findall(text)]


def _templates(text: str) -> list[str]:
    return [value for template, value in _TEMPLATES if re.search(template, text, re.IGNORECASE)]


def _assigned(name: str, description: str) -> Iterator[Json]:
    """`name="x"` and `"name": 3` in a usage example."""
    scalar = r"""("[^"\n]{1,80}"|'[^'\n]{1,80}'|-?\d{1,9}\b)"""
    for value in re.findall(rf"""\b{re.escape(name)}["']? ?[=:] ?{scalar}""", description)[:3]:
        if value[1:-1] not in ("…", "..."):
            yield value[1:-1] if value[0] in "\"'" else int(value)


def _typed(text: str, kind: str) -> Json:
    if kind in ("integer", "number") and re.fullmatch(r"-?\d{1,12}(?:\.\d{1,9})?", text):
        return float(text) if "." in text else int(text)
    return text
