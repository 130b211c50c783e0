"""A finished audit's way through the baseline and the bundle to its exit code."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from toolwitness.audit.masking import mask_audit
from toolwitness.audit.result import Audit
from toolwitness.errors import Exit, UsageError
from toolwitness.finish.output import Output
from toolwitness.review.outcome import Outcome, Review, Unaudited
from toolwitness.review.standing import Standings

T = TypeVar("T", Outcome, Standings)


@dataclass
class Ending(Generic[T]):
    outcome: T
    notes: list[str] = field(default_factory=list)
    failures: list[UsageError] = field(default_factory=list)
    """Mistakes that showed only at the end. The run took time, so its outcome is still shown."""

    @property
    def exit(self) -> Exit:
        code = self.outcome.exit
        return Exit.USAGE if self.failures and code != Exit.INTERRUPTED else code


def finish(
    audits: Sequence[Audit], output: Output, unaudited: Sequence[Unaudited] = ()
) -> Ending[Outcome]:
    """`unaudited` are the servers, of several, that could not be audited."""
    reviews = tuple(Review(mask_audit(audit), output.gate) for audit in audits)
    return settle(Outcome(reviews, tuple(unaudited)), output)


def settle(outcome: Outcome, output: Output) -> Ending[Outcome]:
    """Applies the baseline and writes the bundle. A failure of one does not cost the other."""
    notes, failures = [], []
    if output.update_baseline and (reason := _unfit_for_a_baseline(outcome)):
        notes.append(f"The baseline {output.baseline} was not written: {reason}.")
        exists = output.baseline is not None and output.baseline.exists()
        output = replace(
            output, update_baseline=False, baseline=output.baseline if exists else None
        )
    try:
        outcome = _with_baseline(outcome, output)
        if output.update_baseline:
            notes.append(f"Wrote the baseline {output.baseline}.")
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
            notes.append(f"{output.out} keeps its earlier bundle. This run's is in {place}.")
    return Ending(outcome, notes, failures)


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
    from toolwitness.review.baselining import hold, record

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
