"""The variables that `uv run` and `uvx` would read from `--env-file`."""

import os
from dataclasses import replace
from pathlib import Path

from toolwitness.secrets.decoys import SecretFilter
from toolwitness.secrets.env_file import read_env_file
from toolwitness.settings import Target
from toolwitness.targets.launchers.grammars import UV_RUN, UVX
from toolwitness.targets.launchers.options import read_options


def with_env_files(target: Target) -> Target:
    name, words = os.path.basename("".join(target.command[:1])), target.command[1:]
    preset = {**os.environ, **target.env}.get("UV_ENV_FILE", "")
    if name not in ("uv", "uvx") or not (preset or "--env-file" in " ".join(words)):
        return target
    options = read_options(name, words, UVX + UV_RUN)
    while options.rest[:1] in (("tool",), ("run",), ("uvx",)):
        words = (*words[: -len(options.rest)], *options.rest[1:])
        options = read_options(name, words, UVX + UV_RUN)
    folder = Path(target.directory, os.path.expanduser(options.last("--directory") or ""))
    secrets, env = SecretFilter(keep=target.expose_credentials), {}
    for files in () if options.all("--no-env-file") else options.all("--env-file") or [preset]:
        for file in [files] if os.path.isfile(folder / files) else files.split():
            for key, value in read_env_file(folder / file).items():
                # uv does not take its own settings from these files.
                if key not in target.env and not key.startswith(("UV_", "PIP_")):
                    env[key] = secrets.value(key, value)
    return replace(target, env=env | target.env, notices=(*target.notices, *secrets.notices()))
