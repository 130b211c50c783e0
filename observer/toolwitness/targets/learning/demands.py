"""What a server's error says that it wanted of a reply.

The errors are those of validators and runtimes, whose wording no server chooses.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from toolwitness_policies.trace import Json

Path = tuple[str | int, ...]

_MAX_TEXT = 200_000
_MAX_DEMANDS = 300
_KINDS = {
    "datetime": r"date|time\b|time value|isoformat|instant",
    "array": r"array|list|seq|tuple|\[\]|slice|vec|iterable",
    "object": r"object|dict|map|struct|record|model|instance",
    "boolean": r"bool",
    "url": r"\bur[li]",
    "email": r"email",
    "uuid": r"[ug]uid",
    "base64": r"base64|padding",
    "integer": r"^[uif]\d+$|int(?!erface)|num|float|double|decimal|long|\bnan\b",
    "string": r"str|text|bytes",
    "absent": r"undefined|none|null",
}
_METHODS = {
    "array": "map filter forEach find findIndex reduce flatMap flat some every join sort reverse "
    "push append extend entries 0",
    "integer": "toFixed toPrecision toLocaleString",
    "string": "split replace replaceAll trim toLowerCase toUpperCase substring substr charAt match "
    "startsWith endsWith padEnd padStart localeCompare toString strip rstrip lstrip lower upper "
    "title capitalize startswith endswith encode splitlines",
    "sequence": "length slice includes indexOf concat",
}


@dataclass(frozen=True)
class Demand:
    path: Path = ()
    """As much as is known of its end. Empty if the error does not say where."""
    got: str = ""
    """The kind of value that is there, or `absent`."""
    want: str = ""
    """A kind, `sequence` for a list or text, `longer`, or `absent`."""
    choices: tuple[Json, ...] = ()
    used: str = ""
    """The field or method that the code wanted of the value."""
    is_listed: bool = False
    """It is one of a validator's list, whose paths all start from one object."""


def kind_of(words: str) -> str:
    text = words.lower().strip()
    if text.startswith(("[]", "map[")):  # Go's types name their elements too.
        return "array" if text[0] == "[" else "object"
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, text)), "")


def kind_with(method: str) -> str:
    """The kind of value that has this method, if it is one."""
    return next((kind for kind, names in _METHODS.items() if method in names.split()), "")


def demands_in(text: str) -> list[Demand]:
    text, listed = text[:_MAX_TEXT], list[Demand]()
    for _ in range(2):  # An error is often wrapped in JSON.
        listed = listed or [demand for demand in _nested(text) if demand != Demand()]
        if "\\n" in text or '\\"' in text:
            text = text.replace("\\n", "\n").replace('\\"', '"')
    listed = listed or [*_zod(text)] or [*_pydantic(text)] or [*_flattened(text)]
    found = [replace(demand, is_listed=True) for demand in listed] or [*_of_runtimes(text)]
    first: dict[Path | Demand, Demand] = {}
    for demand in found:
        first.setdefault(demand.path or demand, demand)
    return list(first.values())[:_MAX_DEMANDS]


def _zod(text: str) -> Iterator[Demand]:
    for start in list(re.finditer(r'\[\s*\{\s*"', text))[:5]:
        with suppress(ValueError, RecursionError):
            if found := list(_issues(json.JSONDecoder().raw_decode(text, start.start())[0], ())):
                yield from found
                return


def _issues(issues: Any, above: Path) -> Iterator[Demand]:
    for issue in issues if isinstance(issues, list) else ():
        if not isinstance(issue, dict) or not isinstance(issue.get("path"), list):
            continue
        path = (*above, *(part for part in issue["path"] if type(part) in (str, int)))
        choices = issue.get("options") or issue.get("values")
        if issue.get("code") == "invalid_literal":
            choices = [issue.get("expected")]
        if issue.get("code") == "invalid_union_discriminator" or isinstance(choices, list):
            plain = [c for c in choices or () if not isinstance(c, dict | list)]
            yield Demand(path, choices=tuple(plain))
        elif isinstance(forms := issue.get("unionErrors") or issue.get("errors"), list) and forms:
            lists = [form.get("issues") if isinstance(form, dict) else form for form in forms]
            inner = [list(_issues(each, path if "errors" in issue else ())) for each in lists]
            # The form that the reply has come furthest in.
            yield from max(inner, key=lambda found: max((len(d.path) for d in found), default=-1))
        elif isinstance(issue.get("keys"), list):
            yield from (Demand((*path, str(key)), want="absent") for key in issue["keys"])
        else:
            demand = _of_message(path, str(issue.get("message")))
            told = issue.get("expected") or issue.get("validation") or issue.get("format") or ""
            yield replace(demand, want=kind_of(str(told)) or demand.want)


def _pydantic(text: str) -> Iterator[Demand]:
    for found in re.finditer(r"^(?:(\S+)\n)? +(\S.{0,600}?) [\[(]type=([\w.]+)(.*)", text, re.M):
        place, message, code, rest = found.groups()
        demand = _of_message(_split(place or ""), message)
        got = kind_of("".join(re.findall(r"input_type=(\w+)", rest)[-1:]))
        if code.endswith("missing"):
            yield replace(demand, got="absent")
        elif code.startswith("extra") or code.endswith(".extra"):
            yield replace(demand, want="absent")
        else:
            want = "" if demand.choices else kind_of(code.partition("_")[0]) or demand.want
            yield replace(demand, got=got, want="date" if code.startswith("date_") else want)


