"""From a command as the user gave it to what runs in a cell."""

import os
from collections.abc import Iterable
from dataclasses import replace

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.command import Command
from toolwitness_sandbox.exposure.credentials import find_credentials
from toolwitness_sandbox.exposure.data import Data
from toolwitness_sandbox.exposure.installation import Installation
from toolwitness_sandbox.exposure.lookup import host_path
from toolwitness_sandbox.exposure.places import KERNEL_FOLDERS, SYSTEM_PATH
from toolwitness_sandbox.paths import innermost, outermost
from toolwitness_sandbox.spec import WORKSPACE, Launch, Program

_CODE_VARIABLES = ("PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH")
_NAMED_IN_NOTICE = 5


def resolve(program: Program) -> Launch:
    refuse_null_bytes(program)
    program = replace(program, directory=os.path.abspath(program.directory))
    installation = Installation(program)
    for folder in program.installation:
        _add_named_installation(installation, host_path(folder, program))
    command = Command(program, installation)
    env = _code_environment(program, installation)
    workdir = command.workdir or WORKSPACE

    data = Data(
        program, installation, [checked_mount(path, program) for path in program.mounts], workdir
    )
    argv = data.take_arguments(command.argv, command.code)
    env |= {name: data.take(name, value) for name, value in program.env.items() if name not in env}

    exposed = outermost(map(os.path.realpath, (*installation.paths, *data.mounts)))
    # A file that is mounted by name, or is the program itself, was asked for.
    asked_for = {os.path.realpath(path) for path in (*data.mounts, *installation.paths)}
    found = () if program.expose_credentials else map(find_credentials, exposed)
    hidden = [path for paths in found for path in paths if path not in asked_for]
    return Launch(
        argv=tuple(argv),
        env=env,
        workdir=workdir,
        installation=_without_nested(installation.paths),
        mounts=_unique(data.mounts),
        hidden=tuple(hidden),
        folders=_unique(data.folders),
        stand_ins=_unique(path for path in data.stand_ins if path != WORKSPACE),
        empty_folders=_unique(data.empty_folders),
        expose_credentials=program.expose_credentials,
        notices=_unique([*installation.notices, *data.notices, *_hidden_notice(hidden)]),
    )


def refuse_null_bytes(program: Program) -> None:
    texts = (*program.command, *program.env, *program.env.values(), *program.mounts)
    if any("\0" in text for text in texts):
        raise SandboxError(
            "The command, its environment or a mount holds a null character.", "Remove it."
        )


def _add_named_installation(installation: Installation, path: str) -> None:
    if os.path.exists(path) and not installation.add_folder(path):
        installation.notices.append(
            f"{path} holds more than the server, so the cell does not get it. "
            "Give the server a folder of its own, or add what it needs with --mount."
        )


def _code_environment(program: Program, installation: Installation) -> dict[str, str]:
    env = dict(installation.env)
    for name in _CODE_VARIABLES:
        folders = [host_path(p, program) for p in program.env.get(name, "").split(":") if p]
        for folder in folders:
            _add_named_installation(installation, folder)
        if folders:
            env[name] = ":".join([*folders, *filter(None, [env.get(name)])])
    given = filter(None, program.env.get("PATH", "").split(":"))
    env["PATH"] = ":".join(_unique([*installation.search_path, *given, *SYSTEM_PATH]))
    return {name: program.env.get(name, value) for name, value in env.items()} | {
        name: env[name] for name in ("PATH", *_CODE_VARIABLES) if name in env
    }


def checked_mount(given: str, program: Program) -> str:
    path = host_path(given, program)
    real = os.path.realpath(path)
    if not (os.path.isdir(real) or os.path.isfile(real)):
        raise SandboxError(
            f"Cannot mount {path}: it is not a file or a folder.",
            "Check the path. Sockets and devices are never given to a cell.",
        )
    if real == "/" or innermost(real, KERNEL_FOLDERS):
        raise SandboxError(
            f"Cannot mount {path}: a cell has its own.", "Mount the folders that the server needs."
        )
    return path


def _hidden_notice(hidden: list[str]) -> list[str]:
    if not hidden:
        return []
    named = ", ".join(hidden[:_NAMED_IN_NOTICE])
    more = len(hidden) - _NAMED_IN_NOTICE
    named += f" and {more} more" if more > 0 else ""
    return [
        f"Hidden from the server, as credentials: {named}. "
        "Give one with --mount, or all with --expose-credentials."
    ]


def _without_nested(paths: list[str]) -> tuple[str, ...]:
    """A link stays even inside another folder, since it may lead out of it."""
    outer = outermost(map(os.path.realpath, paths))
    return tuple(path for path in paths if path in outer or os.path.realpath(path) != path)


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
