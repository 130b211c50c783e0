"""The kinds of value in a policy. Each takes the forms that people write, and keeps one."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, WithJsonSchema

from toolwitness_policies.hosts import check_host
from toolwitness_policies.policy import lists
from toolwitness_policies.policy.rates import parse_rate
from toolwitness_policies.typography import curly_quote, fault_in_name, fault_in_word
from toolwitness_policies.urls import normalise_url, split_match

RuleId = Literal[
    "read-only",
    "non-destructive",
    "idempotent",
    "closed-world",
    "egress-scope",
    "path-scope",
    "exec-scope",
    "injection",
    "secret-leak",
    "input-schema",
    "output-schema",
    "title-claim",
    "dry-run",
    "stated-limit",
    "rate-limit",
    "elicitation",
    "stable-manifest",
    "directory",
]

_SCALAR = {"type": ["string", "number", "boolean"]}
_TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": _SCALAR})
_TABLE = {"type": "object", "additionalProperties": {"type": [*_SCALAR["type"], "null"]}}
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def listed(value: Any) -> Any:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str | dict) else value


def stated(value: Any, info: ValidationInfo) -> Any:
    """For a key that declares something. Left empty, it may mean "none" or "no matter"."""
    if info.context and (value is None or (isinstance(value, str) and not value.strip())):
        is_list = info.field_name in ("hosts", "paths", "programs")
        remedy = "List what is allowed, write [] to allow none," if is_list else "Give it a value,"
        raise ValueError(f"it is empty, so it would have no effect. {remedy} or remove the key")
    return value


def _typed(check: Callable[[str], str]) -> AfterValidator:
    """Only a file that is being loaded has a context. A stored policy is taken as it stands."""

    def validate(text: str, info: ValidationInfo) -> str:
        if info.context and (fault := check(text)):
            raise ValueError(fault)
        return text

    return AfterValidator(validate)


def _several(split: Callable[[str], list[str]]) -> AfterValidator:
    """An item may hold several. They are joined to the list later, so that errors keep its line."""
    return AfterValidator(lambda text, info: split(text) if info.context else [text])


def _joined(items: tuple[list[str], ...]) -> tuple[str, ...]:
    return tuple(part for item in items for part in item)


def _words(value: Any) -> Any:
    """Hosts and program names hold no commas or spaces, so these can only separate them."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _cell_paths(value: Any, info: ValidationInfo) -> Any:
    is_typed = isinstance(value, str) and info.context
    return lists.paths_in(value, is_item=False) if is_typed else listed(value)


def _one_path(text: str) -> str:
    several = len(lists.paths_in(text)) > 1
    return "this is several paths. Give each an entry of its own" if several else ""


def _quoted(name: str) -> str:
    """For text that may hold any character, but does not start with a quote."""
    return curly_quote(name[:1])


def _command(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        words = shlex.split(value)
    except ValueError:
        raise ValueError("a quote is not closed") from None
    if operators := [word for word in value.split() if word in ("|", "&&", ";") and word in words]:
        raise ValueError(f"no shell runs this, so {operators[0]} cannot work. Use [sh, -c, '...']")
    return words


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("it holds a NUL character")
    return value


def _filled(value: str) -> str:
    if not value.strip():
        raise ValueError("it is empty")
    return _text(value.strip())


def _table(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) and "=" in item for item in value):
        pairs = [item.split("=", 1) for item in value]
        value = dict(pairs)
        if repeated := [name for name, text in pairs if value[name] != text]:
            raise ValueError(f"{repeated[0]} has two values. Remove one")
    if not isinstance(value, dict):
        return value
    return {name: "" if item is None else item for name, item in value.items()}


def _variable(name: str) -> str:
    if not re.fullmatch(r"[^\s=\0]+", name):
        raise ValueError(f"{name!r} cannot be the name of a variable")
    return name


