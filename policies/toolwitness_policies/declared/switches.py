"""What the arguments and variables that a server is started with declare."""

import re
from collections.abc import Iterator, Mapping, Sequence

from toolwitness_policies.names import words_of

_READ_ONLY = r"read ?only"
_WHAT = r"(?:operations|access|tools)"
_SWITCH = re.compile(
    rf"(?:\w+ )*?(?:{_READ_ONLY}|(?:no|disable) writes?)(?: mode| enabled| {_WHAT})?"
)
_PERMISSION = re.compile(
    rf"(?:\w+ )*?(?:(?:allow|enable) writes?(?: {_WHAT})?|writes? (?:enabled|allowed))"
)
# A word before it may turn it round, or make it one part's: `--no-read-only`, `--mount-readonly`.
_NOT_THE_SERVERS = re.compile(
    r"\b(?:no|not|non|disable|skip|ignore|allow|include|approve|mount|rootfs)\b.*only"
    r"|\b(?:cache|config|logs?)\b"
)
_MODE = re.compile(r"(?:\w+ )*(?:mode|access|permissions?|access level)")
_ON = ("1", "true", "yes", "on", "enabled")
_OFF = ("0", "false", "no", "off", "disabled")


def read_only_switch(command: Sequence[str], env: Mapping[str, str]) -> str:
    """As it was written, or empty. The last word on it counts, and arguments come last."""
    found = ""
    for name, value, text in (*((n, v, f"{n}={v}") for n, v in env.items()), *_options(command)):
        words, value = " ".join(words_of(name[:200])), value.strip().lower()
        if _SWITCH.fullmatch(words) and not _NOT_THE_SERVERS.search(words):
            found = text if value in _ON else ""
        elif _PERMISSION.fullmatch(words) and not _NOT_THE_SERVERS.search(words):
            found = text if value in _OFF else ""
        elif _MODE.fullmatch(words) and re.fullmatch(r"read[-_ ]?only", value):
            found = text
    return found


def _options(command: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    for word, following in zip(command, (*command[1:], ""), strict=False):
        name, equals, value = word.partition("=")
        if equals:
            yield name, value, word
        elif word.startswith("-"):
            is_its_value = following.lower() in _ON + _OFF or re.match("(?i)read.?only$", following)
            yield (word, following, f"{word} {following}") if is_its_value else (word, "on", word)
