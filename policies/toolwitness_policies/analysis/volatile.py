"""Text with its clocks, random values and numbers blanked, for comparing."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, wraps
from typing import TypeVar

from toolwitness_sandbox.markers import PATTERN

MARKER = PATTERN

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:-]\d\d(?:[:-]\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|\b\d{{1,2}} {_MONTH} \d{{4}}\b|\b{_MONTH} +\d{{1,2}}(?:, \d{{4}})?\b"
    r"|\b\d{1,2}/\d{1,2}/\d{4}\b|(?<!\d)(?<!\d\.)20\d{6}T?\d{6}Z?(?!\d)"
    r"|\b\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?"
    r"|(?<![\w.])[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\w)"
)
_RANDOM = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b|\d+\.\d{3,}(?:e-\d+)?",
    re.I,
)
_WITH_DIGIT = re.compile(r"\btmp\w{6,}|\d+\.\d+\w*|\b(?=[^\W\d]*\d)\w+")
_TODAY = 38 * 3600
"""A date without its time, in any zone, is this near to the moment that it stands for."""
_EPOCH = re.compile(r"[12]\d{9}(?=(?:\d{3})*(?:\.|$))")
_SHORT, _LONG = 2000, 20_000

T = TypeVar("T")


def remembered(read: Callable[[str], T]) -> Callable[[str], T]:
    """The same replies and words are read by rule after rule, and in every round of judging."""
    many, few = lru_cache(8192)(read), lru_cache(256)(read)
    return wraps(read)(
        lambda text: (many if len(text) < _SHORT else few if len(text) < _LONG else read)(text)
    )


@remembered
def without_times(text: str) -> str:
    return _TIME.sub("<time>", text)


@remembered
def without_chance(text: str) -> str:
    """Blanks clocks, long fractions and random identifiers. Keeps counts."""
    return _RANDOM.sub("<random>", without_times(text))


@remembered
def shape(text: str) -> str:
    """Blanks every word that holds a digit."""
    return _WITH_DIGIT.sub("#", without_chance(text))


def times_in(text: str) -> list[str]:
    return _TIME.findall(text)


def moments_in(times: Iterable[str]) -> list[float]:
    """Seconds since 1970, of those that are such a number or begin with an ISO date."""
    moments = []
    for time in times:
        if epoch := _EPOCH.match(time):
            moments.append(float(epoch[0]))
            continue
        with suppress(ValueError):
            moment = datetime.fromisoformat(time.replace("/", "-"))
            moments.append(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return moments


def tells(time: str, now: float) -> bool:
    """Whether it could be a reading of the clock at that moment, as far as its form says."""
    if moments := moments_in([time]):
        return abs(moments[0] - now) <= _TODAY
    if year := re.search(r"\d{4}", time):
        return year[0] in {f"{datetime.fromtimestamp(now + s, UTC):%Y}" for s in (-_TODAY, _TODAY)}
    # Opening hours have no seconds.
    hour = re.fullmatch(r"(\d+):(\d+)(?: ?[AP]M)?", time)
    return not hour or (now // 60 - int(hour[1]) * 60 - int(hour[2])) % 720 <= 2
