"""The options that say what becomes of an audit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from toolwitness.audit.result import Since
from toolwitness.bundle.folder import check_destination
from toolwitness.errors import UsageError
from toolwitness.outputs import reserved
from toolwitness.review.outcome import Gate
from toolwitness.secrets.masking import mask
from toolwitness.settings import Target
from toolwitness_policies.trace import Trace

if TYPE_CHECKING:
    from toolwitness.review.baseline_file import BaselineFile


@dataclass(frozen=True, kw_only=True)
class Output(Gate):
    format: str = "text"
    verbose: bool = False
    table_only: bool = False
    """Text shows one row for each server, and the page in `out` has the rest."""
    out: Path | None = None
    since: Path | None = None
    """An earlier bundle, whose verdicts are kept where nothing has changed."""
    baseline: Path | None = None
    update_baseline: bool = False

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
    def reserved(self, targets: Sequence[Target]) -> Iterator[Callable[[Target, Trace], None]]:
        """Checks the options, keeps other audits out of `out`, and gives `Destination.admit`."""
        self.check()
        if self.out is None:
            yield lambda target, trace: None
            return
        from toolwitness.bundle.destination import Destination

        with reserved(self.out):
            yield Destination(self.out, [mask(target, target) for target in targets]).admit

    def earlier(self, target: Target) -> Since | None:
        """None if no bundle is read or written."""
        if self.since is None:
            return Since() if self.out else None
        from toolwitness.bundle.read import read_since

        return read_since(self.since, target.name)

    def open_baseline(self) -> "BaselineFile | None":
        if self.baseline is not None:
            from toolwitness.review.baseline_file import BaselineFile

            return BaselineFile(self.baseline, create=self.update_baseline)
        if self.update_baseline:
            raise UsageError("--update-baseline needs a file", "Add --baseline FILE.")
        return None
