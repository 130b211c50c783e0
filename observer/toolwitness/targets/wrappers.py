"""What stands in front of the real command: `cmd /c`, `wsl`, `env` and a plain `sh -c`."""

import os
import re
import shlex
from dataclasses import replace
from itertools import dropwhile
from pathlib import PureWindowsPath

from toolwitness.settings import Target
from toolwitness.targets.launchers.options import read_options, split_value

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_CMD_SWITCH = re.compile(r"/[a-zA-Z](:\w+)?")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*?()~#\n]")
_GRAMMARS = {
    "env": "--ignore-environment,-i --unset,-u= --chdir,-C= --split-string,-S=",
    "wsl": "--distribution,-d= --user,-u= --cd= --shell-type= --exec,-e",
}
_SEEN_THROUGH = {
    "npx", "pnpx", "bunx", "bun", "npm", "pnpm", "yarn", "uvx", "uv", "pipx", "docker", "podman",
}  # fmt: skip


def unwrap(target: Target) -> Target:
    words, env, directory = list(target.command), dict(target.env), target.directory
    while words:
        if _ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            env[name] = value
        elif (name := PureWindowsPath(words[0]).name.lower()) in _GRAMMARS and words[1:]:
            options = read_options(name, words[1:], _GRAMMARS[name])
            folder = os.path.expanduser(options.last("--chdir", "--cd") or "")
            directory = os.path.normpath(os.path.join(directory, folder))
            dropped = env if options.all("--ignore-environment") else options.all("--unset")
            env = {key: value for key, value in env.items() if key not in dropped}
            words = [*split_value("-S", " ".join(options.all("--split-string"))), *options.rest]
        elif (inner := _inner(words, directory)) != words:
            words = inner
        else:
            break
    return replace(target, command=tuple(words), env=env, directory=directory)


def _inner(words: list[str], directory: str) -> list[str]:
    first, *rest = words
    exists = os.path.exists(os.path.join(directory, first))
    name = PureWindowsPath(first).name.lower()
    stem = re.sub(r"\.(exe|cmd)$", "", name)
    if stem != name and " " not in name and not exists:
        return [stem, *rest]
    if " " in first and not exists:
        return [*_split(first), *rest]
    if name == "cmd" and rest and _CMD_SWITCH.fullmatch(rest[0]):
        return list(dropwhile(_CMD_SWITCH.fullmatch, rest))
    if name in ("sh", "bash", "zsh") and len(rest) == 2 and rest[0] in ("-c", "-lc"):
        line = _split(rest[1].removeprefix("exec "))
        if _SEEN_THROUGH & set(map(os.path.basename, line)) and not _SHELL_SYNTAX.search(rest[1]):
            return line
    return words


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return [line]
