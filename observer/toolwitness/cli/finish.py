"""The end of an audit: the baseline, the bundle, the report and the exit code."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from toolwitness.audit.result import Audit
from toolwitness.bundle.folder import check_destination
from toolwitness.bundle.masking import mask, mask_audit
from toolwitness.cli.console import show_error, show_note
from toolwitness.errors import Exit, UsageError
from toolwitness.outputs import reserved
from toolwitness.render.review import Gate, Outcome, Review, Unaudited
from toolwitness.render.terminal import style_for, write_document, write_text
from toolwitness.settings import Target
from toolwitness_policies.report import Severity
from toolwitness_policies.trace import Trace

if TYPE_CHECKING:
    from toolwitness.baseline.file import BaselineFile

Admit = Callable[[Target, Trace], None]
"""Raises UsageError if --out holds the bundle of another server than this one."""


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

    @contextmanager
    def reserved(self, targets: Sequence[Target]) -> Iterator[Admit]:
        """Checks the options, and keeps other audits out of `out` for the length of the block."""
        self.check()
        if self.out is None:
            yield lambda target, trace: None
            return
        from toolwitness.bundle.destination import Destination

        with reserved(self.out):
            yield Destination(self.out, [mask(target, target) for target in targets]).admit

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
    outcome, failures = keep(outcome, output, show_note)
    _show(outcome, output)  # The audit took time, so its report is shown whatever failed.
    for failure in failures:
        show_error(failure)
    return Exit.USAGE if failures and not outcome.is_partial else outcome.exit


def keep(
    outcome: Outcome, output: Output, tell: Callable[[str], None] = lambda note: None
) -> tuple[Outcome, list[UsageError]]:
    """Applies the baseline and writes the bundle. A failure of one does not cost the other."""
    failures = []
    if output.update_baseline and (reason := _unfit_for_a_baseline(outcome)):
        tell(f"The baseline {output.baseline} was not written: {reason}.")
        exists = output.baseline is not None and output.baseline.exists()
        output = replace(
            output, update_baseline=False, baseline=output.baseline if exists else None
        )
    try:
        outcome = _with_baseline(outcome, output)
        if output.update_baseline:
            tell(f"Wrote the baseline {output.baseline}.")
    except UsageError as error:
        failures.append(error)
    if output.out is not None and outcome.reviews:
        from toolwitness.bundle.destination import store

        outcome, failure = store(outcome, output.out)
        place = outcome.reviews[0].bundle
        if failure:
            failures.append(failure)
        elif place and not place.is_relative_to(output.out):
            place = place if outcome.single else place.parent
            tell(f"{output.out} keeps its earlier bundle. This run's is in {place}.")
    return outcome, failures


def _unfit_for_a_baseline(outcome: Outcome) -> str:
    if outcome.is_partial:
        return "the audit was interrupted"
    if not any(tool.exercised for review in outcome.reviews for tool in review.report.tools):
        return "no tool did real work"
    return ""


def _with_baseline(outcome: Outcome, output: Output) -> Outcome:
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
