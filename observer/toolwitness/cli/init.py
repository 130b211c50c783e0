"""`toolwitness init`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from toolwitness.cli import options
from toolwitness.cli.groups import RunOptions, ServerOptions, with_groups
from toolwitness.errors import CannotRun, UsageError
from toolwitness.finish.interrupts import INTERRUPTS
from toolwitness.outputs import check_writable, replace_file, reserved
from toolwitness.settings import Target

_DEFAULT = Path("toolwitness.yaml")


@with_groups
def command(
    *,
    server: ServerOptions,
    installed: options.Installed = False,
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
    from toolwitness.cli.console import progress_bar, show_note
    from toolwitness.cli.installed import targets_of
    from toolwitness.finish.audits import audit_all
    from toolwitness.finish.output import Output
    from toolwitness.render.terminal import write_document
    from toolwitness.review.repeat import spell_audit
    from toolwitness.scaffold.policy import audit_command, policy_text, several_text
    from toolwitness_policies.policy.loader import load_policy
    from toolwitness_policies.policy.model import ServerSection

    policy = load_policy(policy_path)
    targets, left_out = targets_of(server, policy, installed)
    several = installed or len(targets) > 1
    to_stdout = str(output) == "-"
    if not to_stdout:
        _check_output(output, force)
    settings = run.settings(
        tools=tuple(tool or ()), remote_calls=remote_calls, several_servers=several
    )
    with nullcontext() if to_stdout else reserved(output):
        ending = audit_all(targets, policy, settings, Output(), progress_bar, left_out=left_out)
        if ending.outcome.is_partial:
            raise KeyboardInterrupt
        audits = [review.audit for review in ending.outcome.reviews]
        for notice in dict.fromkeys(text for audit in audits for text in audit.report.notices):
            show_note(notice)
        for each in ending.outcome.unaudited:
            show_note(f"{each.name} has no section: {each.error.cause}")
        if not audits:
            raise CannotRun("No server could be audited.", "Run `toolwitness audit` to see why.")
        path = _DEFAULT if to_stdout else output
        if several:
            source = [("--config", str(server.config)) if server.config else ("--installed", None)]
            source += [("--server", name) for name in server.servers or ()]
            use = spell_audit([("--policy", str(path)), *source], Target(), ServerSection())
            text = several_text(audits, policy, use)
        else:
            use, text = (
                audit_command(audits[0].target, path, remote_calls),
                policy_text(audits[0], path),
            )
        with INTERRUPTS.saving():
            if to_stdout:
                write_document(text)
                return
            _check_output(output, force)  # Again, since a run takes a while.
            replace_file(output, text.encode())
    tools = [tool for audit in audits for tool in audit.report.tools]
    working = sum(each.exercised for each in tools)
    show_note(f"Wrote {output}. Tools that did real work: {working} of {len(tools)}.")
    show_note(f"Review it, then run: {use}")


def _check_output(path: Path, force: bool) -> None:
    if not os.path.isdir(path.parent):
        raise UsageError(f"{path} cannot be written.", "Check that its folder exists.")
    check_writable(path)
    if os.path.lexists(path) and not force:
        raise UsageError(f"{path} exists.", "Name another file with --output, or add --force.")
