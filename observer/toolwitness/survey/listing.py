"""The targets file: launch lines, a YAML or JSON list, or an MCP client's configuration."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from toolwitness.errors import UsageError
from toolwitness.render.phrases import compact_json
from toolwitness.secrets.masking import mask
from toolwitness.settings import Target
from toolwitness.survey import table
from toolwitness.survey.lines import (
    bare,
    logical_lines,
    refuse_other_text,
    without_fences,
    words_of,
)
from toolwitness.targets.config_file import list_servers, parse_file
from toolwitness.targets.identity import label_of
from toolwitness.targets.keywords import target_from
from toolwitness.targets.selection import select_targets
from toolwitness.text.escape import visible
from toolwitness_policies.policy.document import parse_document
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.text_file import read_text

_KEYS: dict[str, tuple[type, ...]] = {
    "name": (str,), "command": (str, list), "args": (list,), "env": (dict,), "mounts": (list,),
    "workspace": (str,), "image": (str,), "http": (str,), "url": (str,), "headers": (dict,),
}  # fmt: skip
_KINDS: dict[type, str] = {
    str: "text",
    list: "a list of texts",
    dict: "a mapping of names to texts",
}
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_OWN_FORM = re.compile(r"""---|-\s|\[(?!mcp_)|["']?(?:targets|version)["']?\s*:""")
_YAML_ITEM = re.compile(
    r"""^\s*(?:- +(?:[{"'>|]|\[(?![ xX]\]))|(?:- +)?[a-z]+:(?:\s|$))""", re.MULTILINE
)
_CONFIGURATION = re.compile(r"[{\[]|//|/\*")


@dataclass(frozen=True)
class Entry:
    name: str
    """Masked, and unique in the list."""
    target: Target | UsageError
    """An entry that cannot be read is one bad target, not a bad file."""

    def describe(self) -> str:
        """How it was read, safe to print."""
        if isinstance(self.target, Target):
            target = vars(mask(self.target, self.target))
            keys = ("command", "image", "url", "http", "env", "headers", "mounts", "workspace")
            facts = [f"{key}: {compact_json(target[key])}" for key in keys if target[key]]
        else:
            facts = [f"error: {self.target.cause} {self.target.remedy}"]
        return "\n  ".join(map(visible, [self.name, *facts])) + "\n"


def read_entries(path: Path, policy: Policy, *, expose_credentials: bool = False) -> list[Entry]:
    text = without_fences(read_text(path))
    first = next(logical_lines(text), (0, ""))[1]
    suffix = path.suffix.lower()
    is_bulleted = first.startswith("- ") and suffix != ".json" and not _YAML_ITEM.search(text)
    is_own_json = _CONFIGURATION.match(first) and re.search(r'"targets"\s*:\s*\[', text)
    is_document = (_OWN_FORM.match(first) and not is_bulleted) or is_own_json
    if suffix in (".yaml", ".yml") or is_document:
        entries = list(_in_document(path, text, policy))
    elif suffix in (".json", ".jsonc", ".toml") or _CONFIGURATION.match(first):
        servers = list_servers(path, *parse_file(path))
        names = [server.name for server in servers if not server.switched_off]
        entries = [_configured(path, name, policy, expose_credentials) for name in names]
    elif suffix in table.SUFFIXES or table.delimiter_of(first):
        entries = [_entry(path, line, item, policy) for line, item in table.table_items(path, text)]
    else:
        entries = [_entry(path, number, bare(line), policy) for number, line in logical_lines(text)]
    if not entries:
        raise UsageError(f"{path} lists no targets.", "Write one launch line or URL on each line.")
    return list(_distinct(entries))


def _in_document(path: Path, text: str, policy: Policy) -> Iterator[Entry]:
    document = parse_document(path, text, lambda place: False)
    items = document.data
    if isinstance(items, dict):
        if items.get("version", "1") != "1":
            raise UsageError(f"{path} is of a version other than 1.", "Upgrade toolwitness.")
        for key in sorted(items.keys() - {"version", "targets"}):
            cause = f"{path}:{document.line_of((key,))}: unknown key `{key}`."
            raise UsageError(cause, "List the servers under `targets`.")
        items = items.get("targets")
    within = () if items is document.data else ("targets",)
    if not isinstance(items, list | None):
        cause = f"{path}:{document.line_of(within)}: the targets are not a list."
        raise UsageError(cause, "Start each with `- `.")
    for index, item in enumerate(items or ()):
        if item is not None:
            yield _entry(path, document.line_of((*within, index)), item, policy)


def _entry(path: Path, line: int, item: Any, policy: Policy) -> Entry:
    name = item.get("name") if isinstance(item, dict) else None
    name = name.strip() if isinstance(name, str) else ""
    try:
        directory = path.absolute().parent
        target = target_from(policy, _arguments(item, directory) | {"directory": directory})
    except UsageError as error:
        cause = f"{path.name}:{line}: {error.cause}"
        return Entry(name or f"{path.name}:{line}", UsageError(cause, error.remedy))
    masked = mask(target, target)
    name = name or masked.url or label_of(masked)
    return Entry(name, replace(target, name=name))


def _arguments(item: Any, directory: Path) -> dict[str, Any]:
    if isinstance(item, dict):
        given = {key: _checked(key, value) for key, value in item.items() if value is not None}
    elif isinstance(item, str) and _URL.match(item):
        url, *rest = words_of(item.replace("'", "%27"))
        if rest:
            raise UsageError("Something follows the URL.", "Give headers in the YAML form.")
        given = {"url": url}
    else:
        given = {"command": _checked("command", item)}
    command = given.get("command", [])
    if isinstance(command, str):
        if command.strip() and "image" not in given:
            refuse_other_text(command, directory)
        command = words_of(command)
    given["command"] = [*command, *given.pop("args", ())]
    if not any(map(given.get, ("command", "image", "url"))):
        raise UsageError("This target names no server.", "Give it `command`, `image` or `url`.")
    return given


def _checked(key: str, value: Any) -> Any:
    if key not in _KEYS:
        near = get_close_matches(key.lower(), _KEYS, n=1)
        remedy = f"Did you mean `{near[0]}`?" if near else f"The keys are {', '.join(_KEYS)}."
        # A launch line with `: ` in it reads as a key, and may hold a secret.
        if not key.isidentifier():
            raise UsageError("This is read as a key.", "Put a line that holds `: ` in quotes.")
        raise UsageError(f"Unknown key `{key}`.", remedy)
    parts = value.values() if isinstance(value, dict) else value
    if not (isinstance(value, _KEYS[key]) and all(isinstance(part, str) for part in parts)):
        kinds = " or ".join(_KINDS[kind] for kind in _KEYS[key])
        raise UsageError(f"`{key}` must be {kinds}.", 'Write an empty value as "".')
    return value


def _configured(path: Path, name: str, policy: Policy, expose: bool) -> Entry:
    try:
        (one,) = select_targets(
            config=path, servers=[name], policy=policy, expose_credentials=expose
        )
        return Entry(name, one)
    except UsageError as error:
        return Entry(name, error)


def _distinct(entries: list[Entry]) -> Iterator[Entry]:
    """A repeated target counts once. Different ones of the same name are numbered."""
    seen, uses = set(), Counter[str]()
    for entry in entries:
        if (identity := repr(entry)) in seen:
            continue
        seen.add(identity)
        name = entry.name
        while uses[name]:
            uses[entry.name] += 1
            name = f"{entry.name} ({uses[entry.name]})"
        uses[name] += 1
        yield replace(entry, name=name)
