"""`toolwitness audit --installed`."""

import sys
from dataclasses import replace
from pathlib import Path

import typer

from toolwitness.cli.groups import ServerOptions
from toolwitness.errors import UsageError
from toolwitness.render.overview import installed_list
from toolwitness.render.terminal import style_for, write_text
from toolwitness.review.outcome import Unaudited
from toolwitness.secrets.masking import mask
from toolwitness.settings import Target
from toolwitness.targets.selection import select_installed
from toolwitness_policies.policy.model import Policy

DEFAULT_OUT = Path("toolwitness-installed")


def targets_of(
    server: ServerOptions, policy: Policy, installed: bool
) -> tuple[list[Target], list[Unaudited]]:
    return choose(server, policy, False, False, "") if installed else (server.targets(policy), [])


def choose(
    server: ServerOptions, policy: Policy, expose_credentials: bool, only_list: bool, format: str
) -> tuple[list[Target], list[Unaudited]]:
    """Ends the command if the servers are only to be listed."""
    found = select_installed(**vars(server), expose_credentials=expose_credentials, policy=policy)
    if only_list:
        masked = [
            replace(each, found=mask(each.found, each.found))
            if isinstance(each.found, Target)
            else each
            for each in found
        ]
        write_text(installed_list(masked, format, style_for(sys.stdout)))
        raise typer.Exit
    targets = [each.found for each in found if isinstance(each.found, Target)]
    others = [Unaudited(e.name, e.found) for e in found if not isinstance(e.found, Target)]
    if not targets:
        reasons = "\n".join(f"{each.name}: {each.error.cause}" for each in others)
        raise UsageError(
            "No installed server can be started here.", "Pick one with --server.", reasons
        )
    return targets, others
