"""`toolwitness diff`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

Format = Literal["text", "json", "markdown"]


def command(
    before: Annotated[Path, Argument(metavar="BEFORE", help="The earlier version's bundle.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="The later version's bundle.")],
    format: Annotated[Format, Option("--format", help="On stdout.")] = "text",
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every change whole.")] = False,
) -> None:
    """Show what changed between two versions of a server.

    Exits with 1 if a claim newly VIOLATES, a new tool may change things, or a tool has a new kind
    of effect.
    """
    from toolwitness import errors
    from toolwitness.bundle.read import read_bundle, whole
    from toolwitness.render.changes import render_markdown, render_text
    from toolwitness.render.terminal import style_for, write_document, write_text
    from toolwitness.review.changes import compare
    from toolwitness.text.escape import json_document
    from toolwitness_sandbox.codec import to_data

    changes = compare(*(whole(read_bundle(path), path) for path in (before, after)))
    if format == "json":
        write_document(json_document(to_data(changes)))
    elif format == "markdown":
        write_document(render_markdown(changes, verbose=verbose))
    else:
        write_text(render_text(changes, style=style_for(sys.stdout), verbose=verbose))
    if changes.fails:
        raise Exit(errors.Exit.VIOLATION)
