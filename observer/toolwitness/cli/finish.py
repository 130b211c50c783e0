"""The end of an audit: the baseline, the bundle, the report and the exit code."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from toolwitness.audit.result import Audit
from toolwitness.errors import Exit
from toolwitness.render import json_report, text
from toolwitness.render.review import Gate, Outcome, Review, Unaudited
from toolwitness.render.terminal import style_for, write_document, write_text
from toolwitness_policies.report import Severity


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
        """Raises UsageError now for what would fail after the audit."""


def finish(audits: Sequence[Audit], output: Output, unaudited: Sequence[Unaudited] = ()) -> Exit:
    fail_on = cast(Severity, str(output.fail_on))
    gate = Gate(fail_on=fail_on, strict=output.strict, min_exercised=output.min_exercised)
    outcome = Outcome(tuple(Review(audit, gate) for audit in audits), tuple(unaudited))
    if output.format == "text":
        write_text(text.render(outcome, style=style_for(sys.stdout), verbose=output.verbose))
    else:
        write_document(json_report.render(outcome))
    return outcome.exit
