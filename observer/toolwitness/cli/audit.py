"""`toolwitness audit`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from toolwitness.cli import options
from toolwitness.cli.groups import (
    PolicyOptions,
    ReportOptions,
    RunOptions,
    ServerOptions,
    with_groups,
)
from toolwitness.errors import ToolwitnessError, UsageError
from toolwitness.settings import Settings, Target

if TYPE_CHECKING:
    from toolwitness.audit.result import Audit
    from toolwitness_policies.policy.model import Policy


@with_groups
def command(
    *,
    server: ServerOptions,
    expose_credentials: options.ExposeCredentials = False,
    remote_calls: options.RemoteCalls = False,
    remote_writes: options.RemoteWrites = False,
    remote_probes: options.RemoteProbes = False,
    terms: PolicyOptions,
    tool: options.Tool = None,
    out: options.Out = None,
    with_grade: Annotated[
        bool, typer.Option("--grade", help="Add the protocol grade to the report and the bundle.")
    ] = False,
    report: ReportOptions,
    run: RunOptions,
    late: options.Late = Settings.late,
) -> None:
    """Hold what a server's tools really do against what they declare.

    Exits with 0 if nothing is violated, 1 for a violation, 2 for bad usage, 3 if the audit could
    not run, and 4 if too little was measured.
    """
    from toolwitness.bundle.masking import mask_error
    from toolwitness.cli.finish import finish
    from toolwitness.render.review import Unaudited
    from toolwitness_policies.policy.loader import load_policy
    from toolwitness_policies.policy.tool_names import names_in, unmatched

    policy = load_policy(terms.path, flags=terms.flags(), profile=terms.profile)
    targets = server.targets(policy, expose_credentials=expose_credentials)
    output = report.output(out)
    output.check()
    settings = replace(
        run.settings(),
        late=late,
        tools=tuple(tool or ()),
        several_servers=len(targets) > 1,
        remote_calls=remote_calls,
        remote_writes=remote_writes,
        remote_probes=remote_probes,
    )
    audits, unaudited = [], []
    for target in targets:
        try:
            audits.append(_audit(target, policy, settings, with_grade))
        except ToolwitnessError as error:
            if len(targets) == 1:
                raise mask_error(error, target) from None
            unaudited.append(Unaudited(target.name, mask_error(error, target)))
    if settings.several_servers and not unaudited:
        names = [name for audit in audits for name in names_in(audit.trace.tools)]
        for glob, missing in unmatched(policy, names).items():
            unaudited.append(Unaudited(glob, UsageError(missing.cause, missing.remedy)))
    raise typer.Exit(finish(audits, output, unaudited))


def _audit(target: Target, policy: "Policy", settings: Settings, with_grade: bool) -> "Audit":
    from toolwitness.audit.engine import run_audit
    from toolwitness.cli.console import progress_bar

    with progress_bar() as update:

        def tell(text: str, done: int | None = None, total: int | None = None) -> None:
            update(f"{target.name}: {text}" if target.name else text, done, total)

        audit = run_audit(target, policy, settings, tell)
        if not with_grade:
            return audit
        from toolwitness.grade.result import to_json
        from toolwitness.grade.run import grade

        tell("Grading the protocol")
        return replace(audit, grade=to_json(grade(target, policy, settings)))
