"""A target from keyword arguments, as the API and a survey's list give them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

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


def target_from(
    policy: Policy,
    *,
    command: Command = (),
    directory: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    mounts: Sequence[PathLike] = (),
    workspace: PathLike | None = None,
    image: str | None = None,
    http: str | None = None,
    url: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Target:
    """Relative paths start at `directory`."""
    if directory is not None and not os.path.isdir(directory):
        raise UsageError(f"The directory {directory} does not exist.", "Check the path.")
    words = split_value("`command`", command) if isinstance(command, str) else several(command)
    if not (words or image or url or policy.server.command):
        remedy = "Give `command`, `image` or `url`, or a policy with `server.command`."
        raise UsageError("No server was named.", remedy)
    (target,) = select_targets(
        command=words,
        env=[f"{name}={value}" for name, value in (env or {}).items()],
        mounts=[str(located(directory, path)) for path in several(mounts)],
        workspace=located(directory, workspace),
        http=http,
        url=url,
        headers=[f"{name}: {value}" for name, value in (headers or {}).items()],
        image=image,
        policy=policy,
    )
    return replace(target, directory=os.path.abspath(directory)) if words and directory else target
