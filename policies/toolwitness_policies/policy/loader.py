"""Reads a policy file."""

import os
from pathlib import Path
from typing import cast, get_args

from pydantic import ValidationError

from toolwitness_policies.hosts import check_host
from toolwitness_policies.policy.document import Place, parse_document, read_text
from toolwitness_policies.policy.errors import PolicyError
from toolwitness_policies.policy.model import Flags, Policy, PolicyFile, Profile
from toolwitness_policies.policy.problems import explain

__all__ = ["PolicyError", "load_policy"]

_NO_FLAGS = Flags()


def load_policy(
    path: Path | None, *, flags: Flags = _NO_FLAGS, profile: str | None = None
) -> Policy:
    """The policy in a file, or the default one. `profile` outranks the file's `extends`."""
    file = PolicyFile() if path is None else _read(Path(path))
    given = {key: getattr(file, key) for key in file.model_fields_set}
    if profile is not None:
        given["extends"] = _profile(profile)
    origin = None if path is None else os.path.abspath(path)
    return Policy(**given, flags=_with_checked_hosts(flags), origin=origin)


def _with_checked_hosts(flags: Flags) -> Flags:
    try:
        hosts = tuple(check_host(host) for text in flags.hosts for host in text.split(","))
    except ValueError as error:
        cause, _, remedy = str(error).rpartition(". ")
        raise PolicyError(f"--allow-host: {cause}.", f"{remedy}.") from None
    return flags.model_copy(update={"hosts": hosts})


def _profile(name: str) -> Profile:
    if name not in get_args(Profile):
        raise PolicyError(f"There is no profile {name!r}.", "Use default or strict.")
    return cast(Profile, str(name))


def _read(path: Path) -> PolicyFile:
    document = parse_document(path, read_text(path), _holds_json)
    if isinstance(document.data, dict):
        document.data.pop("$schema", None)
    folder = os.path.dirname(os.path.abspath(path))
    try:
        return PolicyFile.model_validate(document.data, context={"folder": folder})
    except ValidationError as error:
        raise explain(path, document, error) from None


def _holds_json(place: Place) -> bool:
    """Arguments and stub bodies keep their types. All else is text until the model reads it."""
    if place[:1] == ("stubs",):
        return "json" in place[1:3]
    return place[:1] == ("tools",) and ("examples" in place[2:3] or "arguments" in place[3:5])
