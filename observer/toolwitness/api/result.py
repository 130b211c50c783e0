"""A finished audit, as the API gives it."""

from typing import Literal, get_args

from toolwitness.api.launch import check_choice
from toolwitness.render.finding import render_claim
from toolwitness.render.formats import render
from toolwitness.review.outcome import Outcome, Review
from toolwitness.text.escape import visible
from toolwitness_policies.report import Claim, ToolResult, Verdict

Format = Literal["text", "json", "markdown", "html", "sarif", "junit"]


class AuditResult:
    """Made by `audit_server` and `read_result`. The caller's secrets are masked in it."""

    def __init__(self, review: Review) -> None:
        self._review = review

    def __repr__(self) -> str:
        reasons = "; ".join(problem.text for problem in self._review.problems)
        return visible(f"<AuditResult {self._review.title}: {self.verdict}; {reasons or 'passed'}>")

    @property
    def verdict(self) -> Verdict:
        """Of the whole server, whatever the baseline excuses."""
        return self._review.report.verdict

    @property
    def passed(self) -> bool:
        """There are no `failures` and no `problems`: the command would exit with 0."""
        return not self._review.problems

    @property
    def claims(self) -> tuple[Claim, ...]:
        return self._review.report.claims

    @property
    def tools(self) -> tuple[ToolResult, ...]:
        return self._review.report.tools

    @property
    def failures(self) -> tuple[Claim, ...]:
        """The violations that neither the baseline nor `fail_on` excuses, the worst first."""
        return tuple(self._review.failing)

    @property
    def problems(self) -> tuple[str, ...]:
        """What else fails the audit: new effects, stale entries, or too little measured."""
        return tuple(self._review.warnings())

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the baseline could not check, which does not fail the audit."""
        return tuple(self._review.baseline_remarks())

    def explain(self, claim: Claim) -> str:
        """A claim with its evidence, as the text report shows it. Safe to print."""
        if claim.verdict != "VIOLATES":
            return render_claim(claim)
        text = render_claim(claim, repeat=self._review.repeat(claim))
        excuse = self._review.excuse(claim)
        return f"({visible(excuse)}) {text}" if excuse else text

    def render(self, *, format: Format = "text", verbose: bool = False) -> str:
        """The whole report."""
        check_choice("format", format, get_args(Format))
        return render(Outcome((self._review,)), format, verbose=verbose)
