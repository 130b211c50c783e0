"""The extended attributes that a program can set on a file or a folder."""

import errno
import os
from contextlib import suppress

Attributes = tuple[tuple[str, bytes], ...]


def read_attributes(location: str | int) -> Attributes:
    found = []
    for name in _names(location):
        try:
            found.append((name, os.getxattr(location, name)))
        except OSError as error:
            if error.errno != errno.ENODATA:
                raise
    return tuple(found)


def write_attributes(location: str | int, attributes: Attributes) -> None:
    """Leave exactly these, as far as the file system takes them."""
    for name in _names(location):
        os.removexattr(location, name)
    for name, value in attributes:
        with suppress(OSError):
            os.setxattr(location, name, value)


def _names(location: str | int) -> list[str]:
    try:
        names = os.listxattr(location)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return []
        raise
    return sorted(n for n in names if n.startswith("user.") and not n.startswith("user.overlay."))
