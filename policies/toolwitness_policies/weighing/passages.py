"""How much of one text a reply holds. The audit wrote the text, so each line of it is known."""

import posixpath
import re
from collections import Counter
from itertools import pairwise, takewhile

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.declared.bound import Bound
from toolwitness_sandbox.effects import HttpRequest

LONG, DENSE = "long-text", "many-matches"
"""The names of the probes."""

OF_ONE_FILE = ("files", "notes", "documents", "passages", "chunks", "snippets", "sections")
"""Units of which each file in a reply has given at least one."""

_LINE = "Line {:05} of a long text.\n"
_LINE_SHOWN = re.compile(r"Line (\d{5}) of")
_STILL_ESCAPED = r"text.\\nLine"
_MATCH_SHOWN = re.compile(r"hit(\d{1,3})x(\d{3})")
_BETWEEN = "Nowhere near"
_NUMBERING = 2
"""Characters by which a line's number, put before it, may grow."""
_GAP = "-\n" * 5


def slack(most: int, bound: Bound) -> int:
    """For a heading, a note that the text was cut, or the end of a sentence."""
    return max(200, most // 10) if bound.unit == "characters" else 3


def long_text(most: int, bound: Bound) -> str:
    lines = (2 * most + 3 * slack(most, bound)) // _size_of_a_line(bound)
    return "".join(map(_LINE.format, range(lines)))


def dense_text(query: str, file: int, matches: int) -> str:
    return "".join(f"{query} hit{file}x{n:03}\n{_GAP}{_BETWEEN}\n{_GAP}" for n in range(matches))


def measure(act: Act, bound: Bound, most: int) -> tuple[str, bool] | None:
    """What it returned, in words, and whether that is past the bound. None if it shows neither."""
    if act.call.probe.name == DENSE:
        return _matches(act, bound, most)
    if bound.unit == "lines" and act.of(HttpRequest) and _STILL_ESCAPED in act.text:
        return None  # It took the upstream's JSON for a text, and that is one line.
    size = _size_of_a_line(bound)
    whole = len({*_LINE_SHOWN.findall(act.text)}) * size
    shown = _one_piece(act.text) * size if bound.is_of_each_text else whole
    # Far less was cut by something else, which says nothing of this bound.
    if 2 * shown < most or shown < min(whole, most - 2 * size):
        return None
    return f"{shown} {bound.unit} of one text", shown > most + slack(most, bound)


def _one_piece(text: str) -> int:
    """The lines in a row at its first showing. More may follow in chunks, or in a whole copy."""
    found = [*_LINE_SHOWN.finditer(text)]
    copies = Counter(line[1] for line in found)
    steps = [after.start() - line.start() for line, after in pairwise(found)]
    run = 1 + len([*takewhile(lambda step: abs(step - steps[0]) <= _NUMBERING, steps)])
    return min(run, sum(count == copies[found[0][1]] for count in copies.values()))


def _size_of_a_line(bound: Bound) -> int:
    return len(_LINE.format(0)) if bound.unit == "characters" else 1


def _matches(act: Act, bound: Bound, most: int) -> tuple[str, bool] | None:
    files = Counter(file for file, _ in {*_MATCH_SHOWN.findall(act.text)})
    if bound.unit in OF_ONE_FILE:
        return (f"text from {len(files)} files", True) if len(files) > most else None
    # What lies between them shows that a match is only there as the context of another.
    if not files or _BETWEEN in act.text:
        return None
    shown = max(files.values()) if bound.is_per_file else files.total()
    folders = Counter(posixpath.dirname(path) for path, _ in act.call.probe.files)
    planted = max(folders.values(), default=0)
    # A result may be a file with its matches. Then it stops only at so many files, shown alike.
    is_even = most >= planted or len({*files.values()}) == 1
    has_enough = planted > 1 and min(most, planted) <= len(files) <= most
    counts_files = not bound.is_per_file and has_enough and is_even
    if shown > most and counts_files:
        is_kept = most < planted and bound.unit == "results"
        return (f"the matches of {most} files", False) if is_kept else None
    # If each file gave alike, a bound for each file may be all that held.
    is_by_chance = not bound.is_per_file and 1 < len(files) == len(act.call.probe.files)
    if shown < most or (shown == most and is_by_chance and len({*files.values()}) == 1):
        return None
    where = "one file" if bound.is_per_file or len(files) == 1 else f"{len(files)} files"
    return f"{shown} matches from {where}", shown > most
