"""`--out`: storing a run so that neither its evidence nor any earlier evidence is lost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolwitness.audit.result import saw_work
from toolwitness.bundle.earlier import Earlier, earlier_in
from toolwitness.bundle.folder import check_destination, free_place_beside
from toolwitness.bundle.read import read_bundle, read_context, read_unaudited
from toolwitness.bundle.write import write_bundle
from toolwitness.errors import UsageError
from toolwitness.review.outcome import Outcome, Review, server_title
from toolwitness.secrets.masking import mask
from toolwitness.settings import Target
from toolwitness.text.words import listed
from toolwitness_policies.trace import Trace


class Destination:
    """Raises UsageError as soon as it is known that the folder is another server's."""

    def __init__(self, folder: Path, targets: Sequence[Target]) -> None:
        """The targets must be masked."""
        check_destination(folder)
        self._folder = folder
        self._earlier = earlier_in(folder)
        self._failed = read_unaudited(folder) if self._earlier else ()
        self._holds_several = any(each.folder != folder for each in self._earlier)
        names = {target.name for target in targets}
        is_known = any(server.name in names for server in self._failed)
        # A stored server without a name could be any of several, or none of them.
        if len(targets) == 1 or all(each.target.name for each in self._earlier):
            is_known |= any(map(self._place_of, targets))
        if self._earlier and not is_known:
            raise self._anothers(self._earlier)

    def admit(self, target: Target, trace: Trace) -> None:
        """For when the server has said who it is, and no tool has been called."""
        self._replaced_by(mask(target, target), mask(trace, target))

    def store(self, outcome: Outcome) -> Outcome:
        """The result's reviews know their bundles. Servers that this run lacks keep theirs."""
        pairs = [(r, self._replaced_by(r.audit.target, r.audit.trace)) for r in outcome.reviews]
        if self._earlier and outcome.is_partial:
            return write_bundle(outcome, free_place_beside(self._folder, "partial"))
        if any(old and _is_a_failure_after(review, old) for review, old in pairs):
            return write_bundle(outcome, free_place_beside(self._folder, "failed"))
        if any(old and _leaves_tools_out(review, old) for review, old in pairs):
            return write_bundle(outcome, free_place_beside(self._folder, "some-tools"))
        replaced = {old.folder for _, old in pairs if old}
        kept = [_review(each) for each in self._earlier if each.folder not in replaced]
        tried = {r.title for r in outcome.reviews} | {s.name for s in outcome.unaudited}
        failed = [server for server in self._failed if server.name not in tried]
        whole = Outcome((*outcome.reviews, *kept), (*outcome.unaudited, *failed))
        written = write_bundle(whole, self._folder, nested=self._holds_several)
        return replace(outcome, reviews=written.reviews[: len(outcome.reviews)])

    def _place_of(self, target: Target) -> Earlier | None:
        """Among several, a server is found by its name in the configuration."""
        return next(
            (
                each
                for each in self._earlier
                if (each.target.name == target.name if self._holds_several else each.may_be(target))
            ),
            None,
        )

    def _replaced_by(self, target: Target, trace: Trace) -> Earlier | None:
        earlier = self._place_of(target)
        if earlier and not earlier.is_of(target, trace):
            raise self._anothers([earlier])
        return earlier

    def _anothers(self, earlier: Sequence[Earlier]) -> UsageError:
        servers = [f"{server_title(e.report.server)} ({e.report.server.label})" for e in earlier]
        return UsageError(
            f"{self._folder} holds the bundle of another server: {listed(servers, 3)}",
            "Give --out another folder, or remove that one.",
        )


def store(outcome: Outcome, folder: Path) -> tuple[Outcome, UsageError | None]:
    """If the folder cannot take the bundle, it goes beside it, and the error says so."""
    targets = [review.audit.target for review in outcome.reviews]
    targets += [Target(name=server.name) for server in outcome.unaudited]
    try:
        return Destination(folder, targets).store(outcome), None
    except UsageError as error:
        beside = free_place_beside(folder, "new")
        try:
            stored = write_bundle(outcome, beside)
        except UsageError:
            return outcome, error
        return stored, UsageError(error.cause, f"This run's bundle is in {beside}.")


def _is_a_failure_after(review: Review, earlier: Earlier) -> bool:
    worked, works = saw_work(earlier.report), saw_work(review.report)
    return worked and not works


def _leaves_tools_out(review: Review, earlier: Earlier) -> bool:
    before, now = ({tool.name for tool in r.tools} for r in (earlier.report, review.report))
    return bool(review.audit.settings.tools and before - now)


def _review(earlier: Earlier) -> Review:
    folder = earlier.folder
    return Review(read_bundle(folder), bundle=folder, created=read_context(folder).created)
