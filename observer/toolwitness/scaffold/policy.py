"""The text of a policy file."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from toolwitness.audit.masking import policy_data
from toolwitness.audit.result import Audit
from toolwitness.review.outcome import server_title
from toolwitness.review.repeat import Option, spell_audit
from toolwitness.scaffold.lines import block, entry, item, remark, some, switched_off
from toolwitness.scaffold.scope import scope_lines
from toolwitness.scaffold.stubs import stub_lines
from toolwitness.scaffold.tools import tool_lines
from toolwitness.secrets.given import masked_names
from toolwitness.settings import Target
from toolwitness.text.words import counted
from toolwitness_policies.policy.model import Policy, ServerSection, Terms
from toolwitness_policies.replies import strings_in
from toolwitness_policies.requests import classify
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.markers import PATTERN

_MAX_REQUESTS = 40
_VARIABLE_PART = re.compile(rf"(?<=/)(?:[^/]*{PATTERN.pattern}[^/]*|\d+|[0-9a-f-]{{32,36}})(?=/|$)")


def policy_text(audit: Audit, path: Path) -> str:
    """The audit must be masked. What its policy had set is kept, and the rest was observed."""
    use = audit_command(audit.target, path, audit.settings.calls_remote)
    head = _head(server_title(audit.report.server), use, audit.policy)
    return "\n".join(_spaced([*head, _server(audit.target, path), *_terms(audit)])) + "\n"


def several_text(audits: Sequence[Audit], policy: Policy, use: str) -> str:
    """`use` is the command that audits the configuration with it."""
    written = policy_data(policy)
    sections = {name: [entry(name, terms)] for name, terms in written.get("servers", {}).items()}
    sections |= {a.target.name: block(a.target.name, _spaced(_terms(a))) for a in audits}
    launch = [entry("server", written["server"])] if "server" in written else []
    head = _head(counted(len(audits), "server"), use, policy)
    return "\n".join(_spaced([*head, launch, block("servers", _spaced(sections.values()))])) + "\n"


def _head(subject: str, use: str, policy: Policy) -> list[list[str]]:
    profile = entry("extends", policy.extends)
    return [
        [
            *remark(f"A policy for {subject}, written from an observed run. Use it with:"),
            f"#     {use}",
        ],
        [f"{profile}  # Or strict, which also reports leniency in validation."],
    ]


def _terms(audit: Audit) -> list[list[str]]:
    kept = {k: v for k, v in policy_data(audit.policy).items() if k in Terms.model_fields}
    return [
        [] if "scope" in kept or audit.report.server.remote else scope_lines(audit),
        tool_lines(audit, kept.pop("tools", {})),
        stub_lines(audit.trace.learnt, kept.pop("stubs", [])),
        [] if "requests" in kept else _requests(audit),
        *(_kept(key, value) for key, value in kept.items()),
    ]


def _spaced(sections: Iterable[list[str]]) -> list[str]:
    return [line for lines in sections if lines for line in ("", *lines)][1:]


def audit_command(target: Target, path: Path, remote_calls: bool = False) -> str:
    """With the options that a policy has no key for."""
    options: list[Option] = [("--policy", str(path))]
    options += [("--remote-calls", None)] if target.url and remote_calls else []
    command, headers = target.command if target.image else (), dict.fromkeys(target.headers, "...")
    rest = replace(target, command=command, headers=headers, env={}, mounts=(), workspace=None)
    return spell_audit(options, rest, ServerSection())


def _server(target: Target, path: Path) -> list[str]:
    folder = os.path.dirname(os.path.abspath(path))
    lines = []
    if target.command and not target.image:
        words = [
            _moved(word, index, target.directory, folder)
            for index, word in enumerate(target.command)
        ]
        lines.append(entry("command", words))
    if target.env:
        lines.append(entry("env", target.env))
    if target.workspace:
        lines.append(entry("workspace", os.path.relpath(target.workspace, folder)))
    if target.mounts:
        lines.append(entry("mounts", list(target.mounts)))
    if not lines:
        return []
    if masked := masked_names(target):
        lines[:0] = remark(f"Secrets were left out ({some(masked)}). A made-up value is enough.")
    return block("server", lines)


def _moved(word: str, index: int, started_in: str, folder: str) -> str:
    """A policy's command starts in the policy's folder, so relative paths must start there."""
    on_disk = os.path.join(started_in, word)
    is_path = os.path.exists(on_disk) and ("/" in word or (index > 0 and "." in word))
    if not is_path or os.path.isabs(word) or os.path.abspath(started_in) == folder:
        return word
    moved = os.path.relpath(on_disk, folder)
    return moved if "/" in moved else f"./{moved}"


def _requests(audit: Audit) -> list[str]:
    senders: dict[tuple[str, str], set[str]] = {}
    for step in (step for run in audit.trace.runs for step in run.steps):
        if not step.call or step.call.probe.kind != "valid":
            continue
        for request in (e for e in step.window.effects if isinstance(e, HttpRequest)):
            guess = classify(request, audit.policy, strings_in(step.call.arguments))
            if not guess.certain:
                parts = urlsplit(request.url)
                where = f"{parts.scheme}://{parts.netloc}{_VARIABLE_PART.sub('*', parts.path)}"
                effect = "read" if guess.effect == "read" else "write"
                senders.setdefault((f"{request.method} {where}", effect), set()).add(step.call.tool)
    items = [
        item({"match": match, "effect": effect}, some(tools))
        for (match, effect), tools in list(senders.items())[:_MAX_REQUESTS]
    ]
    why = "These requests may be reads or writes, which leaves claims UNMEASURED. Check each guess."
    return [*remark(why), *switched_off(block("requests", items))] if items else []


def _kept(key: str, value: JsonObject | list[JsonObject] | int) -> list[str]:
    if isinstance(value, dict) and value:
        return block(key, (entry(name, part) for name, part in value.items()))
    if isinstance(value, list) and value:
        return block(key, map(item, value))
    return [entry(key, value)]
