"""`toolwitness replay`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from toolwitness.cli import options
from toolwitness.errors import Exit, UsageError

_EXITS = {"VIOLATES": Exit.VIOLATION, "UNMEASURED": Exit.TOO_LITTLE_MEASURED, "CONFORMS": Exit.OK}


def command(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder written by --out.")],
    claim_id: Annotated[str, typer.Argument(metavar="CLAIM_ID", help="Such as TOOL/read-only.")],
    server_command: Annotated[
        options.Many,
        typer.Argument(metavar="[-- COMMAND [ARG...]]", help="Run this, not the bundle's command."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    env: options.Env = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Needed if the server is remote.")
    ] = None,
    header: options.Header = None,
    remote_calls: options.RemoteCalls = False,
    remote_writes: options.RemoteWrites = False,
    remote_probes: options.RemoteProbes = False,
    backend: options.Backend = "auto",
) -> None:
    """Run one finding of a bundle again, in a fresh cell.

    Exits with 1 if the violation happens again, 0 if it does not, and 4 if it cannot be told.
    """
    from toolwitness.audit.replaying import replay
    from toolwitness.bundle.read import read_bundle
    from toolwitness.bundle.replay import chosen_remote, find_claim, target_for, what_it_would_do
    from toolwitness.cli.console import progress_bar, show_note
    from toolwitness.render.finding import render_claim
    from toolwitness.render.terminal import style_for, write_text
    from toolwitness.secrets.masking import mask, masked_errors

    audit = read_bundle(bundle)
    # What the bundle's author allowed is no leave to call a live server now.
    settings = replace(
        audit.settings,
        backend=backend,
        remote_calls=remote_calls,
        remote_writes=remote_writes,
        remote_probes=remote_probes,
    )
    audit = replace(audit, settings=settings)
    claim = find_claim(audit, claim_id)
    target = target_for(audit, server_command, env, header)
    target = chosen_remote(target, url, settings)
    for line in what_it_would_do(mask(target, target), audit):
        show_note(line)
    if not yes:
        _ask()
    with masked_errors(target), progress_bar() as update:
        found = replay(audit, claim, target, update)
    if found is None:
        show_note(f"The server no longer makes the claim {claim.id}.")
        raise typer.Exit(Exit.OK)
    found = mask(found, target)
    write_text(render_claim(found, style=style_for(sys.stdout)) + "\n")
    same = found.verdict == claim.verdict
    show_note("The bundle has the same verdict." if same else f"The bundle has {claim.verdict}.")
    raise typer.Exit(_EXITS[found.verdict])


def _ask() -> None:
    typer.echo("Go ahead? [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        typer.echo("" if answer else "\n", nl=False, err=True)
        raise UsageError("Nothing was run.", "Answer y, or pass --yes.")
