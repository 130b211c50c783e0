"""Reads a policy file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from toolwitness_policies.errors import PolicyError
from toolwitness_policies.json_text import Place
from toolwitness_policies.policy.document import parse_document
from toolwitness_policies.policy.lists import hosts_in, paths_in
from toolwitness_policies.policy.model import Flags, Policy, PolicyFile, Profile
from toolwitness_policies.policy.problems import explain
from toolwitness_policies.text_file import read_text

_NO_FLAGS = Flags()


def load_policy(
    path: Path | None, *, flags: Flags = _NO_FLAGS, profile: str | None = None
) -> Policy:
    """The policy in a file, or the default one. `profile` outranks the file's `extends`."""
    file, lines = (PolicyFile(), {}) if path is None else _read(Path(path))
    given = {key: getattr(file, key) for key in file.model_fields_set}
    if profile is not None:
        if profile not in get_args(Profile):
            known = ", ".join(get_args(Profile))
            raise PolicyError(f"There is no profile {profile!r}.", f"Use one of {known}.")
        given["extends"] = profile
    origin = None if path is None else os.path.abspath(path)
    policy = Policy(**given, flags=_checked(flags), origin=origin)
    return policy if path is None else policy.read_from(str(path), lines)


def _checked(flags: Flags) -> Flags:
    hosts = _each("--allow-host", flags.hosts, hosts_in)
    paths = _each("--allow-path", flags.paths, paths_in)
    return flags.model_copy(update={"hosts": hosts} | ({"paths": paths} if paths else {}))


def _each(option: str, texts: Iterable[str], split: Callable[[str], list[str]]) -> tuple[str, ...]:
    try:
        return tuple(part for text in texts for part in split(text))
    except ValueError as error:
        raise PolicyError.at(option, str(error)) from None


def _read(path: Path) -> tuple[PolicyFile, dict[Place, int]]:
    document = parse_document(path, read_text(path), _holds_json)
    if isinstance(document.data, dict):
        document.data.pop("$schema", None)
    folder = os.path.dirname(os.path.abspath(path))
    try:
        return PolicyFile.model_validate(document.data, context={"folder": folder}), document.lines
    except ValidationError as error:
        raise explain(path, document, error, PolicyFile, "docs/policy.md") from None


def _holds_json(place: Place) -> bool:
    """Arguments and stub bodies keep their types. All else is text until the model reads it."""
    place = place[2:] if place[:1] == ("servers",) else place
    if place[:1] == ("stubs",):
        return "json" in place[1:3]
    return place[:1] == ("tools",) and ("examples" in place[2:3] or "arguments" in place[3:5])
