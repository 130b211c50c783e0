"""`toolwitness init`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from toolwitness.cli import options
from toolwitness.cli.groups import RunOptions, ServerOptions, with_groups
from toolwitness.errors import UsageError
from toolwitness.finish.interrupts import INTERRUPTS
from toolwitness.outputs import check_writable, replace_file, reserved

_DEFAULT = Path("toolwitness.yaml")


@with_groups
def command(
    *,
    server: ServerOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - for stdout.")
    ] = _DEFAULT,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    policy_path: Annotated[
        Path | None,
        typer.Option(
            "--policy", metavar="FILE", help="A policy to run with. Its settings are kept."
        ),
    ] = None,
    tool: options.Tool = None,
    remote_calls: options.RemoteCalls = False,
    run: RunOptions,
) -> None:
    """Write a commented policy file from an observed run.

    It lists the hosts, paths and programs that the server used, a working call for each tool, and
    the hints that the tools could declare.
    """
    from toolwitness.audit.engine import run_audit
    from toolwitness.cli.console import progress_bar, show_note
    from toolwitness.render.terminal import write_document
    from toolwitness.scaffold.policy import audit_command, policy_text
    from toolwitness.secrets.masking import mask, masked_errors
    from toolwitness_policies.policy.loader import load_policy

    policy = load_policy(policy_path)
    target, *others = server.targets(policy)
    if others:
        names = ", ".join(each.name for each in (target, *others))
        raise UsageError("A policy is for one server.", f"Pick one with --server: {names}")
    to_stdout = str(output) == "-"
    if not to_stdout:
        _check_output(output, force)
    settings = run.settings(tools=tuple(tool or ()), remote_calls=remote_calls)
    with nullcontext() if to_stdout else reserved(output):
        with masked_errors(target), progress_bar() as update:
            audit = run_audit(target, policy, settings, update)
        for notice in mask(audit.report.notices, target):
            show_note(notice)
        with INTERRUPTS.saving():
            if to_stdout:
                write_document(policy_text(audit, _DEFAULT))
                return
            _check_output(output, force)  # Again, since a run takes a while.
            replace_file(output, policy_text(audit, output).encode())
    tools = audit.report.tools
    working = sum(each.exercised for each in tools)
    show_note(f"Wrote {output}. Tools that did real work: {working} of {len(tools)}.")
    show_note(f"Review it, then run: {audit_command(mask(target, target), output, remote_calls)}")


def _check_output(path: Path, force: bool) -> None:
    if not os.path.isdir(path.parent):
        raise UsageError(f"{path} cannot be written.", "Check that its folder exists.")
    check_writable(path)
    if os.path.lexists(path) and not force:
        raise UsageError(f"{path} exists.", "Name another file with --output, or add --force.")
