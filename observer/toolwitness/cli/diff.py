"""`toolwitness diff`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


class DiffFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def command(
    before: Annotated[Path, Argument(metavar="BEFORE", help="The earlier version's bundle.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="The later version's bundle.")],
    format: Annotated[DiffFormat, Option("--format", help="On stdout.")] = DiffFormat.TEXT,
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
    if format == DiffFormat.JSON:
        write_document(json_document(to_data(changes)))
    elif format == DiffFormat.MARKDOWN:
        write_document(render_markdown(changes, verbose=verbose))
    else:
        write_text(render_text(changes, style=style_for(sys.stdout), verbose=verbose))
    if changes.fails:
        raise Exit(errors.Exit.VIOLATION)
