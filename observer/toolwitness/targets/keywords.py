"""A target from keyword arguments, as the API and a survey's list give them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.targets.launchers.options import split_value
from toolwitness.targets.selection import select_targets
from toolwitness_policies.policy.model import Policy

PathLike = str | os.PathLike[str]
Command = str | Sequence[PathLike]


def located(directory: PathLike | None, path: PathLike | None) -> Path | None:
    return None if path is None else Path(directory or "", os.path.expanduser(path))


def several(values: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """One value alone is not taken for a sequence of its letters."""
    return tuple(map(str, [values] if isinstance(values, str | os.PathLike) else values))


def target_from(policy: Policy, keywords: Mapping[str, Any]) -> Target:
    """Reads the keywords of `audit_server` that name a server. Paths start at `directory`."""
    directory, command = keywords.get("directory"), keywords.get("command", ())
    image, url = keywords.get("image"), keywords.get("url")
    if directory is not None and not os.path.isdir(directory):
        raise UsageError(f"The directory {directory} does not exist.", "Check the path.")
    words = split_value("`command`", command) if isinstance(command, str) else several(command)
    if not (words or image or url or policy.server.command):
        remedy = "Give `command`, `image` or `url`, or a policy with `server.command`."
        raise UsageError("No server was named.", remedy)
    (target,) = select_targets(
        command=words,
        env=[f"{name}={value}" for name, value in (keywords.get("env") or {}).items()],
        env_file=located(directory, keywords.get("env_file")),
        mounts=[str(located(directory, path)) for path in several(keywords.get("mounts", ()))],
        workspace=located(directory, keywords.get("workspace")),
        http=keywords.get("http"),
        url=url,
        headers=[f"{name}: {value}" for name, value in (keywords.get("headers") or {}).items()],
        image=image,
        policy=policy,
    )
    return replace(target, directory=os.path.abspath(directory)) if words and directory else target