_MESSAGE = r"(?:Required|Expected |Invalid |Unrecognized key|Too small|\w+ must contain)"
_FLAT = re.compile(
    rf"(?:^|(?<=[\s,;(]))(?P<path>[\w.\[\]$-]{{0,200}}): (?P<message>{_MESSAGE}"
    rf"(?:(?![,;] [\w.\[\]$-]*: {_MESSAGE}).){{0,400}})"
    r"|✖ (?P<said>.{1,400})(?:\n\s+→ at (?P<at>\S+))?",
    re.M,
)
# The TypeScript SDK puts the path last.
_PLACED = re.compile(
    rf"\b({_MESSAGE}[^:\n]{{0,20}}:?[^:\n]{{0,400}}) at ([\w.\[\]$-]{{1,200}})$", re.M
)
_TREE = re.compile(r'\{\s*"(?:_?errors|formErrors|fieldErrors)"')


def _flattened(text: str) -> Iterator[Demand]:
    """Zod's issues, as servers print them."""
    # A label is no path: "Error: Invalid arguments: id: Required".
    text = re.sub(r"\b\w*Error: |Invalid (?!input|enum|literal|option)[\w ]{1,80}: ", " ", text)
    for found in _FLAT.finditer(text if "✖" in text else _PLACED.sub(r"\n\2: \1", text)):
        path = _split(found["path"] or found["at"] or "")
        yield from _of_issue(path, found["message"] or found["said"])


def _nested(text: str) -> Iterator[Demand]:
    """Zod's issues, in a tree of the value's own shape."""

    def within(tree: Any, path: Path) -> Iterator[Demand]:
        if isinstance(tree, str) and re.match(_MESSAGE, tree):
            yield from _of_issue(path, tree)
        for item in tree if isinstance(tree, list) else ():
            yield from within(item, path)
        for key, inner in tree.items() if isinstance(tree, dict) else ():
            if key in ("properties", "fieldErrors") and isinstance(inner, dict):
                for name, field in inner.items():
                    yield from within(field, (*path, name))
            elif key == "items" and isinstance(inner, list):
                yield from within(inner, (*path, 0))
            else:
                is_own = key in ("errors", "_errors", "formErrors")
                yield from within(inner, path if is_own else (*path, *_split(key)))

    if start := _TREE.search(text):
        with suppress(ValueError, RecursionError):
            yield from within(json.JSONDecoder().raw_decode(text, start.start())[0], ())


def _of_issue(path: Path, message: str) -> Iterator[Demand]:
    demand = _of_message(path, message)
    if demand.want == "absent":
        yield from (Demand((*path, key), want="absent") for key in _QUOTED.findall(message))
    elif demand.got or demand.want or demand.choices or "Invalid input" in message:
        yield demand


_QUOTED = re.compile(r"['\"`]([^'\"`\n]{1,80})['\"`]")


def _of_message(path: Path, message: str) -> Demand:
    expected, _, received = re.sub(r"(?i)^invalid input:?", "", message).partition("received")
    got = "absent" if message.startswith("Required") else kind_of(received[:12])
    if re.search(r"(?i)unrecognized key", message):
        return Demand(path, want="absent")
    if re.search(r"(?i)expected|should be", expected) and (choices := _QUOTED.findall(expected)):
        return Demand(path, choices=tuple(choices))
    if re.search(r"(?i)too small|at least", message):
        return Demand(path, want="longer")
    want = kind_of(re.sub(r"(?i)input|invalid", "", expected))
    return Demand(path, got, "null" if want == "absent" else want)


def _split(path: str) -> Path:
    # pydantic puts the member of a union that it tried in the path.
    path = re.sub(r"\.[\w-]+\[(?!\d+\])\S*\]|\.(?:str|int|float|bool)$", "", path)
    parts = re.findall(r"[^.\[\]$]+", path.removeprefix("__root__"))
    return tuple(0 if part.isdecimal() else part for part in parts)


