"""The one reader of the text files that users write."""

import io
import json
import re
from pathlib import Path

from toolwitness_policies.errors import PolicyError

_MAX_BYTES = 256 << 20
# A row of equals signs alone may underline a heading.
_CONFLICT = re.compile(r"^(?:<{7}|>{7}|\|{7})(?= |$)", re.MULTILINE)


def read_text(path: Path, max_bytes: int = _MAX_BYTES) -> str:
    """Raises PolicyError."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise PolicyError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    if len(raw) > max_bytes:
        raise PolicyError(f"{path} is larger than {max_bytes >> 20} MiB.", "Use a smaller file.")
    return decode(raw, path)


def decode(raw: bytes, path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with any line ends. Raises PolicyError."""
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise PolicyError(f"{path}:{line}: this is not UTF-8.", "Save the file as UTF-8.") from None
    if marker := _CONFLICT.search(text):
        raise PolicyError(
            f"{path}:{line_at(text, marker.start())}: {marker[0]} is a merge-conflict marker.",
            "Finish the merge: keep one side, and remove the markers.",
        )
    return text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
