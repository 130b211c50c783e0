"""Keeps the bytecode that Python compiles as a server starts, so that later cells skip the work.

It is taken before the server has been asked to do anything, so no call can steer another cell.
"""

import dataclasses
import os
import re
import stat
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from toolwitness_sandbox.blueprint import Blueprint, Layer
from toolwitness_sandbox.container import files, mounts

MAX_BYTECODE_BYTES = 256 << 20

_CACHED = re.compile(r"(.*)/__pycache__/([^/]+)\.[a-z]+-\d+(?:\.opt-\d)?\.pyc")
_HEADER = struct.Struct("<4sIII")


def is_cached_module(path: str) -> bool:
    return path.endswith(".pyc") and "/__pycache__/" in path


def warm(blueprint: Blueprint, cell_folder: str, written: Sequence[str]) -> Blueprint:
    """The blueprint with one more source in each layer where the cell compiled something."""
    layers = list(blueprint.layers)
    room = MAX_BYTECODE_BYTES
    for number, layer in enumerate(layers):
        warmed = f"{blueprint.folder}/warm{number}"
        for name, reader in _compiled(layer, mounts.upper_of(cell_folder, number), written):
            if (room := room - os.fstat(reader).st_size) > 0:
                _mirror_folders(warmed, os.path.dirname(name), layer, blueprint.owner)
                files.copy_open_file(reader, warmed + name, blueprint.owner)
        if os.path.exists(warmed):
            layers[number] = mounts.merged(layer.path, (warmed, *layer.sources), f"{warmed}-view")
    return dataclasses.replace(blueprint, layers=tuple(layers))


def _compiled(layer: Layer, upper: str, written: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Bytecode files whose header matches a source file as the layer had it from the start."""
    for path in written if layer.view else ():
        match = _CACHED.fullmatch(name := path.removeprefix(layer.path))
        if match is None or not path.startswith(layer.path + "/"):
            continue
        with suppress(OSError, struct.error):
            source = os.stat(f"{layer.view}{match[1]}/{match[2]}.py")
            reader = _open_regular(upper + name)
            try:
                _, *stamp = _HEADER.unpack(os.pread(reader, _HEADER.size, 0))
                if stamp == [0, int(source.st_mtime) & 0xFFFFFFFF, source.st_size]:
                    yield name, reader
            finally:
                os.close(reader)


def _open_regular(path: str) -> int:
    """The cell is running, and may put a link or a FIFO at any part of the path."""
    handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        name = f"/proc/self/fd/{handle}"
        if os.readlink(name) != path or not stat.S_ISREG(os.fstat(handle).st_mode):
            raise OSError(f"{path} is not a plain file")
        return os.open(name, os.O_RDONLY)
    finally:
        os.close(handle)


def _mirror_folders(warmed: str, folder: str, layer: Layer, owner: int) -> None:
    here = ""
    for name in folder.split("/"):
        here += f"/{name}" if name else ""
        if not os.path.exists(warmed + here):
            below = f"{layer.view}{here}"
            mode = stat.S_IMODE(os.stat(below).st_mode) if os.path.isdir(below) else 0o755
            files.make_folder(warmed + here, owner, mode)
