"""`toolwitness replay`."""

import difflib
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolwitness.cli import options
from toolwitness.errors import Exit, UsageError
from toolwitness.settings import Settings, Target

if TYPE_CHECKING:
    from toolwitness.audit.result import Audit
    from toolwitness_policies.report import Claim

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
    backend: options.Backend = options.BackendName.AUTO,
    as_json: Annotated[bool, typer.Option("--json", help="Print the claim as JSON.")] = False,
) -> None:
    """Run one finding of a bundle again, in a fresh cell.

    Exits with 1 if the violation happens again, 0 if it does not, and 4 if it cannot be told.
    """
    from toolwitness.audit.replaying import replay
    from toolwitness.bundle.read import read_bundle
    from toolwitness.cli.console import progress_bar, show_note
    from toolwitness.render.finding import render_claim
    from toolwitness.render.terminal import style_for, write_document, write_text
    from toolwitness.secrets.masking import mask, masked_errors
    from toolwitness.text.escape import json_document
    from toolwitness_sandbox.codec import to_data

    audit = read_bundle(bundle)
    # What the bundle's author allowed is no leave to call a live server now.
    settings = replace(
        audit.settings,
        backend=backend.value,
        remote_calls=remote_calls,
        remote_writes=remote_writes,
        remote_probes=remote_probes,
    )
    audit = replace(audit, settings=settings)
    claim = _find(audit, claim_id)
    target = _target(audit, server_command, env, header)
    target = _chosen_remote(target, url, settings)
    for line in _what_it_would_do(mask(target, target), audit):
        show_note(line)
    if not yes:
        _ask()
    with masked_errors(target), progress_bar() as update:
        found = replay(audit, claim, target, update)
    if found is None:
        show_note(f"The server no longer makes the claim {claim.id}.")
        raise typer.Exit(Exit.OK)
    found = mask(found, target)
    if as_json:
        write_document(json_document(to_data(found)))
    else:
        write_text(render_claim(found, style=style_for(sys.stdout)) + "\n")
    same = found.verdict == claim.verdict
    show_note("The bundle has the same verdict." if same else f"The bundle has {claim.verdict}.")
    raise typer.Exit(_EXITS[found.verdict])


def _find(audit: "Audit", claim_id: str) -> "Claim":
    claims = {claim.id: claim for claim in audit.report.claims}
    if claim_id in claims:
        return claims[claim_id]
    violated = [claim.id for claim in claims.values() if claim.verdict == "VIOLATES"]
    near = difflib.get_close_matches(claim_id, claims, n=3) or violated[:10]
    remedy = f"It has {', '.join(near)}." if near else "`toolwitness report -v` lists its claims."
    raise UsageError(f"The bundle has no claim {claim_id}.", remedy)


def _target(
    audit: "Audit", command: options.Many, env: options.Many, header: options.Many
) -> Target:
    from toolwitness.targets.selection import parse_header, parse_variable

    # A bundle is someone else's file: it must not be able to ask for the user's credentials.
    target = replace(audit.target, expose_credentials=False)
    if command:
        target = replace(target, command=tuple(command), url=None, directory=str(Path.cwd()))
    elif not os.path.isdir(target.directory):
        target = replace(target, directory=str(Path.cwd()))
    return replace(
        target,
        env=target.env | dict(map(parse_variable, env or ())),
        headers=target.headers | dict(map(parse_header, header or ())),
    )


def _chosen_remote(target: Target, url: str | None, settings: Settings) -> Target:
    from toolwitness.targets.identity import public_url
    from toolwitness.targets.selection import checked_url

    if url and not target.url:
        raise UsageError("--url is for a bundle of a remote server.", "Leave it out.")
    if target.url and not (url and settings.calls_remote):
        raise UsageError(
            f"Replaying this would call the remote server {public_url(target.url)}.",
            "To do that, give its address to --url, and add --remote-calls.",
        )
    return replace(target, url=checked_url(url, "--url")) if url else target


def _what_it_would_do(target: Target, audit: "Audit") -> list[str]:
    if target.url:
        return [f"This will call the remote server {target.url}, outside any sandbox."]
    image = f" in the image {target.image}" if target.image else ""
    lines = [f"This will run, in a sealed cell{image}, from {target.directory}:"]
    lines.append(f"  {shlex.join([*(f'{k}={v}' for k, v in target.env.items()), *target.command])}")
    lines += [f"  with a copy of {path}" for path in (*target.mounts, target.workspace) if path]
    lines += [
        f"  beside the service {name}: {service.preset or shlex.join(service.command)}"
        for name, service in audit.policy.services.items()
    ]
    return lines


def _ask() -> None:
    typer.echo("Go ahead? [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        typer.echo("" if answer else "\n", nl=False, err=True)
        raise UsageError("Nothing was run.", "Answer y, or pass --yes.")
