"""The servers in this user's MCP clients."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolwitness.errors import LeftOut, ToolwitnessError, UsageError
from toolwitness.settings import Target
from toolwitness.targets.config_entry import EntryReader
from toolwitness.targets.config_file import Listed, NoServers, list_servers, parse_file

# `APP` is where the system keeps applications' settings. The rest start in the working directory.
CLIENTS = {
    "Claude Desktop": ("APP/Claude/claude_desktop_config.json",),
    "Claude Code": ("~/.claude.json", ".mcp.json"),
    "Cursor": ("~/.cursor/mcp.json", ".cursor/mcp.json"),
    "VS Code": (
        *("APP/Code/User/mcp.json", "APP/Code/User/settings.json", "~/.copilot/mcp-config.json"),
        ".vscode/mcp.json",
    ),
    "Codex": ("~/.codex/config.toml", ".codex/config.toml"),
    "Gemini CLI": ("~/.gemini/settings.json", ".gemini/settings.json"),
    "Windsurf": ("~/.codeium/windsurf/mcp_config.json",),
    "Zed": ("~/.config/zed/settings.json", "APP/Zed/settings.json", ".zed/settings.json"),
    "OpenCode": (
        *("~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc"),
        *("opencode.json", "opencode.jsonc"),
    ),
}
_PROJECT_FILES = ("package.json", "pyproject.toml")


@dataclass(frozen=True)
class Installed:
    name: str
    clients: tuple[str, ...]
    found: Target | ToolwitnessError
    """An error says why it is not audited."""


def installed_servers(
    names: Sequence[str], complete: Callable[[Target], Target], *, expose_credentials: bool
) -> list[Installed]:
    """Each server once, however many clients have it. `names` pick some, of any kind."""
    servers: dict[object, Installed] = {}
    for client, path in _files():
        for each in _in_file(client, path, names, complete, expose_credentials):
            key = _identity(each)
            if known := servers.get(key):
                clients = tuple(dict.fromkeys((*known.clients, client)))
                servers[key] = replace(known, clients=clients)
            elif not names or each.name in names:
                servers[key] = _named_apart(each, [other.name for other in servers.values()])
    if not servers:
        cause = f"No MCP client here has {' or '.join(names) or 'any server'}."
        remedy = f"The files of {', '.join(CLIENTS)} were looked for. Name another with --config."
        raise UsageError(cause, remedy)
    return list(servers.values())


def _files() -> Iterator[tuple[str, Path]]:
    folders = {"darwin": "~/Library/Application Support", "win32": os.environ.get("APPDATA")}
    app = folders.get(sys.platform) or os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    seen = set()
    for client, places in CLIENTS.items():
        for place in places:
            path = Path(os.path.abspath(os.path.expanduser(place.replace("APP", app, 1))))
            if os.path.isfile(path) and os.path.getsize(path) and path not in seen:
                seen.add(path)
                yield client, path


def _in_file(
    client: str,
    path: Path,
    names: Sequence[str],
    complete: Callable[[Target], Target],
    expose_credentials: bool,
) -> Iterator[Installed]:
    try:
        listed = list_servers(path, *parse_file(path))
    except NoServers:
        return
    except UsageError as error:
        yield Installed(f"{path.name} ({client})", (client,), error)
        return
    for server in listed:
        found: Target | ToolwitnessError
        try:
            reason = None if server.name in names else _why_left_out(server)
            found = reason or complete(EntryReader(path, server, expose_credentials).target())
        except UsageError as error:
            found = error
        yield Installed(server.name, (client,), found)


def _why_left_out(server: Listed) -> LeftOut | None:
    pick = f"Pick it with --server {server.name}."
    if server.switched_off:
        return LeftOut("It is disabled.", pick)
    if server.is_remote:
        return LeftOut("It is remote, and was not contacted.", pick)
    if server.is_extension:
        return LeftOut("An extension starts it.", "Give its own command after --.")
    return None


def _identity(server: Installed) -> object:
    if not isinstance(target := server.found, Target):
        return server.name, target.cause
    # Each client starts a server in another folder, which matters only if it is used.
    own = (word for word in (*target.command, *_PROJECT_FILES) if not os.path.isabs(word))
    is_used = any(os.path.exists(os.path.join(target.directory, word)) for word in own)
    command = tuple(word for word in target.command if word not in ("-y", "--yes"))
    place = target.directory if is_used else ""
    env = dict(sorted(target.env.items()))
    return repr(replace(target, name="", notices=(), command=command, directory=place, env=env))


def _named_apart(server: Installed, taken: list[str]) -> Installed:
    with_client = f"{server.name} ({server.clients[0]})"
    numbered = (f"{with_client} {number}" for number in range(2, len(taken) + 3))
    name = next(each for each in (server.name, with_client, *numbered) if each not in taken)
    found = replace(server.found, name=name) if isinstance(server.found, Target) else server.found
    return replace(server, name=name, found=found)
