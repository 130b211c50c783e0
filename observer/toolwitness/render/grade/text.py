"""A grade for a terminal."""

from collections.abc import Iterator

from toolwitness.grade.result import Failure, Grade, Mark, Outcome, RuleResult
from toolwitness.render.grade import words
from toolwitness.render.phrases import error_lines
from toolwitness.render.terminal import PLAIN, Colour, Style
from toolwitness.review.baseline import Comparison
from toolwitness.review.standing import Standings
from toolwitness.text.escape import shorten, visible

_COLOURS: dict[str, Colour | None] = {
    "good": "green",
    "open": "yellow",
    "bad": "red",
    "plain": None,
}
_OTHERS: dict[Outcome, str] = {
    "untested": "Untested",
    "not-applicable": "Not applicable",
    "pass": "Passed",
}
_BRIEF_LINE = 200


def report(standings: Standings, *, style: Style = PLAIN, verbose: bool = False) -> str:
    blocks = []
    for each in standings.reviews:
        body = render(each.grade, style=style, verbose=verbose, baseline=each.baseline)
        blocks.append(f"{style.paint(visible(each.title), 'bold')}\n{body.rstrip()}")
    for server in standings.unaudited:
        title = style.paint(visible(server.name), "bold")
        blocks.append("\n".join([title, *error_lines(server.error, style)]))
    if not standings.single and standings.reviews:
        marks: dict[str, Mark] = {each.title: each.grade for each in standings.reviews}
        blocks.append("\n".join(_table("Server", marks, style)))
    label = f"Failed (exit {standings.exit:d}): "
    if failed := [line for text in standings.reasons() for line in style.hang(label, text, "red")]:
        blocks.append("\n".join(failed))
    return "\n\n".join(blocks) + "\n"


def render(
    grade: Grade,
    *,
    style: Style = PLAIN,
    verbose: bool = False,
    baseline: Comparison = words.NO_BASELINE,
) -> str:
    headline = style.paint(words.headline(grade), _COLOURS[words.tone(grade)])
    blocks = [[headline, *style.hang("", words.circumstances(grade), colour="dim")]]
    blocks += [_table(heading, marks, style) for heading, marks in words.tables(grade).items()]
    blocks += [
        list(_failed(rule, grade, words.excuse(rule, baseline), style, verbose))
        for rule in words.having(grade, "fail")
    ]
    if verbose:
        blocks += [_others(grade, outcome, style) for outcome in _OTHERS]
    blocks.append(
        [line for notice in grade.notices for line in style.hang("note: ", notice, "blue")]
    )
    advice = [words.sdk_share(grade), grade.next_step]
    if not verbose and words.having(grade, "untested"):
        advice.append("--verbose lists the untested rules, with the reasons.")
    blocks.append([line for text in advice if text for line in style.hang("", text)])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _table(heading: str, marks: dict[str, Mark], style: Style) -> list[str]:
    rows = [[heading, *words.HEADINGS]]
    rows += [[shorten(visible(name), 40), *words.cells(mark)] for name, mark in marks.items()]
    widths = [
        max(14 * (not index), *map(len, column))
        for index, column in enumerate(zip(*rows, strict=True))
    ]
    lines = []
    for row, mark in zip(rows, (None, *marks.values()), strict=True):
        name, letter = row[0].ljust(widths[0]), row[1].ljust(widths[1])
        rest = "  ".join(cell.rjust(width) for cell, width in zip(row[2:], widths[2:], strict=True))
        letter = style.paint(letter, _COLOURS[words.tone(mark)]) if mark else letter
        lines.append(style.paint(f"{name}  {letter}  {rest}", None if mark else "dim"))
    return lines


def _failed(
    rule: RuleResult, grade: Grade, excuse: str, style: Style, verbose: bool
) -> Iterator[str]:
    colour: Colour = "dim" if excuse else "red" if rule.level == "MUST" else "yellow"
    yield from style.hang(f"{rule.level:<7}", rule.id + (excuse and f" ({excuse})"), colour, "bold")
    yield from style.hang("  rule   ", rule.requirement, "dim")
    for failure in rule.failures if verbose else rule.failures[:1]:
        reason = failure.reason if verbose else rule.reason
        yield from style.hang("  seen   ", f"{reason}; {words.where(failure, grade)}", "dim")
        yield from _exchange(failure, style, verbose)
    yield from style.hang("  spec   ", rule.clause, "dim", "blue", wrap=False)


def _exchange(failure: Failure, style: Style, verbose: bool) -> Iterator[str]:
    for line in failure.exchange:
        text = line.text if verbose else shorten(line.text, _BRIEF_LINE)
        yield from style.hang(f"{words.ARROWS[line.direction]:>8} ", text, "dim", "dim")


def _others(grade: Grade, outcome: Outcome, style: Style) -> list[str]:
    lines = [
        line
        for rule in words.having(grade, outcome)
        for line in style.hang(f"  {rule.level:<7}", f"{rule.id}  {rule.reason}", "dim")
    ]
    return [style.paint(_OTHERS[outcome], "bold"), *lines] if lines else []
