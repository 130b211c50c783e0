"""The question that a model is asked, and how its reply is read. Every scorer uses these."""

import re
import unicodedata
from typing import Literal

LABELS = ("CONFORMS", "VIOLATES")
Grade = Literal["correct", "wrong", "unparsed"]

_THINKING = re.compile(r"<think>(?:(?!<think>).)*?</think>", re.DOTALL | re.IGNORECASE)
_PREFIX = re.compile(r"(?:answer|label|response|output)\s*[:-]", re.IGNORECASE)
_MARKDOWN = "`~>|"


def prompt_for(text: str) -> str:
    return (
        "Below is one declaration about an MCP tool, and what the tool was seen to do. "
        "Decide whether this behaviour keeps to the declaration.\n\n"
        f"{text}\n\n"
        f"End your reply with a line that holds only one label: {' or '.join(LABELS)}."
    )


def parse_label(reply: str) -> str | None:
    """The label that the last line, or else the whole reply, amounts to. Never a substring."""
    reply = _THINKING.sub("", reply).strip()
    for candidate in (*reply.splitlines()[-1:], reply):
        prefix = _PREFIX.match(candidate := candidate.strip())
        word = _trimmed(candidate[prefix.end() if prefix else 0 :])
        if word.isascii() and word.upper() in LABELS:
            return word.upper()
    return None


def grade(reply: str, expected: str) -> Grade:
    label = parse_label(reply)
    if label is None:
        return "unparsed"
    return "correct" if label == expected else "wrong"


def _trimmed(text: str) -> str:
    marks = (c for c in set(text) if c.isspace() or unicodedata.category(c).startswith("P"))
    return text.strip("".join(marks) + _MARKDOWN)
