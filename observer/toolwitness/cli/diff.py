"""`toolwitness diff`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from toolwitness.review.upgrades import Upgrade

Format = Annotated[Literal["text", "json", "markdown"], Option("--format", help="On stdout.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="List every change whole.")]


def command(
    before: Annotated[Path, Argument(metavar="BEFORE", help="The earlier version's bundle.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="The later version's bundle.")],
    format: Format = "text",
    verbose: Verbose = False,
) -> None:
    """Show what changed between two versions of a server, or of a whole configuration.

    Exits with 1 if a claim newly VIOLATES, a new tool may change things, a tool has a new kind
    of effect, or there is a new server.
    """
    from toolwitness import errors
    from toolwitness.bundle.read import audits_by_name, read_unaudited
    from toolwitness.review.upgrades import exit_of, upgrades

    found = upgrades(audits_by_name(before), audits_by_name(after), read_unaudited(after))
    show_upgrades(found, format, verbose)
    if exit_of(found) == errors.Exit.VIOLATION:
        raise Exit(errors.Exit.VIOLATION)


def show_upgrades(found: Sequence["Upgrade"], format: str, verbose: bool) -> None:
    from toolwitness.render.changes import render
    from toolwitness.render.terminal import style_for, write_document, write_text

    write = write_text if format == "text" else write_document
    write(render(found, format, style_for(sys.stdout), verbose))
