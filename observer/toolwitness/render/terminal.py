"""Colour and line wrapping, which only a terminal gets, and writing to a stream."""

import os
import select
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TextIO

from toolwitness.errors import UsageError
from toolwitness.text.escape import visible

Colour = Literal["bold", "dim", "red", "green", "yellow", "blue"]
_CODES: dict[Colour, str] = {
    "bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33", "blue": "34",
}  # fmt: skip
_WIDEST = 120
_NARROWEST_TEXT = 30


class ReaderGone(Exception):
    """The other end of a pipe was closed, as by `head`."""


@dataclass(frozen=True)
class Style:
    colour: bool = False
    width: int | None = None
    """None leaves lines whole, so that a log can be searched."""

    def paint(self, text: str, colour: Colour | None) -> str:
        """The text must be inert already."""
        if self.colour and colour and text:
            return f"\x1b[{_CODES[colour]}m{text}\x1b[0m"
        return text

    def hang(
        self,
        label: str,
        text: str,
        label_colour: Colour | None = None,
        colour: Colour | None = None,
        *,
        wrap: bool = True,
    ) -> list[str]:
        """A label, then any text, made inert and wrapped under its own start."""
        lines = [visible(text)]
        if wrap and self.width:
            room = max(self.width - len(label), _NARROWEST_TEXT)
            lines = textwrap.wrap(lines[0], room, break_on_hyphens=False) or [""]
        labels = [self.paint(label, label_colour)] + [" " * len(label)] * (len(lines) - 1)
        return [(a + self.paint(b, colour)).rstrip() for a, b in zip(labels, lines, strict=True)]


PLAIN = Style()


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def style_for(stream: TextIO) -> Style:
    if not is_terminal(stream):
        return PLAIN
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    return Style(colour=not os.environ.get("NO_COLOR"), width=width)


def check_stdout() -> None:
    """Raises UsageError now if a report could not be written later."""
    remedy = "Send it to a terminal, a file or /dev/null."
    if sys.stdout is None:
        raise UsageError("The output cannot be written: stdout is closed.", remedy)
    try:
        os.write(1, b"")
    except OSError as error:
        raise UsageError(f"The output cannot be written: {error.strerror}.", remedy) from None


def check_reader() -> None:
    """Raises UsageError if stdout is a pipe that nobody reads."""
    if hasattr(select, "poll"):
        poll = select.poll()
        poll.register(1, select.POLLOUT)
        if any(events & select.POLLERR for _, events in poll.poll(0)):
            cause = "The output cannot be written: the pipe is closed."
            raise UsageError(cause, "Check the command that is meant to read it.")


def write_text(text: str, stream: TextIO | None = None) -> None:
    """Text for a person, in the stream's own encoding. The default stream is stdout."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    with _writing(stream):
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))


def write_document(text: str) -> None:
    """A document on stdout, in UTF-8 whatever the locale."""
    with _writing(sys.stdout):
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


@contextmanager
def _writing(stream: TextIO) -> Iterator[None]:
    """Left as an OSError, a failure would exit with 1 and pass for a violation."""
    try:
        yield
        stream.flush()
    except OSError as error:
        # Otherwise the interpreter fails again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):
            raise ReaderGone from None
        cause = f"The output cannot be written: {error.strerror}."
        raise UsageError(cause, "Make room, or send it elsewhere.") from None
