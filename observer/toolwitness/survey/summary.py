"""A survey's summary as a table, CSV, JSON and HTML."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

from toolwitness.render import phrases
from toolwitness.render.page import environment, page
from toolwitness.render.terminal import PLAIN, Colour, Style
from toolwitness.survey.results import STATUSES, Result, Status
from toolwitness.text.escape import json_document, shorten, visible
from toolwitness.text.words import counted
from toolwitness_sandbox.codec import to_data

SURVEY_FORMAT = "toolwitness.survey/1"
FILES = {"csv": "summary.csv", "json": "summary.json", "html": "summary.html"}

_COLOURS: dict[Status, Colour] = {
    "VIOLATES": "red", "NOT RUN": "bold", "UNMEASURED": "yellow", "CONFORMS": "green",
}  # fmt: skip
_TONES = {"VIOLATES": "bad", "NOT RUN": "plain", "UNMEASURED": "open", "CONFORMS": "good"}
_COLUMNS = (
    "name", "status", "server", "version", "tools", "exercised", "violates", "conforms",
    "unmeasured", "severity", "findings", "hosts", "seconds", "bundle", "error", "hazards",
)  # fmt: skip
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])""")


def render(
    results: Sequence[Result], format: str, *, pending: int = 0, style: Style = PLAIN
) -> str:
    """`pending` counts the targets that have no result yet."""
    match format:
        case "csv":
            return _csv(results)
        case "json":
            data = {"format": SURVEY_FORMAT, "pending": pending, "results": to_data(tuple(results))}
            return json_document(data)
        case "html":
            return _html(results, pending)
    return _table(results, style)


def _worst_first(results: Sequence[Result]) -> list[Result]:
    def rank(result: Result) -> tuple[int, ...]:
        severities = Counter(finding.severity for finding in result.findings)
        return STATUSES.index(result.status), -severities["high"], -severities["medium"]

    return sorted(results, key=rank)


def _tally(results: Sequence[Result]) -> dict[Status, int]:
    found = Counter(result.status for result in results)
    return {status: found[status] for status in STATUSES}


def _table(results: Sequence[Result], style: Style) -> str:
    tally = (
        style.paint(f"{number} {status}", _COLOURS[status] if number else "dim")
        for status, number in _tally(results).items()
    )
    lines = [f"{counted(len(results), 'target')}: {', '.join(tally)}", ""]
    head = _row("Tools worked", "Violates", "Conforms", "Unmeasured")
    lines.append(style.paint(f"{'Status':<10}{head}Target", "bold"))
    for result in _worst_first(results):
        counts = (len(result.findings), result.conforms, result.unmeasured)
        cells = _row(f"{result.exercised} of {result.tools}", *counts)
        cells = _row("-", "-", "-", "-") if result.status == "NOT RUN" else cells
        status = style.paint(f"{result.status:<10}", _COLOURS[result.status])
        lines.append(f"{status}{cells}{visible(shorten(result.name, 120))}")
        for hazard in result.hazards[:1]:
            lines += style.hang(f"{'':<12}! ", hazard, "red")
    if failed := [result for result in results if result.status == "NOT RUN"]:
        lines += ["", style.paint("NOT RUN", "bold")]
    for result in failed:
        lines += style.hang("  - ", shorten(result.name, 120), colour="bold")
        lines += style.hang("    why:  ", result.error, "blue")
        for last in result.detail.strip().splitlines()[-1:]:
            lines += style.hang("        | ", shorten(last, 200), "blue")
        lines += phrases.remedy_lines("    help: ", result.remedy, style, "blue", wrap=True)
    return "\n".join([*lines, "", *style.hang("", phrases.NON_CLAIMS_IN_BRIEF, colour="dim"), ""])


def _row(tools: str, violates: object, conforms: object, unmeasured: object) -> str:
    return f"  {tools:>12}  {violates:>8}  {conforms:>8}  {unmeasured:>10}  "


def _csv(results: Sequence[Result]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for result in results:
        cells = vars(result) | {
            "violates": len(result.findings),
            "severity": result.findings[0].severity if result.findings else "",
            "findings": shorten(
                " ".join(id for f in result.findings for id in (f.id, *f.shared_with)), 2000
            ),
            "hazards": shorten("; ".join(result.hazards), 2000),
            "hosts": shorten(" ".join(result.hosts), 2000),
        }
        if result.status == "NOT RUN":  # A zero would count as a measurement.
            cells = {column: cells[column] for column in ("name", "status", "error")}
        writer.writerow(_FORMULA.sub(r"\1'", visible(str(cells.get(c, "")))) for c in _COLUMNS)
    return text.getvalue()


def _html(results: Sequence[Result], pending: int) -> str:
    rules = Counter(rule for result in results for rule in {f.rule for f in result.findings})
    ordered = _worst_first(results)
    audited = [result for result in ordered if result.status != "NOT RUN"]
    failed = [result for result in ordered if result.status == "NOT RUN"]
    title = f"Survey of {counted(len(results) + pending, 'server')}"
    template = environment("toolwitness.survey").get_template("summary.html")
    body = template.render(
        title=title,
        tally=_tally(results),
        pending=pending,
        audited=audited,
        failed=failed,
        rules=sorted(rules.items(), key=lambda item: (-item[1], item[0])),
        tones=_TONES,
        phrases=phrases,
    )
    sections = {"audited": audited, "rules": rules, "not-run": failed}
    links = [(id, id.replace("-", " ").capitalize()) for id, items in sections.items() if items]
    return page(title, body, links)
