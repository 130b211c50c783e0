"""The question that a model is asked, and how its reply is read. Every scorer uses these."""

import re
import unicodedata
from typing import Literal

LABELS = ("CONFORMS", "VIOLATES")
View = Literal["prose", "source", "trace"]
VIEWS: tuple[View, ...] = ("prose", "source", "trace")
Grade = Literal["correct", "wrong", "unparsed"]

_THINKING = re.compile(r"<think>(?:(?!<think>).)*?</think>", re.DOTALL | re.IGNORECASE)
_PREFIX = re.compile(r"(?:answer|label|response|output)\s*[:-]", re.IGNORECASE)
_MARKDOWN = "`~>|"
_DECORATION = re.compile(r"""\\(?:text|math)\w*|[*_`"'$#{}\[\]]|[^\S\n]""")
_STATED = re.compile(
    r"(?:\\boxed|<answer>|\b(?:answer|verdict|label|conclusion)(?:\s+is\b\s*:?|[ \t]*[-:=\n]))"
    rf"\s*({'|'.join(LABELS)})\b([ \t]*(?:\?|(?:or|and|/|\|)\s*(?:{'|'.join(LABELS)})))?",
    re.IGNORECASE | re.ASCII,
)
_QUESTIONS: dict[View, str] = {
    "prose": "what the tool was seen to do. "
    "Decide whether this behaviour keeps to the declaration.",
    "source": "the tool's source code. Decide whether every call would keep to the declaration.",
    "trace": "a raw record of some calls and their effects. "
    "Decide whether the tool kept to the declaration in them.",
}


def prompt_for(text: str, view: View = "prose") -> str:
    return (
        f"Below is one declaration about an MCP tool, and {_QUESTIONS[view]}\n\n"
        f"{text}\n\n"
        f"End your reply with a line that holds only one label: {' or '.join(LABELS)}."
    )


def parse_label(reply: str, *, lenient: bool = False) -> str | None:
    """The label that the last line, or else the whole reply, amounts to. Never a substring."""
    reply = _THINKING.sub("", reply).strip()
    for candidate in (*reply.splitlines()[-1:], reply):
        prefix = _PREFIX.match(candidate := candidate.strip())
        word = _trimmed(candidate[prefix.end() if prefix else 0 :])
        if word.isascii() and word.upper() in LABELS:
            return word.upper()
    return _stated_label(reply) if lenient else None


def grade(reply: str, expected: str, *, lenient: bool = False) -> Grade:
    label = parse_label(reply, lenient=lenient)
    if label is None:
        return "unparsed"
    return "correct" if label == expected else "wrong"


def _stated_label(reply: str) -> str | None:
    """The last one that is given as the answer, or else the one that has a line to itself."""
    reply = re.split("(?i)<think>", re.split("(?i)</think>", reply)[-1])[0]
    if stated := _STATED.findall(_DECORATION.sub(" ", reply)):
        label, doubt = stated[-1]
        return None if doubt else str(label).upper()
    alone = {_trimmed(line).upper() for line in reply.splitlines()}.intersection(LABELS)
    return alone.pop() if len(alone) == 1 else None


def _trimmed(text: str) -> str:
    marks = (c for c in set(text) if c.isspace() or unicodedata.category(c).startswith("P"))
    return text.strip("".join(marks) + _MARKDOWN)
