"""Reading and rewriting a baseline file. A rewrite keeps the user's comments, reasons and links."""

import difflib
import io
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from toolwitness.errors import UsageError
from toolwitness.outputs import is_read_only, replace_file
from toolwitness.review.baseline import Entry, Pin, Result, Section
from toolwitness_policies.text_file import read_text
from toolwitness_policies.typography import fault_in_line

VERSION = 2
"""Version 2 added `effects`."""
_LINK_KEYS = ("link", "tracking", "tracking_issue", "issue", "url")
_ENTRY_FORM = "An entry is an id such as `search/read-only`, or has `id`, `reason` and `link`."
_HEADER = (
    "Known failures pass. An entry is an id, or a mapping of id, reason and link.\n"
    "--update-baseline rewrites `tools` and `effects`, and keeps your reasons, links and comments."
)


class BaselineFile:
    """A server's name picks its part of the file. The top level is the part without a name."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 4096
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        if _exists(path):
            self._root = self._load()
        elif create:
            self._root = CommentedMap(version=VERSION)
            self._root.yaml_set_start_comment(_HEADER)
        else:
            remedy = "Check the path, or add --update-baseline to write it."
            raise UsageError(f"there is no baseline at {path}", remedy)
        self._sections = self._parse()
        if create:
            self._check_writable()

    def key(self, name: str, *, alone: bool) -> str:
        """The part for a server. One server alone may use a file that names none."""
        unnamed = alone and self._sections[""] != Section() and name not in self._sections
        return "" if unnamed else name

    @property
    def records_tools(self) -> bool:
        """A mere list of failures cannot tell which tools, or which servers, are new."""
        return any(each.tools or each.effects is not None for each in self._sections.values())

    def section(self, key: str) -> Section:
        return self._sections.get(key, Section())

    def update(
        self,
        key: str,
        results: Mapping[str, Result],
        tools: Mapping[str, Pin] | None = None,
        effects: Sequence[str] = (),
    ) -> None:
        """Adds what fails and drops what passes. Other entries stay as they are."""
        node = _child(_child(self._root, "servers"), key) if key else self._root
        entries = self.section(key).failures
        if not node.get("failures"):
            node["failures"] = CommentedSeq()
        for index in reversed(range(len(entries))):
            if results.get(entries[index].id) == "pass":
                del node["failures"][index]
        listed = {entry.id for entry in entries}
        node["failures"].extend(
            _scalar(id) for id, result in results.items() if result == "fail" and id not in listed
        )
        if tools is not None:
            self._root["version"] = VERSION
            _update_effects(node, effects)
            _update_pins(_child(node, "tools"), tools)
        self._sections = self._parse()

    def save(self) -> None:
        text = io.StringIO()
        self._yaml.dump(self._root, text)
        path = self.path.resolve()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, text.getvalue().encode())
        except OSError as error:
            raise UsageError(
                f"cannot write the baseline {self.path}: {error.strerror}",
                "Give --baseline a file that you may write.",
            ) from error

    def _check_writable(self) -> None:
        if is_read_only(self.path):
            raise UsageError(
                f"cannot write the baseline {self.path}: it is read-only",
                "Make it writable, or leave out --update-baseline.",
            )
        folder = next(parent for parent in self.path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise UsageError(
                f"cannot write the baseline {self.path}: you may not write in {folder}",
                "Give --baseline another path.",
            )

    def _load(self) -> CommentedMap:
        try:
            data = self._yaml.load(text := read_text(self.path))
        except (YAMLError, ValueError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            place = f"{self.path}:{mark.line + 1}" if mark else self.path
            remedy = "Mend it: a baseline is YAML in UTF-8, indented with spaces."
            if mark and (fault := fault_in_line(text, mark.line + 1)):
                problem, _, remedy = f"{fault}.".partition(". ")
            raise UsageError(f"{place}: {problem}", remedy) from error
        if data is None or isinstance(data, list):
            return CommentedMap(version=VERSION, failures=data)
        if not isinstance(data, CommentedMap):
            self._refuse(None, None, "this is not a baseline", "It is a mapping with `failures`.")
        return data

    def _parse(self) -> dict[str, Section]:
        version = self._root.get("version", VERSION)
        if str(version) not in ("1", str(VERSION)):
            cause = f"baseline version {version} is not known; this release reads 1 and {VERSION}"
            self._refuse(self._root, "version", cause, "Upgrade toolwitness.")
        sections = {"": self._section(self._root, "version", "servers")}
        servers = self._mapping(self._root, "servers")
        return sections | {str(n): self._section(self._mapping(servers, n)) for n in servers}

    def _section(self, node: Any, *more_keys: str) -> Section:
        self._known_keys(node, ("failures", "tools", "effects", *more_keys))
        failures = node.get("failures") or []
        if not isinstance(failures, list):
            self._refuse(node, "failures", "`failures` must be a list", _ENTRY_FORM)
        tools = self._mapping(node, "tools")
        return Section(
            failures=tuple(self._entry(failures, index) for index in range(len(failures))),
            tools={str(name): self._pin(self._mapping(tools, name)) for name in tools},
            effects=self._effects(node),
        )

    def _effects(self, node: Any) -> tuple[str, ...] | None:
        if "effects" not in node:
            return None
        effects = node["effects"] or []
        if not isinstance(effects, list) or not all(isinstance(each, str) for each in effects):
            remedy = "Write one to a line, as in `- contacts api.example.com`."
            self._refuse(node, "effects", "`effects` must be a list of texts", remedy)
        return tuple(map(str, effects))

    def _entry(self, failures: list[Any], index: int) -> Entry:
        item = failures[index]
        if isinstance(item, dict):
            self._known_keys(item, ("id", "reason", *_LINK_KEYS), _ENTRY_FORM)
        fields = item if isinstance(item, dict) else {"id": item}
        if not isinstance(fields.get("id"), str) or not fields["id"].strip():
            self._refuse(failures, index, "this entry has no id", _ENTRY_FORM)
        link = next((fields[key] for key in _LINK_KEYS if fields.get(key)), "")
        return Entry(str(fields["id"]), str(fields.get("reason") or "").strip(), str(link))

    def _pin(self, node: Any) -> Pin:
        self._known_keys(node, ("digest", "exercised", "description", "effects", "manifest"))
        exercised = str(node.get("exercised", False)).lower()
        if exercised not in ("true", "yes", "false", "no"):
            self._refuse(node, "exercised", f"`exercised` is {exercised}", "Write true or false.")
        description = node.get("description")
        return Pin(
            digest=str(node.get("digest") or ""),
            exercised=exercised in ("true", "yes"),
            description=None if description is None else str(description),
            effects=self._effects(node),
            manifest=str(node["manifest"]) if node.get("manifest") else None,
        )

    def _mapping(self, node: Any, key: str) -> Any:
        value = node.get(key) or {}
        if not isinstance(value, dict):
            remedy = "Mend it, or delete it and run again with --update-baseline."
            self._refuse(node, key, f"`{key}` must be a mapping", remedy)
        return value

    def _known_keys(self, node: Any, keys: Collection[str], remedy: str = "") -> None:
        for key in node:
            if key not in keys:
                near = difflib.get_close_matches(str(key).lower(), keys, n=1)
                hint = f"Did you mean `{near[0]}`?" if near else remedy
                known = f"The keys here are {', '.join(keys)}."
                self._refuse(node, key, f"unknown key `{key}`", hint or known)

    def _refuse(self, node: Any, key: Any, cause: str, remedy: str) -> NoReturn:
        positions = getattr(getattr(node, "lc", None), "data", None) or {}
        line = f":{positions[key][0] + 1}" if key in positions else ""
        raise UsageError(f"{self.path}{line}: {cause}", remedy)


def _exists(path: Path) -> bool:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        cause = f"cannot open the baseline {path}: {error.strerror}"
        raise UsageError(cause, "Check the path and its permissions.") from error
    return True


def _scalar(text: str) -> str:
    """Only double quotes keep every character."""
    plain = re.fullmatch(r"[\w./-]+", text, re.ASCII)
    return text if plain else DoubleQuotedScalarString(text)


def _child(node: Any, key: str) -> Any:
    if not node.get(key):
        node[key] = CommentedMap()
    return node[key]


def _update_pins(node: Any, tools: Mapping[str, Pin]) -> None:
    for name in [name for name in node if name not in tools]:
        del node[name]
    for name, pin in tools.items():
        fields = {"digest": pin.digest, "exercised": pin.exercised, "description": pin.description}
        child = _child(node, _scalar(name))
        child.update({k: v for k, v in fields.items() if v is not None})
        if pin.effects is not None:
            _update_effects(child, pin.effects)
        if pin.manifest is not None:
            child["manifest"] = pin.manifest


def _update_effects(node: Any, effects: Sequence[str]) -> None:
    """In place, which keeps the comments on those that stay."""
    if not node.get("effects"):
        node["effects"] = CommentedSeq()
    listed = node["effects"]
    for index in reversed(range(len(listed))):
        if listed[index] not in effects:
            del listed[index]
    listed.extend([effect for effect in effects if effect not in listed])
