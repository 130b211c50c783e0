"""A finished audit's way through the baseline and the bundle to its exit code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from toolwitness.audit.masking import mask_audit
from toolwitness.audit.result import Audit, saw_work
from toolwitness.errors import UsageError
from toolwitness.finish.output import Output
from toolwitness.review.outcome import Outcome, Review, Reviewed, Unaudited
from toolwitness.review.standing import Standings

if TYPE_CHECKING:
    from toolwitness.review.baseline_file import BaselineFile

T = TypeVar("T", Outcome, Standings)


@dataclass
class Ending(Generic[T]):
    outcome: T
    notes: list[str] = field(default_factory=list)


def finish(
    audits: Sequence[Audit], output: Output, unaudited: Sequence[Unaudited] = ()
) -> Ending[Outcome]:
    """`unaudited` are the servers, of several, that could not be audited."""
    reviews = tuple(Review(mask_audit(audit), output) for audit in audits)
    return settle(Outcome(reviews, tuple(unaudited)), output)


def settle(outcome: Outcome, output: Output) -> Ending[Outcome]:
    """Applies the baseline and writes the bundle. A failure of one does not cost the other."""
    notes = []
    if output.update_baseline and (reason := _unfit_for_a_baseline(outcome)):
        notes.append(f"The baseline {output.baseline} was not written: {reason}.")
        exists = output.baseline is not None and output.baseline.exists()
        output = replace(
            output, update_baseline=False, baseline=output.baseline if exists else None
        )
    held = against_baseline(outcome, output, _held)
    outcome, notes, mistakes = held.outcome, notes + held.notes, held.outcome.mistakes
    if output.out is not None and outcome.reviews:
        from toolwitness.bundle.destination import store

        outcome, failure = store(outcome, output.out)
        place = outcome.reviews[0].bundle
        if failure:
            mistakes += (failure,)
        elif place and not place.is_relative_to(output.out):
            place = place if outcome.single else place.parent
            notes.append(f"{output.out} keeps its earlier bundle. This run's is in {place}.")
    return Ending(replace(outcome, mistakes=mistakes), notes)


def _unfit_for_a_baseline(outcome: Outcome) -> str:
    if outcome.is_partial:
        return "the audit was interrupted"
    if any(review.audit.trace.out_of_time for review in outcome.reviews):
        return "the time budget ran out"
    if not any(saw_work(review.report) for review in outcome.reviews):
        return "no tool did real work"
    return ""


def against_baseline(outcome: T, output: Output, hold: Callable[..., Reviewed]) -> Ending[T]:
    """`hold` gives one server's review with its comparison, after recording it if asked to."""
    try:
        if baseline := output.open_baseline():
            alone, update = outcome.single, output.update_baseline
            reviews: Any = tuple(hold(each, baseline, alone, update) for each in outcome.reviews)
            if update:
                baseline.save()
            outcome = replace(outcome, reviews=reviews)
    except UsageError as error:
        return Ending(replace(outcome, mistakes=(error,)))
    return Ending(outcome, [f"Wrote the baseline {output.baseline}."] * output.update_baseline)


def _held(review: Review, baseline: "BaselineFile", alone: bool, update: bool) -> Review:
    from toolwitness.review.baselining import hold, record

    key = baseline.key(review.audit.target.name, alone=alone)
    if update:
        record(review.audit, baseline, key)
    audit, comparison = hold(review.audit, baseline, key)
    return replace(review, audit=audit, baseline=comparison)
