"""pydantic's errors, put in the terms of the file."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from toolwitness_policies.errors import PolicyError
from toolwitness_policies.json_text import Place
from toolwitness_policies.policy.document import Document
from toolwitness_policies.policy.model import Section
from toolwitness_policies.policy.values import RuleId
from toolwitness_policies.typography import fault_in_name

_MAX_SHOWN = 5
_EXPECTED = {
    "bool": "true or false",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "int": "a whole number",
    "string": "text",
    "tuple": "a list",
}


def explain(
    path: Path, document: Document, error: ValidationError, model: type[Section], manual: str
) -> PolicyError:
    problems = []
    for details in error.errors():
        place = details["loc"]
        if place[-1:] == ("[key]",) and details["type"] != "extra_forbidden":
            place = place[:-1]
        problems.append((document.line_of(place), *_describe(place, details, model)))
    problems.sort(key=lambda problem: (not problem[1].startswith("version"), problem[0]))
    causes = [f"{path}:{line}: {cause}" for line, cause, _ in problems[:_MAX_SHOWN]]
    if len(problems) > _MAX_SHOWN:
        causes.append(f"There are {len(problems) - _MAX_SHOWN} more.")
    return PolicyError("\n".join(causes), problems[0][2] or f"{manual} describes every key.")


def _describe(place: Place, details: ErrorDetails, model: type[Section]) -> tuple[str, str]:
    kind, context, where = details["type"], details.get("ctx", {}), _spell(place)
    if kind == "extra_forbidden":
        return _unknown("key", place, _section_at(place[:-1], model).known_keys())
    if kind == "literal_error" and details["loc"][-1] == "[key]":
        return _unknown("rule", place, list(get_args(RuleId)))
    if kind == "missing":
        return f"{_spell(place[:-1])} needs the key {place[-1]!r}.", ""
    if kind == "value_error":
        cause, _, remedy = str(context["error"]).partition(". ")
        return f"{where}: {cause}.", remedy and f"{remedy}."
    expected = context.get("expected") or _EXPECTED.get(kind.partition("_")[0])
    if expected is None:
        return f"{where} {details['msg'].removeprefix('Input ')}.", ""
    return f"{where} must be {expected}, not {_show(details['input'])}.", ""


def _unknown(noun: str, place: Place, known: list[str]) -> tuple[str, str]:
    name = str(place[-1])
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)[0]
    within = f" in {_spell(place[:-1])}" if place[:-1] else ""
    remedy = f"The {noun}s here are {', '.join(known)}."
    if "\u00a0" in name:
        remedy = "Replace the no-break spaces with plain ones."
    elif fault := fault_in_name(name):
        remedy = f"{fault[0].upper()}{fault[1:]}."
    return f"unknown {noun} {name!r}{within}. The nearest known {noun} is {nearest!r}.", remedy


def _section_at(place: Place, kind: Any) -> type[Section]:
    for part in place:
        arguments = get_args(kind)
        if arguments:  # A list or a mapping of sections.
            kind = arguments[0] if isinstance(part, int) else arguments[1]
        else:
            kind = kind.model_fields[part].annotation
    assert issubclass(kind, Section)
    return kind  # type: ignore[no-any-return]


def _spell(place: Place) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return text.removeprefix(".") or "the file"


def _show(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "empty" if value is None else repr(value)[:60]
