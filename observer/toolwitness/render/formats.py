"""An outcome in any format. Each renderer is imported only when it is asked for."""

from toolwitness.render.terminal import PLAIN, Style
from toolwitness.review.outcome import Outcome
from toolwitness.review.standing import Standings


def render(
    outcome: Outcome | Standings,
    format: str,
    *,
    style: Style = PLAIN,
    verbose: bool = False,
    table_only: bool = False,
) -> str:
    if isinstance(outcome, Standings):
        from toolwitness.render.grade import formats

        return formats.render(outcome, format, style=style, verbose=verbose)
    match format:
        case "text":
            from toolwitness.render import text

            return text.render(outcome, style=style, verbose=verbose, table_only=table_only)
        case "json":
            from toolwitness.render import json_report

            return json_report.render(outcome)
        case "markdown":
            from toolwitness.render import markdown

            return markdown.render(outcome, verbose=verbose)
        case "html":
            from toolwitness.render import html

            return html.render(outcome)
        case "sarif" | "junit":
            from toolwitness.render import audit_checks, junit, sarif

            suites = audit_checks.suites(outcome, by_cause=format == "sarif")
            return sarif.render(suites) if format == "sarif" else junit.render(suites)
    raise ValueError(f"unknown report format: {format}")
