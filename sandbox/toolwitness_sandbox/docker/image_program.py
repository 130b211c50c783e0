"""From an image's configuration to what runs in a cell, as `docker run` would have it."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolwitness_sandbox.docker.images import IMAGE_ROOT
from toolwitness_sandbox.errors import ProgramNotFound, SandboxError
from toolwitness_sandbox.exposure.data import Data
from toolwitness_sandbox.exposure.installation import Installation
from toolwitness_sandbox.exposure.lookup import host_path
from toolwitness_sandbox.exposure.places import SYSTEM_PATH
from toolwitness_sandbox.exposure.resolve import checked_mount, refuse_null_bytes
from toolwitness_sandbox.paths import follow, innermost
from toolwitness_sandbox.spec import WORKSPACE, Contents, Entry, Launch, Program


class Files:
    """What an image holds."""

    def __init__(self, *, files: list[str], filled: list[str], links: dict[str, str]) -> None:
        self._files, self._filled, self._links = set(files), set(filled), links

    def _real(self, path: str) -> str:
        return follow(path, self._links.get)[0]

    def has_file(self, path: str) -> bool:
        return self._real(path) in self._files

    def has_filled_folder(self, path: str) -> bool:
        return self._real(path) in self._filled


def launch_of(program: Program, config: dict[str, Any], files: Files) -> Launch:
    refuse_null_bytes(program)
    for place in program.covered:
        if files.has_file(place) or files.has_filled_folder(place):
            raise SandboxError(
                f"A volume would replace the image's own {place}, which a cell cannot do.",
                "Build an image that holds the volume's files, or leave the volume out.",
            )
    fixed, given = _command(program, config)
    env = dict(text.partition("=")[::2] for text in config.get("Env") or ())
    env.setdefault("PATH", ":".join(SYSTEM_PATH))
    workdir = posixpath.join("/", program.workdir or config.get("WorkingDir") or "/")
    argv = [*fixed, *given]
    _check_program(argv[0], program, (env | program.env)["PATH"], workdir, files)

    def is_the_images_own(word: str) -> bool:
        """A folder with something in it is the server's data only if the user names it."""
        path = posixpath.join(workdir, word.rpartition("=")[2])
        return files.has_file(path) or (
            word not in program.command and files.has_filled_folder(path)
        )

    code = {0, *(position for position, word in enumerate(argv) if is_the_images_own(word))}
    data = Data(
        program, Installation(program), [checked_mount(p, program) for p in program.mounts], workdir
    )
    argv = data.take_arguments(argv, code)
    env |= {name: data.take(name, value) for name, value in program.env.items()}
    stand_ins = [
        p for p in _in_cell(data.stand_ins) if p != WORKSPACE and not files.has_filled_folder(p)
    ]
    notices = data.notices
    if files.has_filled_folder(WORKSPACE):
        notices.append(f"The image has files in {WORKSPACE}, and the workspace is laid over them.")
    return Launch(
        argv=tuple(argv),
        env=env,
        workdir=workdir,
        mounts=tuple(dict.fromkeys(data.mounts)),
        folders=_in_cell(data.folders),
        stand_ins=tuple(stand_ins),
        empty_folders=_in_cell(data.empty_folders),
        expose_credentials=program.expose_credentials,
        system=IMAGE_ROOT,
        notices=tuple(notices),
    )


def mounts_as_contents(launch: Launch, contents: Contents) -> tuple[Launch, Contents]:
    """A mount may lie in a folder that the image has too, so each cell gets a copy of it."""
    folders = tuple(filter(os.path.isdir, launch.mounts))
    entries = tuple(_file_entry(path) for path in launch.mounts if path not in folders)
    return replace(launch, mounts=(), folders=(*launch.folders, *folders)), replace(
        contents,
        entries=(*contents.entries, *entries),
        copies=(*contents.copies, *zip(folders, folders, strict=True)),
    )


def _file_entry(path: str) -> Entry:
    try:
        return Entry(path=path, content=Path(path).read_bytes(), mode=os.stat(path).st_mode & 0o777)
    except OSError as error:
        cause = f"Cannot mount {path}: {error.strerror}."
        raise SandboxError(cause, "Check its permissions.") from error


def _in_cell(paths: list[str]) -> tuple[str, ...]:
    """Each once, and with a cell's separator whatever the host's is."""
    return tuple(dict.fromkeys(path.replace(os.sep, "/") for path in paths))


def _command(program: Program, config: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The entrypoint and its arguments. Another entrypoint does not get the image's arguments."""
    if program.entrypoint is None:
        fixed, default = config.get("Entrypoint") or [], config.get("Cmd") or []
    else:
        fixed, default = [program.entrypoint] if program.entrypoint else [], []
    if not (fixed or program.command or default):
        raise ProgramNotFound(
            f"The image {program.image} names no program to run.", "Give the command after `--`."
        )
    return fixed, list(program.command or default)


def _check_program(name: str, program: Program, path: str, workdir: str, files: Files) -> None:
    folders = [workdir] if "/" in name else path.split(":")
    candidates = [posixpath.join(workdir, folder, name) for folder in folders]
    mounts = [host_path(mount, program) for mount in program.mounts] + [WORKSPACE]
    if not any(files.has_file(each) or innermost(each, mounts) for each in candidates):
        raise ProgramNotFound(
            f"The image {program.image} has no program {name}.",
            "Give a command that the image has after `--`, or none for its own.",
        )