def _token(text: str) -> str:
    if not _TOKEN.fullmatch(text):
        raise ValueError(f"{text!r} must be one word")
    return text


def _header_value(text: str) -> str:
    if re.search(r"[\0\r\n]", text.strip()):
        raise ValueError("a header's value must be one line")
    return text.strip()


def _rate(text: str) -> str:
    parse_rate(text)
    return text


def _match(text: str) -> str:
    return " ".join(part for part in split_match(text) if part)


def _host_path(text: str, info: ValidationInfo) -> str:
    """Only a file that is being loaded has a folder. A stored policy is taken as it stands."""
    if not info.context:
        return text
    path = _located(text, info)
    if not os.path.exists(path):
        raise ValueError(
            fault_in_name(text)
            or f"{path} does not exist. A relative path starts at the policy's folder"
        )
    return path


def _host_paths(text: str, info: ValidationInfo) -> list[str]:
    is_one = not info.context or os.path.exists(_located(text, info))
    parts = [text] if is_one else [_filled(part) for part in text.split(",")]
    return [_host_path(part, info) for part in parts]


def _located(text: str, info: ValidationInfo) -> str:
    assert info.context
    return os.path.abspath(Path(info.context["folder"], os.path.expanduser(text)))


def _host_file(text: str, info: ValidationInfo) -> str:
    if info.context and not os.path.isfile(text):
        raise ValueError(f"{text} is not a file")
    return text


Text = Annotated[str, AfterValidator(_text)]
Name = Annotated[str, AfterValidator(_filled)]
Host = Annotated[str, AfterValidator(check_host)]
Url = Annotated[str, _typed(_quoted), AfterValidator(normalise_url)]
Match = Annotated[str, _typed(_quoted), AfterValidator(_match)]
Method = Annotated[str, AfterValidator(_token), AfterValidator(str.upper)]
RateLimit = Annotated[str, _typed(_quoted), AfterValidator(_rate)]
Port = Annotated[int, Field(ge=1, le=65535)]
HostPath = Annotated[Name, AfterValidator(_host_path)]
HostFile = Annotated[HostPath, AfterValidator(_host_file)]

Word = Annotated[Text, _typed(fault_in_word)]
PlainName = Annotated[str, _typed(fault_in_name), AfterValidator(_filled)]
ToolName = Annotated[str, _typed(_quoted)]
CellPath = Annotated[str, _typed(_one_path), AfterValidator(_filled)]

_LIST = AfterValidator(_joined)
_SomeHosts = Annotated[str, AfterValidator(lists.hosts_in)]
_SomePrograms = Annotated[str, _several(lists.programs_in)]
_SomeCellPaths = Annotated[str, _several(lists.paths_in)]
_SomeHostPaths = Annotated[Name, AfterValidator(_host_paths)]

Command = Annotated[tuple[Word, ...], BeforeValidator(_command), _TEXT_OR_LIST]
Hosts = Annotated[tuple[_SomeHosts, ...], _LIST, BeforeValidator(_words), _TEXT_OR_LIST]
Programs = Annotated[tuple[_SomePrograms, ...], _LIST, BeforeValidator(_words), _TEXT_OR_LIST]
CellPaths = Annotated[
    tuple[_SomeCellPaths, ...], _LIST, BeforeValidator(_cell_paths), _TEXT_OR_LIST
]
HostPaths = Annotated[tuple[_SomeHostPaths, ...], _LIST, BeforeValidator(listed), _TEXT_OR_LIST]
Variables = Annotated[
    dict[Annotated[Word, AfterValidator(_variable)], Word],
    BeforeValidator(_table),
    WithJsonSchema({"anyOf": [_TABLE, {"type": "array", "items": {"type": "string"}}]}),
]
Headers = Annotated[
    dict[Annotated[str, AfterValidator(_token)], Annotated[str, AfterValidator(_header_value)]],
    BeforeValidator(_table),
    WithJsonSchema(_TABLE),
]
