"""Numbers that a sentence gives as a bound: a bound word, a number and a noun, in any order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolwitness_policies.declared import prose

AT_MOST = r"(?:at most|up to|(?:no|not|never) more than|(?:a )?max(?:imum)?(?: of| is)?:?)"
RANK = r"(?:first|last|top|(?:most|least) \w+|\w{3,}est)"
_CAP = (
    rf"(?:{AT_MOST}|(?:limited|capped|truncated|clamped) (?:to|at)|never \w+ more than"
    r"|max(?:imum)? (?:length|size|count)(?: is| of|:)?|(?:cannot|(?:must|may) not) exceed"
    r"|hard (?:cap|limit)(?: of|:)?)"
)
_COUNT = rf"(?P<count>{prose.NUMBER})(?![\w%-]|[.,]\d)"
_NOUN = r"(?=(?P<noun>(?: [a-z][\w-]*){0,4}))"
_FORMS = tuple(
    re.compile(pattern, re.I)
    for pattern in (
        rf"\b(?P<cap>{_CAP})(?: | ?= ?)(?:the )?(?:{RANK} )?{_COUNT}{_NOUN}",
        rf"\b(?P<range>[01] ?(?:-|\u2013|to|\.\.) ?|between [01] and ){_COUNT}{_NOUN}",
        # Of anything but a text's length, these two mostly describe a filter.
        rf"(?P<cap><=|\u2264) ?{_COUNT}(?P<noun> char(?:acter)?s)\b",
        rf"\b{_COUNT}(?P<noun> char(?:acter)?s) (?P<cap>or (?:fewer|less))\b",
        r"(?:(?<=\()|(?<=, ))(?P<count>\d[\d,]*)(?P<one>-)(?P<noun>[a-z]+) "
        r"(?P<cap>cap|limit|max(?:imum)?)(?=[),.]|$)",
        rf"\b{RANK} {_COUNT}{_NOUN}",
        rf"\b{_COUNT} {RANK}{_NOUN}",
        rf"\b{_COUNT}(?P<noun>(?: [a-z]\w*)??) "
        r"(?:at most|max(?:imum)?(?!\W*\d)|(?:per|to a|on a|on each) page|at a time)\b",
    )
)
_DEFAULT = re.compile(rf"\bdefaults?(?: to| is| of)?\W{{1,3}}({prose.NUMBER})\b", re.I)
# The bound then holds for some calls only, or for each of several parts, or is mere advice.
_QUALIFIED = re.compile(
    r"\b(?:defaults?|unless|if|when|except|typically|usually|about|roughly|recommend\w*|example"
    r"|e\.g|without|not(?! more| exceed)|cannot(?! exceed)|plan|tier|each(?! call| page)|every"
    r"|should|ideally|prefer\w*|keep"
    r"|per(?! (?:page|call|request|query|search|response|run|batch)\b))\b",
    re.I,
)
# "Up to 20 matches, each with its line" goes on about one result, and not about groups.
_EACH_RESULT = re.compile(
    r"(?:[,;\u2014]| -| \() ?each (?=with\b|\w{2,}ing\b|has\b|is\b|includes\b|contains\b|as\b)"
)
_AROUND = re.compile(r"\bon each side\b")
_NO_THINGS = re.compile(
    r"(?:(?:milli)?second|sec|m|minute|min|hour|day|week|month|year|byte|[kmg]i?b|token|word|level"
    r"|depth|hop|page|pixel|time|retrie|attempt|redirect|char|character|length|size|digit|decimal"
    r"|worker|thread|connection|request|call|column|field|sentence|mile|meter|dollar)s?"
)
RESULTS = {"results", "result", "items", "rows", "records", "data", "entries", "hits", "matches"}
"""What any reply's list may be called."""
PHRASE_END = re.compile(r" (?:per|of|in|from|for|that|to|with|at|by|and|or|are|is|as|on)\b.*")


@dataclass(frozen=True)
class Quantity:
    most: int
    unit: str
    """Empty if no noun follows."""
    is_cap: bool
    """It is called a maximum. "The last 5" and "1 to 5" only imply one."""
    is_range: bool
    sentence: str
    before: str
    words: str
    after: str


def quantities(text: str) -> Iterator[Quantity]:
    """Those that hold for every call."""
    for sentence in prose.sentences(re.sub(r"(?i)\b(max)\.", r"\1", text)):
        sentence, *of_each = _EACH_RESULT.split(sentence)
        clauses = (_DEFAULT.sub("", sentence), *(_AROUND.sub("", part) for part in of_each))
        if any(map(_QUALIFIED.search, clauses)):
            continue
        usual = {prose.number(number) for number in _DEFAULT.findall(sentence)}
        matches = {m.start("count"): m for form in _FORMS[::-1] for m in form.finditer(sentence)}
        for _, found in sorted(matches.items()):
            most, parts = prose.number(found["count"]), found.groupdict()
            # "Up to 10 (default 10)" tells what a call gets that asks for no number.
            if most and (most not in usual or "max" in found[0].lower()):
                yield Quantity(
                    most,
                    head(found["noun"] + "s" * ("one" in parts)),
                    bool(parts.get("cap")),
                    bool(parts.get("range")),
                    sentence,
                    sentence[: found.start()],
                    found[0],
                    sentence[found.end() :],
                )


def head(phrase: str) -> str:
    """The noun of " most recent events in the log"."""
    words = PHRASE_END.sub("", phrase.lower()).split()
    plural = (word for word in words if word.endswith("s") and not word.endswith("ss"))
    noun = next(plural, "".join(words[-1:]))
    return "characters" if noun == "chars" else noun


def counts_things(noun: str) -> bool:
    """Records, and not time, size or depth."""
    return not _NO_THINGS.fullmatch(noun)
