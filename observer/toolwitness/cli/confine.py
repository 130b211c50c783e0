"""`toolwitness confine`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from toolwitness.errors import UsageError

Consumer = Literal["srt", "toolhive", "docker", "claude-code", "codex"]


def command(
    bundle: Annotated[Path, Argument(metavar="BUNDLE", help="A folder that --out wrote.")],
    consumer: Annotated[Consumer, Option("--for", help="The program that will read them.")],
    server: Annotated[
        str | None, Option("--server", metavar="NAME", help="One of the bundle's servers.")
    ] = None,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="What your client calls the server.")
    ] = "",
    workspace: Annotated[
        str | None,
        Option("--workspace", metavar="DIR", help="Your folder for /workspace."),
    ] = None,
    hosts: Annotated[
        list[str] | None, Option("--allow-host", metavar="HOST", help="Allow this host too.")
    ] = None,
    reads: Annotated[
        list[str] | None, Option("--allow-read", metavar="PATH", help="Allow reading this too.")
    ] = None,
    writes: Annotated[
        list[str] | None, Option("--allow-write", metavar="PATH", help="Allow writing this too.")
    ] = None,
) -> None:
    """Write settings that give a server only what its honest calls needed.

    The settings go to stdout. What they leave out, and how to use them, goes to stderr.
    """
    from toolwitness.cli.console import show_note
    from toolwitness.confine.hosts import named_host
    from toolwitness.confine.job import confine
    from toolwitness.confine.rights import Wishes
    from toolwitness.render.terminal import write_document

    wishes = Wishes(
        name=name,
        workspace=None if workspace is None else _path(workspace),
        hosts=tuple(map(named_host, hosts or ())),
        reads=tuple(map(_path, reads or ())),
        writes=tuple(map(_path, writes or ())),
    )
    text, notes = confine(bundle, consumer, server, wishes)
    write_document(text)
    for note in notes:
        show_note(note)


def _path(text: str) -> str:
    from toolwitness.confine.folders import is_literal

    path = os.path.abspath(os.path.expanduser(text))
    if not text or not is_literal(path):
        cause = f"{text!r} is empty, or holds a character that some settings would misread."
        raise UsageError(cause, "Name one folder or file, with no pattern, colon or comma.")
    return path
