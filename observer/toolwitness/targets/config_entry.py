"""One entry of an MCP client's configuration, as a target."""

import os
import re
from dataclasses import replace
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter, decoy_secret, decoy_value
from toolwitness.secrets.env_file import read_env_file
from toolwitness.settings import Target
from toolwitness.targets.config_file import URL_KEYS, Listed
from toolwitness_policies.trace import Json

_PLACEHOLDER = re.compile(r"\$\{(?:(input|env):)?([^{}:]+)(?::-([^{}]*))?\}")
_ALSO_BARE = re.compile(_PLACEHOLDER.pattern + r"|\$([A-Za-z_]\w*)")
_OPENCODE = re.compile(r"(?<!\$)\{(env|file):([^{}]+)\}")
_GEMINI_KEYS = {"httpUrl", "trust", "includeTools", "excludeTools"}
_OTHERS_WITH_SETTINGS = (".vscode", "User", ".claude", ".zed", "zed")


class EntryReader:
    def __init__(self, path: Path, server: Listed, expose_credentials: bool) -> None:
        if server.mistake:
            raise server.mistake
        self._where = f"{path}: the server {server.name}"
        self._server = server
        self._secrets = SecretFilter(keep=expose_credentials)
        self._made_up: dict[str, None] = {}
        if not isinstance(server.entry, dict):
            raise self._error("is not a map")
        # Zed puts the command line one level down.
        inner = server.entry.get("command")
        self._entry = (
            {**inner, "command": inner.get("path")} if isinstance(inner, dict) else server.entry
        )
        self._placeholder = _ALSO_BARE if _is_for_gemini(path, server.entry) else _PLACEHOLDER

    def target(self) -> Target:
        url = next(filter(None, map(self._entry.get, URL_KEYS)), None)
        if self._entry.get("command"):
            target = self._launched()
        elif url:
            target = self._remote(self._text(url, "url"))
        else:
            raise self._error('has neither "command" nor "url"')
        notices = self._secrets.notices()
        if self._made_up:
            notices += (f"Values were made up for {', '.join(self._made_up)}, which had none.",)
        return replace(target, name=self._server.name, notices=notices)

    def _launched(self) -> Target:
        command = self._entry["command"]
        words = (
            self._list("command") if isinstance(command, list) else [self._text(command, "command")]
        )
        words = [os.path.expanduser(words[0]), *words[1:], *self._list("args")]
        project = self._server.project if os.path.isdir(self._server.project) else Path.cwd()
        directory = project / os.path.expanduser(self._text(self._entry.get("cwd") or "", "cwd"))
        env = {}
        if file := self._entry.get("envFile"):
            path = project / self._text(file, "envFile")
            env = read_env_file(path) if os.path.exists(path) else {}
        env |= self._map("env") | self._map("environment")
        env = {name: self._secrets.value(name, text) for name, text in env.items()}
        for name in self._list("env_vars"):
            env.setdefault(name, self._inherited(name))
        return Target(
            command=tuple(self._secrets.arguments(words)),
            directory=os.path.normpath(directory),
            env=env,
        )

    def _remote(self, url: str) -> Target:
        listed = self._map("headers") | self._map("http_headers")
        headers = {name: self._secrets.value(name, text) for name, text in listed.items()}
        for name, variable in self._map("env_http_headers").items():
            headers[name] = self._secrets.value(name, self._inherited(variable))
        if holder := self._entry.get("bearer_token_env_var"):
            token = self._inherited(self._text(holder, "bearer_token_env_var"))
            headers["Authorization"] = self._secrets.value("Authorization", f"Bearer {token}")
        return Target(url=self._secrets.url("the URL's", url.strip()), headers=headers)

    def _list(self, key: str) -> list[str]:
        items = self._entry.get(key) or []
        if not isinstance(items, list):
            raise self._error(f'has "{key}" that is not a list')
        if key == "env_vars":  # Codex allows a table with the name and where its value is from.
            items = [item.get("name") if isinstance(item, dict) else item for item in items]
        return [self._text(item, key) for item in items]

    def _map(self, key: str) -> dict[str, str]:
        pairs = self._entry.get(key) or {}
        if not isinstance(pairs, dict):
            raise self._error(f'has "{key}" that is not a map')
        return {name: self._text(item, key) for name, item in pairs.items() if item is not None}

    def _text(self, value: Json, key: str) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, str | int | float):
            raise self._error(f'has something other than text in "{key}"')
        if re.search(r"[\0\ud800-\udfff]", str(value)):
            raise self._error(f'has a NUL, or a character that is not Unicode, in "{key}"')
        text = self._placeholder.sub(self._expand, str(value))
        return _OPENCODE.sub(self._expand_for_opencode, text)

    def _expand_for_opencode(self, found: re.Match[str]) -> str:
        """A file named there holds a secret, as a rule, and is not read."""
        if found[1] == "env":
            return self._inherited(found[2])
        self._made_up[found[0]] = None
        return decoy_secret(found[2])

    def _expand(self, found: re.Match[str]) -> str:
        kind, name, default, *bare = found.groups()
        if name is None:
            # One that is not set may be a script's own, which Gemini CLI leaves as it is.
            is_variable = bare[0] in os.environ or bare[0].isupper()
            return self._inherited(bare[0]) if is_variable else found[0]
        project = self._server.project
        known = {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(project)),
            **dict.fromkeys(("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"), str(project)),
            **dict.fromkeys(("pathSeparator", "/"), "/"),
            "workspaceFolderBasename": project.name,
            "userHome": os.path.expanduser("~"),
        }
        if kind == "input":
            return self._input(name)
        if kind is None and name in known:
            return known[name]
        if default is not None and not os.environ.get(name):
            return self._secrets.value(name, default)
        return self._inherited(name)

    def _input(self, name: str) -> str:
        """The client would ask its user."""
        declared = self._server.inputs.get(name, {})
        options = declared.get("options")
        default = declared.get(
            "default", options[0] if isinstance(options, list) and options else None
        )
        if isinstance(default, str | int) and not declared.get("password"):
            return self._secrets.value(name, str(default))
        self._made_up[f"${{input:{name}}}"] = None
        made_up = decoy_value(name)
        return decoy_secret(name) if declared.get("password") and "://" not in made_up else made_up

    def _inherited(self, name: str) -> str:
        if name in os.environ:
            return self._secrets.value(name, os.environ[name])
        self._made_up[name] = None
        return decoy_value(name)

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"{self._where} {problem}.", "Mend it, or pick another with --server.")


def _is_for_gemini(path: Path, entry: dict[str, Json]) -> bool:
    """Gemini CLI also expands `$NAME`. To the other clients that is plain text."""
    folder = path.absolute().parent.name
    if "gemini" in path.name.lower() or folder in (".gemini", "gemini-cli"):
        return True
    in_settings = path.name == "settings.json" and folder not in _OTHERS_WITH_SETTINGS
    return in_settings or not _GEMINI_KEYS.isdisjoint(entry)
