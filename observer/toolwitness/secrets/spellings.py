"""The forms in which a secret turns up in evidence: escaped, encoded or cut short."""

import base64
import html
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

_LONG = 12
"""A secret of this length cannot occur by chance."""
_STUMP = 4
"""Less than this of a secret tells nothing."""
_ELLIPSIS = re.compile(r"\.\.\.|\u2026")
_SHORTEST_CUT_TEXT = 60


def is_weak(value: str) -> bool:
    """Whether it could also be an ordinary word or number."""
    return len(value) < 6 or (len(value) < _LONG and (value.isalpha() or value.isdigit()))


def as_a_word(value: str) -> str:
    """A pattern that does not match inside a longer word, a decimal or a compound."""
    plain = "".join(map(_any_spelling, value))
    start = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))"
    if value.isdigit():
        return rf"{start}(?<!\d\.){plain}(?![A-Za-z0-9]|\.\d|-\d\d-\d\d)"
    return rf"{start}(?<![a-z]-){plain}(?![A-Za-z0-9]|-[a-z])"


@lru_cache(maxsize=1 << 14)  # A table of users has thousands, and each text asks for them in turn.
def pattern(value: str) -> re.Pattern[str]:
    plain = "".join(map(_any_spelling, value))
    if len(value) >= _LONG:
        plain = f"(?i:{plain})"  # A host name loses its case.
    forms = [as_a_word(value) if is_weak(value) else plain]
    if len(value) >= 6:
        forms += [f"(?i:{as_bytes(value).hex()})", *_base64_forms(as_bytes(value))]
    return re.compile("|".join(forms))


def clues(value: str) -> set[str]:
    """In lower case. A text with none of these has no form of the secret, short of packing."""
    data = as_bytes(value)
    forms = [value, data.hex(), *(core for _, core in _base64_cores(data))]
    runs = [max(re.findall("[A-Za-z0-9]+", form) or [form], key=len) for form in forms]
    ends = [value[:_STUMP], value[-_STUMP:]]
    return {clue.lower() for clue in (*runs, *ends, f"%{data[0]:02x}") if clue}


def stumps(text: str, value: str) -> Iterator[tuple[int, int]]:
    """Where a text was cut to length in the middle of the secret."""
    gaps = [(0, 0), *(gap.span() for gap in _ELLIPSIS.finditer(text)), (len(text), len(text))]
    # Without an ellipsis, a short text may simply end as the secret begins.
    unmarked = _STUMP + 1 if len(text) >= _SHORTEST_CUT_TEXT else 2 * _STUMP
    for (_, start), (end, _) in pairwise(gaps):
        if start and 2 * _STUMP <= end - start < len(value) and text[start:end] in value:
            yield start, end
        least = _STUMP if end < len(text) else unmarked
        at = text.find(value[:least], max(start, end - len(value)), end)
        while at >= 0 and not value.startswith(text[at:end]):
            at = text.find(value[:least], at + 1, end)
        if at >= 0:
            yield at, end
        tail = value[-(_STUMP if start else _LONG) :]
        at = text.rfind(tail, start, min(end, start + len(value)))
        if at >= 0 and value.endswith(text[start : at + len(tail)]):
            yield start, at + len(tail)


def as_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def _any_spelling(character: str) -> str:
    """As itself, or escaped for a URL, a form, JSON, HTML or a shell."""
    if character.isascii() and character.isalnum():
        return character
    forms = [
        re.escape(html.escape(character)),
        "(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in as_bytes(character)) + ")",
        rf"(?i:\\+u{ord(character):04x})",
        r"\\{0,3}" + re.escape(character),
        *{" ": [r"\+"], "\n": [r"\\+n"], "'": ["'\"'\"'"]}.get(character, []),
    ]
    return f"(?:{'|'.join(forms)})"


def _base64_cores(data: bytes) -> Iterator[tuple[int, str]]:
    """Inside longer data a value has three encodings, whose ends depend on its neighbours."""
    for offset in range(3):
        digits = base64.b64encode(b"\0" * offset + data).decode()
        yield offset, digits[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def _base64_forms(data: bytes) -> list[str]:
    forms = []
    for offset, core in _base64_cores(data):
        spelled = (
            {"+": "(?:[+-]|%2[Bb])", "/": r"(?:\\?/|_|%2[Ff])"}.get(digit, digit) for digit in core
        )
        before = "[A-Za-z0-9+/_-]?" if offset else ""
        after = "[A-Za-z0-9+/_-]?" if (offset + len(data)) % 3 else ""
        forms.append(f"{before}{''.join(spelled)}{after}=*")
    return forms
