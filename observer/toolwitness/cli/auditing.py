"""Auditing each server in turn, and keeping what there is when that is interrupted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toolwitness.audit.engine import Interrupted, run_audit
from toolwitness.audit.result import Audit
from toolwitness.bundle.masking import mask_error
from toolwitness.cli.console import progress_bar
from toolwitness.cli.finish import Admit, Output, finish
from toolwitness.cli.interrupts import INTERRUPTS
from toolwitness.errors import Exit, NotReached, ToolwitnessError, UsageError
from toolwitness.render.review import Unaudited
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.policy.tool_names import names_in, unmatched


def audit_all(
    targets: Sequence[Target],
    policy: Policy,
    settings: Settings,
    output: Output,
    *,
    with_grade: bool = False,
) -> Exit:
    audits: list[Audit] = []
    unaudited: list[Unaudited] = []
    with output.reserved(targets) as admit:
        try:
            for target in targets:
                try:
                    audits.append(_audit(target, policy, settings, admit, with_grade))
                except ToolwitnessError as error:
                    if len(targets) == 1:
                        raise mask_error(error, target) from None
                    unaudited.append(Unaudited(target.name, mask_error(error, target)))
        except KeyboardInterrupt as stop:
            if isinstance(stop, Interrupted):
                audits.append(stop.audit())
            if not audits:
                raise
            skipped = NotReached("The run was interrupted before it was audited.")
            rest = targets[len(audits) + len(unaudited) :]
            unaudited += [Unaudited(target.name, skipped) for target in rest]
        if settings.several_servers and not unaudited:
            names = [name for audit in audits for name in names_in(audit.trace.tools)]
            for glob, missing in unmatched(policy, names).items():
                unaudited.append(Unaudited(glob, UsageError(missing.cause, missing.remedy)))
        with INTERRUPTS.saving():
            return finish(audits, output, unaudited)


def _audit(
    target: Target, policy: Policy, settings: Settings, admit: Admit, with_grade: bool
) -> Audit:
    audit = None
    try:
        with progress_bar() as update:

            def tell(text: str, done: int | None = None, total: int | None = None) -> None:
                update(f"{target.name}: {text}" if target.name else text, done, total)

            audit = run_audit(target, policy, settings, tell, partial(admit, target))
            if with_grade:
                tell("Grading the protocol")
                audit = _graded(audit)
    except KeyboardInterrupt:
        if audit is None:
            raise
        trace, report = replace(audit.trace, interrupted="ending"), audit.report
        marked = replace(audit, trace=trace, report=replace(report, partial=True))
        raise Interrupted(lambda: marked) from None
    return audit


def _graded(audit: Audit) -> Audit:
    from toolwitness.grade.result import to_json
    from toolwitness.grade.run import grade

    return replace(audit, grade=to_json(grade(audit.target, audit.policy, audit.settings)))
