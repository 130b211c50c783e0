"""The Markdown report, for a pull request or a job summary."""

from collections.abc import Iterable, Iterator, Sequence

from toolwitness.render import grouping, phrases
from toolwitness.render.finding import render_claim
from toolwitness.review import tally
from toolwitness.review.outcome import PARTIAL, Outcome, Review
from toolwitness.text.escape import markdown, markdown_block, markdown_code, shorten
from toolwitness.text.words import listed
from toolwitness_policies.report import Report

_ITEMS = 20


def render(outcome: Outcome, *, verbose: bool = False) -> str:
    blocks = [] if outcome.single else ["# toolwitness", _overview(outcome)]
    for review in outcome.reviews:
        blocks += _review(review, None if verbose else _ITEMS)
    for server in outcome.unaudited:
        blocks += [f"# {markdown(server.name)}: not audited", markdown_block(str(server.error))]
    if reasons := outcome.reasons():
        blocks += [f"**Failed (exit {outcome.exit:d}):**", _bullets(map(markdown, reasons))]
    return "\n\n".join([*blocks, f"*{phrases.NON_CLAIMS_IN_BRIEF}*"]) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells must be escaped already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def _bullets(items: Iterable[str], limit: int | None = None) -> str:
    lines = [f"- {item}" for item in items]
    if limit is not None and len(lines) > limit + 1:
        lines[limit:] = [f"- and {len(lines) - limit} more"]
    return "\n".join(lines)


def _names(names: Sequence[str], limit: int | None = 8) -> str:
    return listed([markdown_code(name) for name in names], limit)


def _overview(outcome: Outcome) -> str:
    rows = [
        [markdown(r.title), r.report.verdict, *map(str, tally.claim_counts(r.report).values())]
        for r in outcome.reviews
    ]
    rows += [[markdown(server.name), "not audited", "", "", ""] for server in outcome.unaudited]
    return table(["Server", "Verdict", *tally.VERDICTS], rows)


def _review(review: Review, limit: int | None) -> Iterator[str]:
    report = review.report
    counts = ", ".join(f"**{n} {verdict}**" for verdict, n in tally.claim_counts(report).items())
    yield f"# {markdown(review.title)}: {report.verdict}"
    if review.audit.is_partial:
        yield f"**PARTIAL:** {PARTIAL}."
    run = f"{grouping.coverage(report)}; {grouping.effort(report)}"
    yield f"Claims: {counts}. {run}{markdown(grouping.sandbox(report))}."
    yield f"Audited {markdown_code(shorten(report.server.label, 300))}."
    yield "## What the server can do"
    yield _capabilities(report, limit)
    yield from _findings(review, limit is None)
    if report.tools:
        yield from ("## Tools", _tools(report))
    about = [*review.baseline_remarks(), *report.notices]
    sections = {
        "UNMEASURED": _gaps(report),
        "Notes": _attributed(grouping.notes(report)),
        "Seen, but not declared": _attributed(grouping.observations(report)),
        "Ignored by the policy": [markdown(text) for text in grouping.ignored(report)],
        "About this run": [markdown(text) for text in about],
    }
    for title, items in sections.items():
        if items:
            yield from (f"## {title}", _bullets(items, limit))
    if review.grade:
        from toolwitness.render.grade import layouts, outline

        yield layouts.as_markdown(outline.of_grade(review.grade, review.baseline, limit is None))


def _capabilities(report: Report, limit: int | None) -> str:
    lists = [
        _bullets(
            (
                f"**{label}** {markdown_code(grouping.capability_text(each))}, by "
                + (_names(each.tools, 4) or grouping.NO_TOOL)
                for each in group
            ),
            limit and limit // 2,
        )
        for label, group in grouping.capabilities(report).items()
    ]
    return "\n".join(lists) or grouping.no_capabilities(report)


def _findings(review: Review, verbose: bool) -> Iterator[str]:
    if findings := tally.findings(review.report):
        yield "## Findings"
    for claim in findings:
        yield f"### {markdown_code(claim.id)} VIOLATES ({claim.severity})"
        excuse = review.excuse(claim)
        yield markdown(claim.reason + (excuse and f". It does not fail the run: {excuse}"))
        if evidence := render_claim(claim, verbose=verbose).partition("\n")[2]:
            yield markdown_block(evidence)
        yield markdown_block(review.repeat(claim), "sh")


def _tools(report: Report) -> str:
    rows = []
    for tool in grouping.worst_first(report):
        claims = [claim for claim in report.claims if claim.tool == tool.name]
        rules = [", ".join(c.rule for c in claims if c.verdict == v) for v in tally.VERDICTS]
        verdict = "**VIOLATES**" if tool.verdict == "VIOLATES" else tool.verdict
        name = markdown_code(tool.name, in_table=True)
        rows.append([name, verdict, grouping.work(tool), *map(markdown, rules)])
    return table(["Tool", "Verdict", "Real work", "Violates", "Unmeasured", "Conforms to"], rows)


def _gaps(report: Report) -> list[str]:
    return [
        "; ".join(
            _names(tools) + (f" ({markdown(', '.join(rules))})" if rules else "")
            for tools, rules in gap.subjects()
        )
        + f": {markdown(gap.reason)}"
        + (gap.remedy and f"\n  - {markdown(gap.remedy)}")
        for gap in grouping.gaps(report)
    ]


def _attributed(items: list[tuple[str, list[str]]]) -> list[str]:
    return [f"{_names(names, 4)}: {markdown(text)}" for text, names in items]
