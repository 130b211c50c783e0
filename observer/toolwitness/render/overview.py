"""The table of several servers, and the list of those that are installed."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolwitness.render import grouping
from toolwitness.render.finding import COLOURS
from toolwitness.render.terminal import Style
from toolwitness.review import tally
from toolwitness.review.outcome import Outcome, Review
from toolwitness.settings import Target
from toolwitness.targets.identity import public_url
from toolwitness.targets.installed import Installed
from toolwitness.text.escape import json_document, shorten, visible
from toolwitness.text.words import counted, listed
from toolwitness_policies.digest import canonical
from toolwitness_policies.report import Report

HEADS = ("Server", "Verdict", "Can do", "Broke", "Not measured", "Tokens")
NOT_RUN = "NOT RUN"
_CHARACTERS_PER_TOKEN = 4


class Row(NamedTuple):
    """Nothing is escaped yet."""

    cells: tuple[str, ...]
    remarks: tuple[str, ...]


def listing_tokens(review: Review) -> int:
    """About what its tools and instructions take of a model's context."""
    trace = review.audit.trace
    size = len(canonical(list(trace.tools))) + len(trace.server.instructions)
    return size // _CHARACTERS_PER_TOKEN


def row_of(review: Review) -> Row:
    report = review.report
    rules = Counter(claim.rule for claim in tally.violations(report))
    broke = [rule + f" ({number})" * (number > 1) for rule, number in rules.items()]
    tokens = f"{float(f'{listing_tokens(review):.2g}'):,.0f}"
    cells = (_can_do(report), listed(broke, 3) or "nothing", _not_measured(report), f"~{tokens}")
    remarks = (report.server.older_dependencies, *(h.text for h in report.hazards[:2]))
    return Row((review.title, report.verdict, *cells), tuple(filter(None, remarks)))


def rows(outcome: Outcome) -> list[Row]:
    return [row_of(review) for review in outcome.reviews] + [
        Row((server.name, NOT_RUN, "", "", "all", ""), (server.error.cause,))
        for server in outcome.unaudited
    ]


def _can_do(report: Report) -> str:
    if report.server.remote:
        return "not seen"
    parts = []
    for label, group in grouping.capabilities(report).items():
        names = [each.subject for each in group]
        if label == "contacts":
            label += f" {counted(len(names), 'host') if names[1:] else shorten(names[0], 30)}"
        parts.append(label)
    return ", ".join(parts) or "nothing seen"


def _not_measured(report: Report) -> str:
    numbers = {
        "claim": tally.claim_counts(report)["UNMEASURED"],
        "tool": tally.tool_counts(report)["UNMEASURED"],
    }
    return (
        ", ".join(counted(number, noun) for noun, number in numbers.items() if number) or "nothing"
    )


def as_text(outcome: Outcome, style: Style) -> Iterator[str]:
    table = [Row(HEADS, ()), *rows(outcome)]
    shown = [[shorten(visible(cell), 60) for cell in row.cells] for row in table]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row, cells in zip(table, shown, strict=True):
        name, verdict, *rest = (c.ljust(width) for c, width in zip(cells, widths, strict=True))
        colour = next((c for each, c in COLOURS.items() if each == row.cells[1]), None)
        line = "  ".join((name, style.paint(verdict, colour), *rest)).rstrip()
        yield style.paint(line, "bold" if row.cells is HEADS else None)
        for remark in row.remarks:
            yield from style.hang("  ! ", remark, "red" if colour else "dim")


def installed_list(servers: Sequence[Installed], format: str, style: Style) -> str:
    """The targets must be masked."""
    entries = [
        {
            "name": each.name,
            "clients": list(each.clients),
            "launch": _launch(each.found) if isinstance(each.found, Target) else None,
            "left_out": None if isinstance(each.found, Target) else each.found.cause,
        }
        for each in servers
    ]
    if format == "json":
        return json_document({"format": "toolwitness.installed/1", "servers": entries})
    lines = []
    for each, entry in zip(servers, entries, strict=True):
        lines += style.hang("", f"{each.name}, in {' and '.join(each.clients)}", colour="bold")
        lines += style.hang("  ", str(entry["launch"] or entry["left_out"]))
    return "\n".join(lines) + "\n"


def _launch(target: Target) -> str:
    words = filter(None, (target.image, *target.command))
    return public_url(target.url) if target.url else shlex.join(words)
