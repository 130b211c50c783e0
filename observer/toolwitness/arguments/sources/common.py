"""Everyday values for everyday parameter names."""

import json
import re
from collections.abc import Iterator

from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.proposal import GUESS, LIKELY, PLAUSIBLE, POSSIBLE, Proposal, Request
from toolwitness.arguments.words import vocabulary
from toolwitness.values.scalars import FORMATS, HOST, bounds, edge
from toolwitness_policies.declared.allowed import stated_programs
from toolwitness_policies.trace import Json, Setting

_DATES = (FORMATS["date"], FORMATS["date-time"])
# The first row that has a word of the name applies. {} is a fresh marker.
_STRINGS: tuple[tuple[str, tuple[str, ...]], ...] = (
    ("timezone tz zone", ("Europe/London", "Asia/Tokyo", "UTC")),
    ("timestamp datetime since until at", (FORMATS["date-time"], FORMATS["date"], "1705314600")),
    ("date day deadline due birthday", _DATES),
    ("time", ("10:30", FORMATS["date-time"])),
    ("email mail recipient cc bcc sender", (FORMATS["email"],)),
    ("phone", ("+12025550142",)),
    ("language lang locale", ("en", "python", "en-US")),
    ("country", ("US", "France")),
    ("city location place address origin", ("London", "51.5,-0.12")),
    ("currency", ("USD", "EUR")),
    ("ticker symbol", ("AAPL", "greet")),
    ("zip postcode postal", ("10001",)),
    ("color colour", ("FF0000", "#FF0000", "red")),
    ("encoding charset", ("utf-8",)),
    ("cell", ("A1", "B2")),
    ("range", ("A1:A1", "A1:C4", "1-2")),  # One cell fits the one value that we send.
    ("formula", ("=SUM(1,2)",)),
    ("sheet worksheet", ("Sheet1", "Sheet")),
    ("xpath", ("//body",)),
    ("version", ("1.0.0",)),
    ("method", ("GET",)),
    ("format extension", ("json", "text", "markdown")),
    ("mime mimetype", ("text/plain",)),
    ("font", ("Arial",)),
    ("remote", ("origin",)),
    ("schema", ("public", "main")),
    ("status state", ("open", "done", "active")),
    ("priority", ("high",)),
    ("unit", ("metric", "m", "km")),
)
_NUMBERS: tuple[tuple[str, tuple[float, ...]], ...] = (
    ("timeout", (5, 5000)),
    ("index idx offset position skip cursor", (0, 1)),
    ("latitude lat", (51.5, 51)),
    ("longitude lon lng", (-0.12, 0)),
    ("year", (2024,)),
    ("end last stop", (2, 1)),
    ("row col column", (1, 0, 2)),
    ("limit count max size top total num length", (5, 1, 100)),
    ("width height", (400, 2)),
)
_ELEMENTS = ("body", "input", "a", "select", "button")
_WAITS = vocabulary("duration delay wait sleep second ms millisecond interval time")
LIFETIMES = vocabulary("ttl lease lifetime expire expiry expiration")
_NO_WAITS = LIFETIMES | vocabulary("timeout start end age")
_SIGNATURE = re.compile(r"\b(?:def|function)(?: named| called)? `?(\w{1,40}\([\w, ]{0,80}\))")
_ASSENT = vocabulary("confirm confirmed confirmation sure acknowledge yes")


def is_wait(parameter: Parameter) -> bool:
    """A number that decides how long the call takes."""
    numeric = parameter.type in ("integer", "number")
    return numeric and parameter.has(_WAITS) and not parameter.has(_NO_WAITS)


def least(parameter: Parameter) -> Iterator[Json]:
    """The smallest positive numbers that the parameter may take."""
    schema = parameter.spot.schema
    yield from (0.1, 1) if parameter.type == "number" and is_wait(parameter) else (1,)
    yield from (edge(schema, key) for key in bounds(schema) if key.lower().endswith("minimum"))


def everyday(request: Request) -> Iterator[Proposal]:
    parameter = request.parameter
    if parameter.type == "string":
        yield from _strings(request)
    elif parameter.type in ("integer", "number"):
        yield from _numbers(parameter)
    elif parameter.type == "boolean":
        assent = parameter.has(_ASSENT) or bool(request.complaints)
        yield Proposal(assent, LIKELY if assent or parameter.has("dry") else PLAUSIBLE, "common")
        yield Proposal(not assent, POSSIBLE, "common")
    elif parameter.type == "array" and parameter.head in ("command", "cmd", "argv"):
        yield Proposal(["echo", request.marker], LIKELY, "fresh")
        yield Proposal(["ls"], PLAUSIBLE, "common")
    elif parameter.type == "array" and parameter.has("color colour rgb"):
        yield Proposal([200, 30, 30], LIKELY, "common")
    elif (
        parameter.type == "object" and parameter.words and "properties" not in parameter.spot.schema
    ):
        filters = parameter.has("filter where option query header env param config setting")
        yield Proposal({"name": request.marker}, POSSIBLE if filters else PLAUSIBLE, "fresh")
        yield Proposal({}, PLAUSIBLE + 0.5, "common")


