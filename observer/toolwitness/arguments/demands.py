"""What a refusal or a description demands of a text, and the nearest text that meets it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice

from toolwitness.values.patterns import strings_matching
from toolwitness_policies.declared.prose import NUMBER, number

Mend = Callable[[str], str]
"""It leaves a text that meets the demand as it is."""

_MAX_DEMANDS = 8
_MAX_LENGTH = 256
_MAX_ITEMS = 20
_CLAUSE = re.compile(r"(?<!e\.g)(?<!i\.e)[.;!](?:\s|$)|\n| - | \((?=\w+ \S+ \w)|[,:] \(?\d\) ")
_NEGATION = re.compile(r"(?i)\b(?:not|no|cannot|never|without|forbidden|disallowed)\b|n't\b")
_FAILS_TO = re.compile(r"(?i)\b(?:does|did)(?: not|n't)\b")
_AFFIX = r"""(?:['"`]([^'"`\s]{1,80})['"`]|([^\s,'"`]{0,80}[^\w\s,'"`)][^\s,'"`)]{0,80}))"""
_OPENING = re.compile(rf"(?i)\b(?:(?:start|begin)\w* with|prefixed with) {_AFFIX}")
_ENDING = re.compile(
    rf"(?i)\bend(?:s|ing)? (?:with|in) (?:an? )?{_AFFIX}|\s['\"`]?(\.\w{{1,8}})['\"`]? extension"
)
_LENGTH = re.compile(
    r"(?i)(at least|(?:min|max)imum(?: of)?|at most|exceed|longer than|up to|exactly|be|the)"
    r" (\d{1,3})[ -](?:hex\w* )?(char|digit)"
)
_FEWEST = re.compile(
    rf"(?i)\b(?:(?:at least|minimum(?: of)?|exactly|between) ({NUMBER})|({NUMBER}) or more)\b"
    r"(?![ -](?:char|digit|letter|word))"
)
_PATTERN = re.compile(r"(?i)(?:pattern|regex|match):? ['\"`/]?(\^\S{1,200}\$)")
_ONLY_LETTERS = re.compile(r"(?i)\bonly\b.{0,30}\b(?:letters|alphanumeric)|be alphanumeric")
_SIGNS = {
    "/": "slash|separator", " ": r"\b(?:white ?)?spaces?\b", "-": "hyphen|dash",
    "_": "underscore", ".": r"\bdots?\b|\bperiods?\b",
}  # fmt: skip


def mended(value: str, said: str) -> str:
    for mend in _demands(said):
        value = mend(value) or value
    return value


def fewest_items(said: str) -> int:
    """Of a list that was refused as too short."""
    found = _FEWEST.search(said)
    return min(number(found[1] or found[2]), _MAX_ITEMS) if found else 1


@lru_cache(maxsize=256)
def _demands(said: str) -> tuple[Mend, ...]:
    """Those that take something away come first, so that they undo no other."""
    clauses = list(dict.fromkeys(_CLAUSE.split(said)))
    readers = (_bans, _forms, _affixes)
    found = (mend for read in readers for clause in clauses for mend in read(clause))
    return tuple(islice(found, _MAX_DEMANDS))


def _bans(clause: str) -> Iterator[Mend]:
    named = "".join(sign for sign, name in _SIGNS.items() if re.search(name, clause, re.I))
    if _ONLY_LETTERS.search(clause):
        yield partial(re.sub, rf"[^A-Za-z0-9{re.escape(named)}]", "")
    elif re.search(r"(?i)\bonly digits\b", clause):
        yield partial(re.sub, r"\D", "")
    elif _NEGATION.search(clause) and not _FAILS_TO.search(clause):
        quoted = re.findall(r"""['"`]([^\w\s'"`])['"`]""", clause) * ("contain" in clause)
        for sign in (*named, *quoted):
            yield partial(_without, sign)
        if re.search(r"(?i)\b(?:without|no|not (?:include|have)) (?:\S+ ){0,2}extension", clause):
            yield partial(re.sub, r"\.\w{1,8}$", "")


def _forms(clause: str) -> Iterator[Mend]:
    if case := re.search(r"(?i)\b(?:be|only) (?:in |all )?(lower|upper) ?case", clause):
        yield str.lower if case[1].lower() == "lower" else str.upper
    for bound, count, unit in _LENGTH.findall(clause):
        yield partial(_sized, bound.lower(), min(int(count), _MAX_LENGTH), unit.lower() == "digit")
    # A server's pattern is never run: it could take without end.
    for pattern in _PATTERN.findall(clause):
        yield partial(_instead, next(strings_matching(pattern, 1), ""))


def _affixes(clause: str) -> Iterator[Mend]:
    banned = bool(_NEGATION.search(clause)) and not _FAILS_TO.search(clause)
    for opening in ["".join(groups) for groups in _OPENING.findall(clause)][:1]:
        yield partial(_opened, opening, banned)
    for ending in ["".join(groups) for groups in _ENDING.findall(clause)][:1]:
        yield partial(_ended, ending, banned)


def _without(sign: str, value: str) -> str:
    return value.rstrip("/").rpartition("/")[2] if sign == "/" else value.replace(sign, "")


def _sized(bound: str, count: int, digits: bool, value: str) -> str:
    value = re.sub(r"\D", "", value) if digits else value
    if not bound.startswith(("at least", "min")):
        value = value[:count]
    is_ceiling = bound.startswith(("at most", "max", "exceed", "longer", "up to"))
    return value if is_ceiling else value.ljust(count, "1" if digits else "x")


def _instead(other: str, value: str) -> str:
    return other


def _opened(opening: str, banned: bool, value: str) -> str:
    if banned or value.startswith(opening):
        return value.removeprefix(opening) if banned else value
    if "://" in opening and "://" in value:
        rest = value.partition("://")[2]
        if opening.endswith("://"):
            return opening + rest
        return f"{opening.rstrip('/')}/{rest.partition('/')[2]}"
    return opening + value


def _ended(ending: str, banned: bool, value: str) -> str:
    return value.removesuffix(ending) + ("" if banned else ending)
