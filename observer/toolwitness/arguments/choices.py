"""The other words that a parameter may take, where its schema lists none.

A word that works is looked up in the lists of the description and of the server's own code.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from toolwitness.arguments.profile import Profile

_MAX_CHOICES = 8
_MAX_LIST = 16
_WORD = r"[A-Za-z][\w-]{0,29}"
_QUOTED = re.compile(rf"""["'`]({_WORD})["'`]""")
_LITERALS = re.compile(rf"""{_QUOTED.pattern}(?:\s*[,|]\s*{_QUOTED.pattern})+""")
_BARE = re.compile(rf"\b{_WORD}(?:(?:,?\s+or\s+|,\s+|\s?\|\s?){_WORD}){{2,}}")
_BULLET = re.compile(rf"(?m)^ *[-*] `?({_WORD})`?(?::| - |$)")
_HEADED = re.compile(r"(?m)^( *)(\w+): *\n((\1 +)\S.*(?:\n\4.*)*)")
_SENTENCE_END = re.compile(r"\.\s|\n\s*\n|\n(?=\s*\w+:)")


def beside(word: object, tool: Profile, sources: Iterable[str] = ()) -> list[str]:
    """Those of the first list that holds it. A list of parameters or tools is no list of values."""
    if not isinstance(word, str):
        return []
    names = {*tool.parameters, *tool.toolset.names}
    for texts in ([_in_prose(tool.description)], map(_in_code, sources)):
        for words in (words for lists in texts for words in lists if word in words):
            others = [other for other in words if other != word and other not in names]
            if word not in names and others and len(others) >= len(words) / 2:
                return others[:_MAX_CHOICES]
    return []


@lru_cache(maxsize=64)  # It is asked for each value of each draft.
def headed_lists(description: str) -> dict[str, list[str]]:
    """The words that a docstring explains one by one, by their heading, such as "Actions:"."""
    return {
        heading.lower(): re.findall(rf"(?m)^{indent}(?:[-*] )?`?({_WORD})`?(?::| - )", body)
        for _, heading, body, indent in _HEADED.findall(description)
    }


def _in_prose(description: str) -> Iterator[list[str]]:
    yield from headed_lists(description).values()
    yield _BULLET.findall(description)
    for sentence in _SENTENCE_END.split(description):
        yield list(dict.fromkeys(_QUOTED.findall(sentence)))
        for run in _BARE.findall(sentence):
            yield [word for word in re.findall(_WORD, run) if word != "or"]


@lru_cache(maxsize=64)
def _in_code(source: str) -> list[list[str]]:
    lists = (_QUOTED.findall(found[0]) for found in _LITERALS.finditer(source))
    return [words for words in lists if len(words) <= _MAX_LIST]
