"""Reading the file in which an MCP client keeps its servers."""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.policy.document import read_text
from toolwitness_policies.policy.errors import PolicyError
from toolwitness_policies.trace import Json, JsonObject

_MAPS = ("mcpServers", "servers", "mcp_servers", "mcp.servers", "context_servers")
_CLIENT_FOLDERS = (".vscode", ".cursor", ".codex", ".gemini", ".claude")
URL_KEYS = ("url", "serverUrl", "httpUrl")


@dataclass(frozen=True)
class Listed:
    """A server as it stands in the file."""

    name: str
    entry: Json
    project: Path
    """The folder that the client would have open."""
    inputs: dict[str, JsonObject]
    switched_off: bool = False


def list_servers(path: Path) -> list[Listed]:
    path = Path(os.path.expanduser(path))
    document = _parse(path)
    home = path.absolute().parent
    home = home.parent if home.name in _CLIENT_FOLDERS else home
    listed = _in_section(document, home)
    if isinstance(document.get("mcp"), dict):
        listed += _in_section(document["mcp"], home)
    projects = document.get("projects")
    for folder, section in projects.items() if isinstance(projects, dict) else ():
        for server in _in_section(section, Path(folder)) if isinstance(section, dict) else ():
            taken = any(other.name == server.name for other in listed)
            name = f"{folder}:{server.name}" if taken else server.name
            listed.append(Listed(name, server.entry, server.project, {}, server.switched_off))
    if not listed:
        # A plugin's file, or a snippet from a README, has the entries at the top.
        bare = {name: entry for name, entry in document.items() if _is_server(entry)}
        listed = _in_section({"servers": bare}, home)
    if not listed:
        remedy = 'It should hold a map called "mcpServers", "servers" or "mcp_servers".'
        raise UsageError(f"{path} lists no servers.", remedy)
    return listed


def _is_server(entry: Json) -> bool:
    return isinstance(entry, dict) and any(key in entry for key in ("command", *URL_KEYS))


def _in_section(section: JsonObject, project: Path) -> list[Listed]:
    declared, off = section.get("inputs"), section.get("disabledMcpServers")
    inputs = {
        str(item.get("id")): item
        for item in (declared if isinstance(declared, list) else ())
        if isinstance(item, dict)
    }
    return [
        Listed(
            name, entry, project, inputs, _is_off(entry) or (isinstance(off, list) and name in off)
        )
        for key in _MAPS
        if isinstance(section.get(key), dict)
        for name, entry in section[key].items()
    ]


def _is_off(entry: Json) -> bool:
    return isinstance(entry, dict) and (
        str(entry.get("disabled")).lower() == "true" or str(entry.get("enabled")).lower() == "false"
    )


def _parse(path: Path) -> JsonObject:
    text = _read(path)
    is_toml = path.suffix == ".toml" or re.search(r"^\s*\[mcp_servers[.\]]", text, re.M)
    try:
        document = tomllib.loads(text) if is_toml else _loose_json(text)
    except (ValueError, RecursionError) as error:
        problem = re.sub(r"^<string>:(\d+)", r"line \1:", str(error))
        cause = f"{path} is not valid {'TOML' if is_toml else 'JSON'}: {problem}"
        raise UsageError(cause, "Mend it there.") from None
    return document if isinstance(document, dict) else {}


def _loose_json(text: str) -> Json:
    try:
        return json.loads(text)
    except ValueError:
        import json5  # Reads comments and trailing commas, but slowly.

        return json5.loads(text)


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except PolicyError as error:
        raise UsageError(error.cause, error.remedy) from None
