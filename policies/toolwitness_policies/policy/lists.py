"""Several hosts, paths or programs in one piece of text. Each function raises ValueError."""

import re

from toolwitness_policies.hosts import check_host
from toolwitness_policies.typography import fault_in_name

_COMMAS = ",;\uff0c\u3001"
_COMMA = re.compile(f"[{_COMMAS}]")
_BEFORE_A_PATH = re.compile(rf"(?<![{_COMMAS}\s])[{_COMMAS}\s]++(?=(?:~|\.\.?|<install>)?/|\Z)")


def plain_name(text: str) -> str:
    if fault := fault_in_name(text):
        raise ValueError(fault)
    if not text.strip():
        raise ValueError("it is empty. Give it a value")
    if text.strip().startswith("-"):
        raise ValueError("it starts with a hyphen. In a list, put a space after each hyphen")
    return text.strip()


def hosts_in(text: str) -> list[str]:
    return [check_host(part) for part in _parts(text)]


def programs_in(text: str) -> list[str]:
    return [part.strip() for part in _parts(plain_name(text))]


def paths_in(text: str, *, is_item: bool = True) -> list[str]:
    """A comma may be part of a folder's name, so only one before the start of a path divides.

    Any other is taken as written in a whole path that is an item of a list, and else refused.
    """
    paths = [plain_name(part) for part in [*filter(None, _BEFORE_A_PATH.split(text))] or [text]]
    for path in paths:
        if _COMMA.search(path) and not (is_item and path.startswith(("/", "~", "<install>"))):
            raise ValueError(
                f"{path!r} may be one path or several. Give each by itself, in full, as in "
                '["/workspace/data", "/srv/a, b"]'
            )
    return paths


def _parts(text: str) -> list[str]:
    return [part for part in _COMMA.split(text) if part.strip()] or [text]
