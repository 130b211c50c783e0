"""The end of an audit: the baseline, the bundle, the report and the exit code."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from toolwitness.audit.result import Audit
from toolwitness.bundle.folder import check_destination
from toolwitness.bundle.masking import mask_audit
from toolwitness.cli.console import show_error, show_note
from toolwitness.errors import Exit, UsageError
from toolwitness.render.review import Gate, Outcome, Review, Unaudited
from toolwitness.render.terminal import style_for, write_document, write_text
from toolwitness_policies.report import Severity

if TYPE_CHECKING:
    from toolwitness.baseline.file import BaselineFile


@dataclass(frozen=True, kw_only=True)
class Output:
    """The options that say what becomes of an audit."""

    format: str = "text"
    verbose: bool = False
    out: Path | None = None
    baseline: Path | None = None
    update_baseline: bool = False
    fail_on: str = "low"
    strict: bool = False
    min_exercised: float | None = None

    def check(self) -> None:
        """Raises UsageError now for what would otherwise fail after the audit."""
        self.open_baseline()
        if self.out is None:
            return
        check_destination(self.out)
        if self.baseline and self.baseline.resolve().is_relative_to(self.out.resolve()):
            raise UsageError(
                f"the baseline {self.baseline} lies in {self.out}, which --out replaces",
                "Keep the baseline outside the bundle.",
            )

    def open_baseline(self) -> "BaselineFile | None":
        if self.baseline is not None:
            from toolwitness.baseline.file import BaselineFile

            return BaselineFile(self.baseline, create=self.update_baseline)
        if self.update_baseline:
            raise UsageError("--update-baseline needs a file", "Add --baseline FILE.")
        return None

    @property
    def gate(self) -> Gate:
        fail_on = cast(Severity, str(self.fail_on))
        return Gate(fail_on=fail_on, strict=self.strict, min_exercised=self.min_exercised)


def finish(audits: Sequence[Audit], output: Output, unaudited: Sequence[Unaudited] = ()) -> Exit:
    """`unaudited` are the servers, of several, that could not be audited."""
    reviews = tuple(Review(mask_audit(audit), output.gate) for audit in audits)
    return conclude(Outcome(reviews, tuple(unaudited)), output)


def conclude(outcome: Outcome, output: Output) -> Exit:
    """As `finish`, for audits that are masked already."""
    failure = None
    try:
        outcome = with_baseline(outcome, output)
        if output.update_baseline:
            show_note(f"Wrote the baseline {output.baseline}.")
        if output.out is not None and outcome.reviews:
            from toolwitness.bundle.write import write_bundle

            outcome = write_bundle(outcome, output.out)
    except UsageError as error:
        failure = error  # The audit took time, so its report is still shown.
    _show(outcome, output)
    if failure:
        show_error(failure)
        return failure.exit_code
    return outcome.exit


def with_baseline(outcome: Outcome, output: Output) -> Outcome:
    baseline = output.open_baseline()
    if baseline is None:
        return outcome
    from toolwitness.baseline.audits import hold, record

    reviews = []
    for review in outcome.reviews:
        key = baseline.key(review.audit.target.name, alone=outcome.single)
        if output.update_baseline:
            record(review.audit, baseline, key)
        audit, comparison = hold(review.audit, baseline, key)
        reviews.append(replace(review, audit=audit, baseline=comparison))
    if output.update_baseline:
        baseline.save()
    return replace(outcome, reviews=tuple(reviews))


def _show(outcome: Outcome, output: Output) -> None:
    from toolwitness.render.formats import render

    report = render(outcome, output.format, style=style_for(sys.stdout), verbose=output.verbose)
    show_report(report, output, outcome.exit, outcome.reasons())


def show_report(report: str, output: Output, code: Exit, reasons: Sequence[str]) -> None:
    if output.format == "text":
        write_text(report)
        return
    write_document(report)
    for reason in reasons:
        show_note(f"Failed (exit {code:d}): {reason}")