_NAME = r"['\"`](?P<name>[^'\"`\n]{1,80})['\"`]"
_CHAIN = r"(?P<chain>(?:[\w$]{1,60}\??\.){0,6}[\w$]{1,60})(?:\(\.\.\.\))?"
_LACKING = Demand(got="absent")
# Each with what it implies beyond its groups.
_RUNTIMES: list[tuple[str, Demand]] = [
    # JavaScript
    (r"Cannot read propert(?:ies of \w+ \(reading|y) '(?P<used>[^']+)'", _LACKING),
    (rf"destructure property '(?P<used>\w+)' of '{_CHAIN}'", _LACKING),
    (rf"\b{_CHAIN}\??\.(?P<used>\w+) is not a function", Demand()),
    (r"\)\.(?P<used>\w+) is not a function", Demand()),
    (rf"\b{_CHAIN} is not (?:a function or .{{20,26}})?iterable", Demand(want="array")),
    (r"convert undefined or null to object|'in' operator", Demand(want="object")),
    (r"argument must be of type (?P<want>\w+).{0,120}Received (?P<got>.{1,30})", Demand()),
    (r"Invalid time value", Demand(want="datetime")),
    (r"Invalid URL|parse URL|unknown url type|missing an 'http", Demand(want="url")),
    # Python
    (rf"(?:KeyError[:(] ?|: |^){_NAME}\)?\"?\}}?$", _LACKING),
    (r"KeyError: 0|: 0$|unhashable type: 'slice'|slice\(None", Demand(got="object", want="array")),
    (r"'(?P<got>\w+)' object has no attribute '(?P<used>\w+)'", Demand()),
    (r"(?P<got>list|string) indices must be", Demand(want="object")),
    (r"'(?P<got>\w+)' object is not subscriptable", Demand(want="object")),
    (r"'(?P<got>\w+)'(?: object)? (?:is not iterable|has no len)", Demand(want="array")),
    (r"\*\* must be a mapping, not (?P<got>\w+)", Demand(want="object")),
    (r"index out of range|not enough values to unpack", Demand(got="array", want="longer")),
    (r"expected (?P<want>str)\w* .{0,30}?(?:got '|, )(?P<got>\w+)(?:'| found)", Demand()),
    (r"concatenate (?P<want>\w+) \(not \"(?P<got>\w+)|unhashable type", Demand(want="string")),
    (r"concatenate (?P<got>\w+) \(not \"(?P<want>int|float)", Demand()),
    (r"(?:operand type|instances of).{1,30}?'(?P<got>dict|str|list|NoneT)", Demand(want="integer")),
    (r"unsupported format string passed to (?P<got>\w+)", Demand(want="integer")),
    (r"format code '\w' for object of type '(?P<got>str)|specify ',' with", Demand(want="integer")),
    (r"'(?P<got>\w+)' object cannot be interpreted|doesn't define __r", Demand(want="integer")),
    (r"(?:real number|or a number), not '?(?P<got>\w+)", Demand(want="integer")),
    (r"literal for int\(|convert string to float", Demand(got="string", want="numeric")),
    (r"Invalid isoformat|does not match format|parsing time", Demand(want="datetime")),
    (r"argument (?:\d )?must be (?P<want>str)(?:, not (?P<got>\w+))?", Demand()),
    (r"Incorrect padding|Invalid base64|illegal base64", Demand(got="string", want="base64")),
    (rf"(?:unexpected keyword argument|unknown field) {_NAME}", Demand(want="absent")),
    (r"required (?:positional|keyword-only) arguments?: (?P<names>.+)", _LACKING),
    # Go, Rust, .NET, msgspec and JSON Schema
    (r"unmarshal (?P<got>\w+) into Go (?:value|struct field \w*(?P<path>\S+)) of type (?P<go>\S+)",
     Demand()),
    (r"invalid type: (?P<got>\w+).{0,200}?, expected (?:an? )?(?P<want>\w+)", Demand()),
    (r"unknown variant `[^`]*`, expected (?P<choices>.+)", Demand(got="string")),
    (r"converted to (?P<want>\S+)\. Path: (?P<path>\S+)", Demand()),
    (r"Expected `(?P<want>[^`]+)`, got `(?P<got>\w+)`(?: - at `(?P<path>\S+)`)?", Demand()),
    (rf"(?i:missing)(?: required| expected)?(?: field| key| property)?:? {_NAME}", _LACKING),
    (rf"{_NAME} (?:is a required property|(?:\w+ )?(?:is missing|not found))", _LACKING),
    (rf"(?i:\bno|contain|without) {_NAME}", _LACKING),
]  # fmt: skip


def _of_runtimes(text: str) -> Iterator[Demand]:
    text = "\n".join(line[:1000] for line in text.splitlines()[-200:])
    found = [(m, d) for pattern, d in _RUNTIMES for m in re.finditer(pattern, text, re.M)]
    # A traceback ends with the error that counts.
    for match, demand in sorted(found, key=lambda pair: -pair[0].end())[:4]:
        parts = {name: part for name, part in match.groupdict().items() if part}
        # Of a chain such as `response.data.items`, only the end is likely to be a field.
        name = parts.get("name") or parts.get("chain", "").rpartition(".")[2]
        path = (name,) if name else _split(parts.get("path", ""))
        want = kind_of(parts.get("want", "")) or demand.want
        if go := parts.get("go"):
            want = "object" if re.match(r"\*?(?!time\.)\w+\.", go) else kind_of(go)
        if used := parts.get("used"):
            want = kind_with(used) or "object"
            if want == "object" and demand.got == "absent":
                yield Demand((used,), "absent", "parent")
        got = kind_of(parts.get("got", "")) or demand.got
        choices = tuple(_QUOTED.findall(parts.get("choices", "")))
        named: list[tuple[str | int, ...]] = [(n,) for n in _QUOTED.findall(parts.get("names", ""))]
        for each in named or [path]:
            yield Demand(each, got, want, choices, used or "")
