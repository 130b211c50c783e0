"""Targets from an MCP client's configuration."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.targets.config_entry import EntryReader
from toolwitness.targets.config_file import list_servers


def read_config(path: Path, names: Sequence[str], *, expose_credentials: bool) -> list[Target]:
    """The named servers, or without names all that are not disabled."""
    listed = {server.name: server for server in list_servers(path)}
    for name in names:
        if name not in listed:
            close = get_close_matches(name, listed, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(listed)}."
            raise UsageError(f"{path} has no server called {name}.", remedy)
    off = [] if names else [name for name, server in listed.items() if server.switched_off]
    chosen = dict.fromkeys(names or (name for name in listed if name not in off))
    if not chosen:
        raise UsageError(f"Every server in {path} is disabled.", "Name one with --server NAME.")
    first, *rest = (EntryReader(path, listed[name], expose_credentials).target() for name in chosen)
    if off:
        notice = f"Disabled in the configuration, and not audited: {', '.join(off)}."
        first = replace(first, notices=(*first.notices, notice))
    return [first, *rest]
