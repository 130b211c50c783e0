"""Settings for the clients that ask before a tool is called."""

import re
from collections.abc import Sequence
from typing import get_args

import tomli_w

from toolwitness.confine.approvals import Approval
from toolwitness.confine.rights import Rights
from toolwitness.confine.sandboxes import Written
from toolwitness.settings import Target
from toolwitness.text.escape import json_document, map_text, visible
from toolwitness_policies.trace import JsonObject

_STRICTNESS: tuple[Approval, ...] = get_args(Approval)


def claude_code(servers: Sequence[Rights]) -> Written:
    rules: dict[str, Approval] = {}
    for rights in servers:
        for tool, approval in rights.tools.items():
            # Two names can make one rule, and a rule without a tool would cover them all.
            rule = f"mcp__{_plain(rights.name)}__{_plain(tool) or '_'}"
            rules[rule] = max(approval, rules.get(rule, approval), key=_STRICTNESS.index)
    lists = {key: [rule for rule in rules if rules[rule] == key] for key in _STRICTNESS}
    use = "Merge it into .claude/settings.json."
    return json_document({"permissions": lists}), [*_notes(servers), use]


def codex(servers: Sequence[Rights]) -> Written:
    entries = {}
    for rights in servers:
        tools = rights.tools
        entry = _launch(rights.target) | {
            "enabled_tools": [tool for tool in tools if tools[tool] != "deny"],
            "default_tools_approval_mode": "prompt",
        }
        if approved := [tool for tool in tools if tools[tool] == "allow"]:
            entry["tools"] = {tool: {"approval_mode": "approve"} for tool in approved}
        entries[_plain(rights.name)] = entry
    use = "Merge it into ~/.codex/config.toml. Keep your own command and variables."
    return tomli_w.dumps(map_text({"mcp_servers": entries}, visible)), [*_notes(servers), use]


def _plain(name: str) -> str:
    """As both clients spell a name."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)


def _launch(target: Target) -> JsonObject:
    if target.url:
        return {"url": target.url}
    docker = ["docker", "run", "-i", "--rm", target.image] if target.image else []
    program, *arguments = (*docker, *target.command)
    return {"command": program, "args": arguments}


def _notes(servers: Sequence[Rights]) -> list[str]:
    notes = []
    for rights in servers:
        allowed, asked, denied = (list(rights.tools.values()).count(key) for key in _STRICTNESS)
        counts = f"{allowed} approved in advance, {asked} to ask about, {denied} switched off"
        notes.append(f"{rights.name}: {counts}.")
        if not rights.is_named:
            notes.append(f"If your client does not call it {rights.name}, give --name.")
    return notes
