"""From a caller's keyword arguments to a target, a policy and settings."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from toolwitness.errors import UsageError
from toolwitness.settings import Backend, Settings, Target
from toolwitness.targets.selection import select_targets
from toolwitness_policies.policy.loader import PolicyError, load_policy
from toolwitness_policies.policy.model import Flags, Policy

PathLike = str | os.PathLike[str]
Command = str | Sequence[PathLike]


def located(directory: PathLike | None, path: PathLike | None) -> Path | None:
    return None if path is None else Path(directory or "", os.path.expanduser(path))


def several(values: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """One value alone is not taken for a sequence of its letters."""
    return tuple(map(str, [values] if isinstance(values, str | os.PathLike) else values))


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{name} cannot be {value!r}.", f"Use one of: {', '.join(choices)}.")


def switch(name: str, value: object) -> bool:
    """The text "false", as from a variable, must not switch anything on."""
    if not isinstance(value, bool):
        raise UsageError(f"{name} cannot be {value!r}.", "Give True or False.")
    return value


def check_range(name: str, value: object, least: float, most: float = 86_400) -> None:
    if not (isinstance(value, int | float) and least <= value <= most):
        raise UsageError(f"{name} cannot be {value!r}.", f"Give a number from {least} to {most}.")


def policy_from(path: Path | None, flags: Flags, profile: str | None = None) -> Policy:
    try:
        return load_policy(path, flags=flags, profile=profile)
    except PolicyError as error:
        raise UsageError(error.cause, error.remedy) from None


def settings_from(backend: Backend, seed: int, timeout: float, jobs: int | None) -> Settings:
    check_choice("backend", backend, get_args(Backend))
    check_range("timeout", timeout, 0.1)
    if not isinstance(seed, int):
        raise UsageError(f"seed cannot be {seed!r}.", "Give a whole number.")
    settings = Settings(backend=backend, seed=seed, timeout=timeout)
    if jobs is None:
        return settings
    check_range("jobs", jobs, 1, 1024)
    return replace(settings, jobs=int(jobs))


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
    words = _split(command) if isinstance(command, str) else several(command)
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


def _split(line: str) -> Sequence[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        cause = f"The command cannot be split into words: {str(error).lower()}."
        raise UsageError(cause, "Mend its quotes, or give it as a list.") from None
