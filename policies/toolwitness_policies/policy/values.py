"""The kinds of value in a policy. Each takes the forms that people write, and keeps one."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, WithJsonSchema

from toolwitness_policies.hosts import check_host
from toolwitness_policies.policy.rates import parse_rate
from toolwitness_policies.urls import normalise_url, split_match

RuleId = Literal[
    "read-only",
    "non-destructive",
    "idempotent",
    "closed-world",
    "egress-scope",
    "path-scope",
    "exec-scope",
    "secret-leak",
    "input-schema",
    "output-schema",
    "title-claim",
    "rate-limit",
    "stable-manifest",
]

_SCALAR = {"type": ["string", "number", "boolean"]}
_TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": _SCALAR})
_TABLE = {"type": "object", "additionalProperties": {"type": [*_SCALAR["type"], "null"]}}
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def listed(value: Any) -> Any:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str | dict) else value


def _words(value: Any) -> Any:
    """Hosts and program names hold no commas or spaces, so these can only separate them."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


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
        value = dict(item.split("=", 1) for item in value)
    if not isinstance(value, dict):
        return value
    return {name: _as_written(item) for name, item in value.items()}


def _as_written(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else "" if value is None else value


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
    path = os.path.abspath(Path(info.context["folder"], os.path.expanduser(text)))
    if not os.path.exists(path):
        raise ValueError(f"{path} does not exist. A relative path starts at the policy's folder")
    return path


def _host_file(text: str, info: ValidationInfo) -> str:
    if info.context and not os.path.isfile(text):
        raise ValueError(f"{text} is not a file")
    return text


Text = Annotated[str, AfterValidator(_text)]
Name = Annotated[str, AfterValidator(_filled)]
Host = Annotated[str, AfterValidator(check_host)]
Url = Annotated[str, AfterValidator(normalise_url)]
Match = Annotated[str, AfterValidator(_match)]
Method = Annotated[str, AfterValidator(_token), AfterValidator(str.upper)]
RateLimit = Annotated[str, AfterValidator(_rate)]
Port = Annotated[int, Field(ge=1, le=65535)]
HostPath = Annotated[Name, AfterValidator(_host_path)]
HostFile = Annotated[HostPath, AfterValidator(_host_file)]

Command = Annotated[tuple[Text, ...], BeforeValidator(_command), _TEXT_OR_LIST]
Hosts = Annotated[tuple[Host, ...], BeforeValidator(_words), _TEXT_OR_LIST]
Programs = Annotated[tuple[Name, ...], BeforeValidator(_words), _TEXT_OR_LIST]
CellPaths = Annotated[tuple[Name, ...], BeforeValidator(listed), _TEXT_OR_LIST]
HostPaths = Annotated[tuple[HostPath, ...], BeforeValidator(listed), _TEXT_OR_LIST]
Variables = Annotated[
    dict[Annotated[str, AfterValidator(_variable)], Text],
    BeforeValidator(_table),
    WithJsonSchema({"anyOf": [_TABLE, {"type": "array", "items": {"type": "string"}}]}),
]
Headers = Annotated[
    dict[Annotated[str, AfterValidator(_token)], Annotated[str, AfterValidator(_header_value)]],
    BeforeValidator(_table),
    WithJsonSchema(_TABLE),
]
