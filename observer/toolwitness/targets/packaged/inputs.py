"""What a manifest asks its user for, and what stands in for the answer."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import decoy_secret, decoy_value
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import WORKSPACE

Scalar = str | bool | int | float
_FILES = {"file": "notes.txt", "db": "data.db", "database": "data.db", "config": "config.json"}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


P = TypeVar("P", bound=Part)


def parse(kind: type[P], document: JsonObject, path: Path, what: str) -> P:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = f"{path} is not a valid {what}: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        raise UsageError(cause, "Mend it, or put the server's command after --.") from None


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def stand_in(name: str, format: str, *, is_secret: bool) -> str:
    words = words_of(name)
    name = "_".join(words).upper() or "VALUE"
    if format == "boolean":
        return "false"
    if format == "number":
        return "8080" if "port" in words else "10"
    if format in ("file", "directory", "filepath"):
        file = next((_FILES[word] for word in words if word in _FILES), "")
        is_file = format == "file" or (format == "filepath" and file)
        return f"{WORKSPACE}/{file or _FILES['file']}" if is_file else WORKSPACE
    made_up = decoy_value(name)
    return decoy_secret(name) if is_secret and "://" not in made_up else made_up


def made_up_notice(names: list[str]) -> tuple[str, ...]:
    return (f"Values were made up for {', '.join(dict.fromkeys(names))}.",) if names else ()
