"""Reading the file in which an MCP client keeps its servers."""

import json
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.json_text import parse_json
from toolwitness_policies.pointer import get_at
from toolwitness_policies.replies import strings_in
from toolwitness_policies.text_file import line_at, read_text
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_policies.typography import BACKSLASHES, fault_in_line, fault_in_word

_MAPS = ("mcpServers", "servers", "mcp_servers", "mcp.servers", "context_servers")
_SECTIONS = ("/mcp", "/customizations/vscode/mcp")
_CLIENT_FOLDERS = (".vscode", ".cursor", ".codex", ".gemini", ".claude", ".zed", ".devcontainer")
_DESCRIBES_AN_API = {"openapi", "swagger", "asyncapi"}
URL_KEYS = ("url", "serverUrl", "httpUrl")
_TYPED_KEYS = ("command", "args", "cwd", "env", "environment", "envFile", *URL_KEYS)


@dataclass(frozen=True)
class Listed:
    """A server as it stands in the file."""

    name: str
    entry: Json
    project: Path
    """The folder that the client would have open."""
    inputs: dict[str, JsonObject]
    switched_off: bool = False
    mistake: UsageError | None = None
    """To raise if it is chosen. It spares the other servers."""

    @property
    def is_remote(self) -> bool:
        entry = self.entry if isinstance(self.entry, dict) else {}
        return not entry.get("command") and any(map(entry.get, URL_KEYS))

    @property
    def is_extension(self) -> bool:
        """Zed's extensions know their command themselves, and the entry has only settings."""
        entry = self.entry if isinstance(self.entry, dict) else {}
        return not _is_server(entry) and ("settings" in entry or entry.get("source") == "extension")


class NoServers(UsageError):
    """A file that can be read, and lists none."""


def list_servers(path: Path, document: JsonObject, text: str) -> list[Listed]:
    home = path.absolute().parent
    home = home.parent if home.name in _CLIENT_FOLDERS else home
    listed = _in_section(document, home)
    for pointer in _SECTIONS:
        with suppress(LookupError):
            if isinstance(section := get_at(document, pointer), dict):
                # OpenCode has its entries straight in the section.
                direct = {name: entry for name, entry in section.items() if _is_server(entry)}
                listed += _in_section(section, home) or _in_section({"servers": direct}, home)
    _refuse_namesakes(path, text, listed)
    projects = document.get("projects")
    for folder, section in projects.items() if isinstance(projects, dict) else ():
        for server in _in_section(section, Path(folder)) if isinstance(section, dict) else ():
            taken = any(other.name == server.name for other in listed)
            name = f"{folder}:{server.name}" if taken else server.name
            listed.append(Listed(name, server.entry, server.project, {}, server.switched_off))
    # A plugin's file, or a snippet from a README, has the entries at the top, and nothing else.
    bare = {name: entry for name, entry in document.items() if name not in ("$schema", "inputs")}
    if not listed and all(map(_is_server, bare.values())):
        listed = _in_section({"servers": bare}, home)
    if not listed or document.keys() & _DESCRIBES_AN_API:
        raise _no_configuration(path)
    return [
        replace(
            server,
            switched_off=server.switched_off or _is_barred(path, document, server.name),
            mistake=_mistake(path, text, server),
        )
        for server in listed
    ]


def _no_configuration(path: Path) -> UsageError:
    return NoServers(
        f"{path} lists no servers: it is no MCP client's configuration.",
        'That has a map called "mcpServers", "servers" or "mcp_servers". For a '
        "package.json, put the command that starts the server after --. "
        "A description of an API goes under `stubs` in a policy.",
    )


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


def _is_barred(path: Path, document: JsonObject, name: str) -> bool:
    """Gemini CLI has two lists of names, each with an older spelling."""
    section = document["mcp"] if isinstance(document.get("mcp"), dict) else {}
    allowed = section.get("allowed", document.get("allowMCPServers"))
    excluded = section.get("excluded", document.get("excludeMCPServers"))
    if not (isinstance(allowed, list | None) and isinstance(excluded, list | None)):
        cause = f"{path}: the allowed or excluded servers are not a list."
        raise UsageError(cause, 'Write them as ["one", "two"].')
    return name in (excluded or ()) or (allowed is not None and name not in allowed)


def _refuse_namesakes(path: Path, text: str, listed: list[Listed]) -> None:
    """One file may hold the maps of two clients."""
    first: dict[str, Listed] = {}
    for server in listed:
        if first.setdefault(server.name, server).entry != server.entry:
            cause = f"{_where(path, text, server.name, ':')}: two servers are called {server.name}."
            raise UsageError(cause, "Rename one.")


def _mistake(path: Path, text: str, server: Listed) -> UsageError | None:
    entry = server.entry if isinstance(server.entry, dict) else {}
    for key in _TYPED_KEYS:
        for value in strings_in(entry.get(key)):
            if fault := fault_in_word(value):
                where = f'{_where(path, text, value)}: "{key}" of the server {server.name}'
                return UsageError.at(where, fault)
    return None


def _where(path: Path, text: str, value: str, then: str = "") -> str:
    """The last line with this text, which JSON and TOML quote alike."""
    spellings = (re.escape(json.dumps(value, ensure_ascii=flag)) for flag in (False, True))
    found = [*re.finditer(rf"(?:{'|'.join(spellings)})\s*{then}", text)]
    return f"{path}:{line_at(text, found[-1].start())}" if found else str(path)


def parse_file(path: Path) -> tuple[JsonObject, str]:
    text = read_text(path)
    is_toml = path.suffix == ".toml" or re.search(r"^\s*\[mcp_servers[.\]]", text, re.M)
    document = _parse_toml(path, text) if is_toml else parse_json(path, text)[0]
    return document if isinstance(document, dict) else {}, text


def _parse_toml(path: Path, text: str) -> JsonObject:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        said = re.search(r"at line (\d+)", str(error))
        line = int(said[1]) if said else 1
        cause, _, remedy = fault_in_line(text, line).partition(". ")
        remedy = remedy or (BACKSLASHES if "\\" in text.split("\n")[line - 1] else "Mend it there")
        cause = f"{path}:{line}: {cause}." if cause else f"{path} is not valid TOML: {error}"
        raise UsageError(cause, f"{remedy}.") from None
