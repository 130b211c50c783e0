"""Path arithmetic for a tree that need not be the caller's own."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator

_MAX_LINKS = 40


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def tidy(path: str) -> str:
    """As the sensors spell it. A `..` stays, to be refused, and so does a service's address."""
    parts = (part for part in path.split("/") if part not in ("", "."))
    return "/" + "/".join(parts) if path.startswith("/") else path


def innermost(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that is or holds the path."""
    return max((folder for folder in folders if within(path, folder)), key=len, default=None)


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths that lie in none of the others."""
    kept: list[str] = []
    for path in sorted(set(paths)):
        if innermost(path, kept) is None:
            kept.append(path)
    return kept


def upwards(path: str) -> Iterator[str]:
    """An absolute path and each folder above it, ending with the root."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def link_target(path: str) -> str | None:
    """None for anything but a link. Raises OSError if the path cannot be reached."""
    try:
        return os.readlink(path)
    except OSError as error:
        if error.errno == errno.EINVAL:
            return None
        raise


def follow(
    path: str,
    target_of: Callable[[str], str | None] = link_target,
    *,
    start: str = "",
    last: bool = True,
) -> tuple[str, bool]:
    """Resolve a path from the root, or from `start`, as the kernel would, and say if it exists.

    `last` is whether a link at the end is followed. From the first missing part on, the rest is
    taken as written.
    """
    pending = path.split("/")[::-1]
    resolved, links = start.rstrip("/"), 0
    while pending:
        part = pending.pop()
        if part == "..":
            resolved = resolved.rpartition("/")[0]
        elif part not in ("", "."):
            here = f"{resolved}/{part}"
            try:
                target = target_of(here)
                if links > _MAX_LINKS:
                    raise OSError(errno.ELOOP, here)
            except OSError:
                return os.path.normpath("/".join([here, *pending[::-1]])), False
            if target is None or not (last or pending):
                resolved = here
            else:
                links += 1
                resolved = "" if target.startswith("/") else resolved
                pending += target.split("/")[::-1]
    return resolved or "/", True
