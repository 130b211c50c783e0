"""Putting a bundle on disk: all at once, and never over anything but a bundle."""

import ctypes
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from toolwitness.bundle.manifest import files_in, read_manifest
from toolwitness.errors import UsageError
from toolwitness.outputs import is_read_only
from toolwitness.text.words import listed

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_REMEDY = "Give --out a new or empty folder, or an earlier bundle."


def check_destination(folder: Path) -> None:
    """Raises UsageError unless a bundle can be written there with nothing lost."""
    try:
        obstacle = _obstacle(folder.resolve())
    except (OSError, RuntimeError) as error:
        obstacle = getattr(error, "strerror", None) or str(error)
    if obstacle:
        raise UsageError(f"cannot write a bundle to {folder}: {obstacle}", _REMEDY)


def _obstacle(folder: Path) -> str:
    if folder.exists():
        if not folder.is_dir():
            return "it is a file"
        if any(folder.iterdir()):
            try:
                ours = read_manifest(folder).files
            except UsageError:
                return "it is not empty, and is not a bundle that this release can read"
            if added := sorted(files_in(folder).keys() - ours):
                return f"it holds files that are no part of the bundle: {listed(added, 3)}"
        if any(map(is_read_only, (folder, *folder.rglob("*")))):
            return "it is read-only, in whole or in part"
        if os.path.ismount(folder) or Path.cwd().is_relative_to(folder):
            return "a mount point or the working directory cannot be replaced; name a folder in it"
    if outer := next(filter(_is_bundle, folder.parents), None):
        return f"it lies in the bundle {outer}, which would no longer be intact"
    parent = next(parent for parent in folder.parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        return f"{parent} is not a folder that you may write"
    return ""


def _is_bundle(folder: Path) -> bool:
    try:
        read_manifest(folder)
    except UsageError:
        return False
    return True


def is_our_page(path: Path) -> bool:
    return path.is_file() and b"<footer>Made by toolwitness" in path.read_bytes()


def free_place_beside(folder: Path, word: str) -> Path:
    """`DIR.word`, or `DIR.word-2` and so on."""
    name = f"{os.path.abspath(folder) if folder.name in ('', '..') else folder}.{word}"
    places = (Path(name + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    return next(place for place in places if not os.path.lexists(place))


def page_beside(folder: Path) -> Path:
    """`DIR.report.html`, outside any bundle that holds this one."""
    whole = Path(os.path.abspath(folder))
    if _is_bundle(whole.parent):
        return Path(os.path.relpath(f"{whole.parent}.{whole.name}.report.html"))
    return Path(os.path.relpath(f"{whole}.report.html"))


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    check_destination(folder)
    final = folder.resolve()
    draft = final.with_name(f".toolwitness-{secrets.token_hex(6)}")
    try:
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        if final.exists():
            shutil.copymode(final, draft)
            _exchange(draft, final)
        else:
            draft.rename(final)
    except OSError as error:
        cause = f"cannot write a bundle to {folder}: {error.strerror}"
        raise UsageError(cause, "Make room, or give --out another folder.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        if is_our_page(page := page_beside(final)):
            page.unlink()  # It was of the bundle that this one replaces.


def _exchange(first: Path, second: Path) -> None:
    """In one step on Linux; elsewhere in three, between which `second` is briefly absent."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    paths = (_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second))
    if swap and swap(*paths, _RENAME_EXCHANGE) == 0:
        return
    aside = second.rename(first.with_name(f"{first.name}-old"))
    try:
        first.rename(second)
    except BaseException:
        aside.rename(second)
        raise
    aside.rename(first)