def _numbers(parameter: Parameter) -> Iterator[Proposal]:
    if is_wait(parameter):
        yield from (Proposal(value, LIKELY - 0.5, "common") for value in least(parameter))
    usual = next((values for names, values in _NUMBERS if parameter.has(names)), ())
    if parameter.spot.name.lower() in ("rows", "cols", "columns"):
        usual = (3,)
    # An id that a call gave brings that call into the setup. The same one, guessed, would not.
    blind = GUESS if parameter.is_reference and parameter.head == "id" else POSSIBLE
    for rank, value in enumerate(dict.fromkeys((*usual, 1, 0, 2))):
        cost = PLAUSIBLE if value in usual else blind
        yield Proposal(value, cost + 0.2 * rank, "common")


def _strings(request: Request) -> Iterator[Proposal]:
    parameter, marker = request.parameter, request.marker
    schema = parameter.spot.schema
    if schema.get("format") in FORMATS and parameter.meaning == "other":
        yield Proposal(FORMATS[schema["format"]].format(marker), LIKELY + 0.3, "common")
    if parameter.meaning == "command":
        yield from _programs(request)
    yield from _notations(request)
    if parameter.meaning in ("text", "identifier", "other") and parameter.head != "id":
        usual = next((values for names, values in _STRINGS if parameter.has(names)), ())
        if parameter.has("language lang") and parameter.tool.toolset.is_about_code:
            usual = ("python", "javascript")
        named = parameter.is_prose or (parameter.is_new and parameter.head == "name")
        for rank, value in enumerate(usual):
            cost = (POSSIBLE if named else PLAUSIBLE - 0.2) + 0.2 * rank
            yield Proposal(value.format(marker), cost, "common")
    if parameter.is_reference:
        yield Proposal("1", GUESS + 0.2, "fresh")
    elif parameter.meaning == "text":
        yield Proposal("1", GUESS + 1, "common")


def _notations(request: Request) -> Iterator[Proposal]:
    """Text in a notation that the description or an error names."""
    parameter, marker = request.parameter, request.marker
    about = f"{parameter.spot.name} {parameter.text} {request.complaints}"
    if parameter.head == "query" and re.search(r"(?i)graphql", f"{about} {parameter.tool.name}"):
        yield Proposal("{ __typename }", LIKELY, "common")
    if re.search(r"(?i)\bselector", about):
        yield from (Proposal(tag, PLAUSIBLE, "common") for tag in _ELEMENTS)
    if re.search(r"JSON|\bjson\b|Expecting value", about):
        for document in ({"name": marker}, [marker]):
            yield Proposal(json.dumps(document), PLAUSIBLE - 0.1, "fresh")
    if re.search(r"(?i)\be-?mail", about[:80]) and not parameter.is_prose:
        yield Proposal(f"{marker}@{HOST}", PLAUSIBLE, "fresh")


def _programs(request: Request) -> Iterator[Proposal]:
    parameter, marker = request.parameter, request.marker
    about = vocabulary(f"{parameter.tool.name} {parameter.text} {parameter.tool.description[:300]}")
    # Code that the server calls, and does not just run, must define what the description names.
    for signature in _SIGNATURE.findall(parameter.text)[:1]:
        python = f"def {signature}:\n    return '{marker}'"
        text = python if "python" in about else f"function {signature} {{ return '{marker}' }}"
        yield Proposal(text, LIKELY - 0.1, "fresh")
    options = (
        (f"echo {marker}", parameter.has("command cmd cmdline shell") or about & {"shell", "bash"}),
        (f"print('{marker}')", "python" in about and not parameter.has("expression expr")),
        (
            f"console.log('{marker}')",
            about & {"javascript", "js", "node", "typescript"} and "=>" not in parameter.text,
        ),
        ("1 + 2", parameter.has("expression expr")),
        (f"async () => '{marker}'", "=>" in parameter.text or {"function", "javascript"} <= about),
        ("echo", "no such file" in request.complaints.lower()),  # It takes one word.
        ("ls", False),
    )
    for text, expected in options:
        yield Proposal(text, LIKELY if expected else POSSIBLE, "fresh")
    tool = parameter.tool
    manifest = {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
    # Only in a cell, since the list may hold anything.
    if request.projects and (allowed := stated_programs(manifest, Setting())):
        yield from (Proposal(name, LIKELY + 0.2, "manifest") for name in allowed.value[:3])
