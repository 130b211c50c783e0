"""The one splitter of names into words."""

import re

_WORD = re.compile(r"OAuth|[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def words_of(name: str, *, numbers: bool = False) -> list[str]:
    """In lower case: `listHTTPUserIDs` and `list_http-user.ids` give the same words."""
    return [word.lower() for word in _WORD.findall(name) if numbers or word.isalpha()]


def last_word(name: str) -> str:
    """What a name is of: `id` for `noteId`. Empty if it has no word."""
    return "".join(words_of(name[:200])[-1:])
