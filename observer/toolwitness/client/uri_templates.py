"""URI templates (RFC 6570) with strings for values: filled, strictly or not, and matched."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

_EXPRESSION = re.compile(r"\{([+#./;?&]?)([^{}]{1,200})\}")
_RESERVED = ":/@!$&'()*+,;="
# What an operator puts first, and between its values.
_SIGNS = {"": ("", ","), "+": ("", ","), "#": ("#", ","), "?": ("?", "&")}
_NAMING = (";", "?", "&")


def variables(template: str) -> dict[str, bool]:
    """Each with whether it is required."""
    found = _EXPRESSION.findall(template)
    return {name: sign not in ("?", "&") for sign, names in found for name in _names(names)}


def expanded(template: str, values: Mapping[str, object], *, raw: bool = False) -> str:
    """`raw` leaves slashes and the like as they are, as a client that only joins text does."""

    def fill(found: re.Match[str]) -> str:
        sign = found[1]
        safe = f"{_RESERVED}?#[]%" if sign in ("+", "#") else _RESERVED * raw
        parts = [
            f"{name}=" * (sign in _NAMING) + quote(str(values[name]), safe, errors="replace")
            for name in _names(found[2])
            if name in values
        ]
        first, between = _SIGNS.get(sign, (sign, sign))
        return first + between.join(parts) if parts else ""

    return _EXPRESSION.sub(fill, template)


def matched(template: str, uri: str) -> dict[str, str] | None:
    """The values that give exactly this URI. Each ends where the next fixed text begins."""
    head, *pieces = _EXPRESSION.split(template)
    rest, values = uri.removeprefix(head), {}
    for sign, names, after in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if sign not in _NAMING:
            value, _, rest = rest.partition(after) if after else (rest, "", "")
            value = value.removeprefix(sign.strip("+"))
            values[_names(names)[0]] = value if sign in ("+", "#") else unquote(value)
    return values if uri == expanded(template, values) else None


def _names(text: str) -> list[str]:
    return [re.sub(r"\*$|:\d+$", "", name) for name in text.split(",")]
