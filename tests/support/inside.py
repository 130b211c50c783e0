"""Traced steps, written as the lines of a server that ran."""

from dataclasses import replace

from toolwitness.source import code_of, read_source
from toolwitness_policies.inside import Inside, Site


class Program:
    def __init__(self, text, file="server.py"):
        self.file, self.lines = file, text.split("\n")
        self.code = code_of([read_source(file, text)])

    def line(self, words):
        (number,) = (n for n, line in enumerate(self.lines, 1) if words in line)
        return number

    def site(self, kind, subject, deed, *frames):
        stack = tuple(f"{self.file}:{self.line(words)}:0" for words in frames)
        return Site(kind=kind, subject=subject, deed=deed, stack=stack)

    def ran(self, step, *lines, sites=()):
        """The step, having run the innermost block around each line that has these words."""
        blocks = tuple(
            [b.id for b in self.code.blocks if b.place.line <= self.line(words) <= b.last_line][-1]
            for words in lines
        )
        return replace(step, inside=Inside(blocks=blocks, sites=tuple(sites)))
