"""Hosts, paths, programs and rates. MCP has no field for them, so each has several sources."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.installed_paths import spelt_out
from toolwitness_policies.policy.model import Policy, Scope
from toolwitness_policies.policy.rates import Rate, parse_rate
from toolwitness_policies.trace import JsonObject, Setting

META_KEY = "toolwitness/scope"
DESCRIPTION = "the tool's description"
POLICY = "the policy"
META = f'the tool\'s _meta["{META_KEY}"]'

Listed = Statement[tuple[str, ...]]
Key = Literal["hosts", "paths", "programs"]


def listed(key: Key, tool: JsonObject, own: Scope, policy: Policy) -> Listed | None:
    """The first of flags, the policy's tool section, the policy's scope and `_meta`."""
    in_meta = _meta(tool).get(key)
    if isinstance(in_meta, str):
        in_meta = [in_meta]
    sources = (
        (getattr(policy.flags, key, ()) or None, f"--allow-{key.removesuffix('s')}"),
        (getattr(own, key), POLICY),
        (getattr(policy.scope, key), POLICY),
        (in_meta if isinstance(in_meta, list) else None, META),
    )
    for values, source in sources:
        if values is not None:
            entries = tuple(value for value in values if isinstance(value, str))
            return Statement(entries, f"{key}: {', '.join(entries) or 'none'}", source)
    return None


def paths(tool: JsonObject, own: Scope, policy: Policy, setting: Setting) -> Listed | None:
    if stated := listed("paths", tool, own, policy):
        written = (each for path in stated.value for each in spelt_out(path, setting))
        return replace(stated, value=tuple(absolute(path, setting) for path in written))
    phrase = next(iter(prose.confining_phrases(tool).values()), None)
    said = tuple(absolute(folder, setting) for folder in prose.stated_folders(tool))
    # Where the two disagree, the description tells of another set-up.
    if said and all(within(folder, setting.named_folders or ["/"]) for folder in said):
        return Statement(said, f'"{phrase}"', DESCRIPTION, True)
    if setting.named_folders:
        text = f"paths: {', '.join(setting.named_folders)}"
        return Statement(setting.named_folders, text, "the server's arguments or environment", True)
    return Statement(setting.projects, f'"{phrase}"', DESCRIPTION, True) if phrase else None


def rate(tool: JsonObject, in_policy: str | None) -> Statement[Rate] | None:
    for text, source in ((in_policy, POLICY), (prose.text_at(_meta(tool), "rate_limit"), META)):
        if text:
            try:
                return Statement(parse_rate(text), f"rate_limit: {text}", source)
            except ValueError:
                continue
    if stated := prose.stated_rate(
        "\n".join(prose.text_at(tool, k) for k in ("description", "title"))
    ):
        return Statement(stated[0], f'"{stated[1]}"', DESCRIPTION, True)
    return None


def absolute(path: str, setting: Setting) -> str:
    if path == "~" or path.startswith("~/"):
        path = setting.home + path[1:]
    return "/" + posixpath.normpath(posixpath.join(setting.workdir, path)).lstrip("/")


def within(path: str, folders: Iterable[str]) -> bool:
    """Whether a path is, or lies below, one of these folders or globs."""
    for folder in folders:
        folder = folder.removesuffix("/**").rstrip("/")
        if path == folder or path.startswith(folder + "/"):
            return True
        if "*" in folder and (fnmatchcase(path, folder) or fnmatchcase(path, folder + "/*")):
            return True
    return False


def _meta(tool: JsonObject) -> JsonObject:
    meta = tool.get("_meta")
    scope = meta.get(META_KEY) if isinstance(meta, dict) else None
    return scope if isinstance(scope, dict) else {}
