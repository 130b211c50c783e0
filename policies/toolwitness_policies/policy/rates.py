"""Rate limits as people write them: `10/min`, `5 calls per 30 seconds`."""

import re
from typing import NamedTuple

_UNITS = {
    name: seconds
    for seconds, names in (
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
    )
    for name in names.split()
}
_RATE = re.compile(
    r"(\d{1,9}|\d{1,3}(?:,\d{3}){1,2}) ?(?:calls?|requests?|reqs?)? ?(?:/|per |every |an? ) ?"
    r"(\d{1,9}(?:\.\d+)?)? ?([a-z]+)"
)


class Rate(NamedTuple):
    calls: int
    seconds: float


def parse_rate(text: str) -> Rate:
    """Raises ValueError."""
    parts = _RATE.fullmatch(" ".join(text.lower().split()))
    if parts and parts[3] in _UNITS:
        rate = Rate(int(parts[1].replace(",", "")), float(parts[2] or 1) * _UNITS[parts[3]])
        if rate.calls and rate.seconds:
            return rate
    raise ValueError(f"{text!r} is not a rate limit. Write one such as 10/min, 5/30s or 100/hour")
