"""Targets from an MCP client's configuration, a server.json or an MCP bundle."""

import os
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.targets.config_entry import EntryReader
from toolwitness.targets.config_file import Listed, list_servers, parse_file
from toolwitness.targets.packaged import archive, mcpb, registry


def read_config(path: Path, names: Sequence[str], *, expose_credentials: bool) -> list[Target]:
    """The named servers, or without names all that are neither disabled nor remote."""
    path = Path(os.path.expanduser(path))
    if path.suffix.lower() in (".mcpb", ".dxt"):
        return [mcpb.read_manifest(archive.unpack(path) / "manifest.json")]
    document, text = parse_file(path)
    if {"manifest_version", "dxt_version"} & document.keys():
        return [mcpb.read_manifest(path)]
    # The registry's API wraps an entry.
    for entry in (document, document.get("server")):
        if isinstance(entry, dict) and registry.is_entry(entry):
            return registry.read_entry(path, entry, names)
    return _chosen(path, list_servers(path, document, text), names, expose_credentials)


def _chosen(
    path: Path, servers: list[Listed], names: Sequence[str], expose_credentials: bool
) -> list[Target]:
    listed = {server.name: server for server in servers}
    for name in names:
        if name not in listed:
            close = get_close_matches(name, listed, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(listed)}."
            raise UsageError(f"{path} has no server called {name}.", remedy)
    unnamed = [] if names else listed.values()
    off = [server.name for server in unnamed if server.switched_off]
    remote = [server.name for server in unnamed if server.is_remote and not server.switched_off]
    extensions = [server.name for server in unnamed if server.is_extension]
    left_out = (*off, *remote, *extensions)
    chosen = dict.fromkeys(names or (name for name in listed if name not in left_out))
    notices = []
    if extensions:
        notices.append(
            f"Started by an extension, and not audited: {', '.join(extensions)}. "
            "Give such a server's own command after --."
        )
    if off:
        notices.append(f"Disabled in the configuration, and not audited: {', '.join(off)}.")
    if remote:
        notices.append(not_contacted(remote))
    if not chosen and (remote or extensions):
        raise UsageError(f"{path} has no server to start here.", " ".join(notices))
    if not chosen:
        remedy = f"Name one with --server NAME: {', '.join(off)}."
        raise UsageError(f"Every server in {path} is disabled.", remedy)
    targets = [EntryReader(path, listed[name], expose_credentials).target() for name in chosen]
    # Each carries them, since any one may fail to start.
    return [replace(target, notices=(*target.notices, *notices)) for target in targets]


def not_contacted(names: Sequence[str]) -> str:
    return (
        f"Remote, and so not contacted: {', '.join(names)}. Choose one with --server NAME to list "
        "its tools, and add --remote-calls to call those that are read-only."
    )
