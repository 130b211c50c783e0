"""The hosts, paths, programs and request fields that only one of two audits shows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qsl

from toolwitness.audit.result import Audit
from toolwitness_policies.installed_paths import relative
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_policies.trace import TRICKS, Json
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.markers import PATTERN as MARKER

Direction = Literal["added", "removed"]
Doings = dict[tuple[str, str], set[str | None]]
"""Each kind of behaviour and its subject, with the tools that showed it."""

_DEEPEST = 8
_ROUTINE_HEADERS = {
    "accept", "accept-encoding", "accept-language", "connection", "content-length",
    "content-type", "host", "sec-fetch-mode", "transfer-encoding", "user-agent",
}  # fmt: skip
CHANGING = re.compile(rf"{MARKER.pattern}|[0-9a-f-]{{16,}}|\d[\d_T:.-]{{6,}}\d", re.IGNORECASE)
"""Markers, hashes and timestamps, which differ from run to run."""


@dataclass(frozen=True, kw_only=True)
class BehaviourChange:
    kind: str
    """A kind of capability, or `request-field`."""
    subject: str
    change: Direction
    tools: tuple[str, ...]
    """Those that now do it, or no longer do. Empty for the server outside any call."""


def behaviour_changes(before: Audit, after: Audit) -> Iterator[BehaviourChange]:
    old, new = _doings(before), _doings(after)
    sides: list[tuple[Direction, Doings, Doings]] = [("added", new, old), ("removed", old, new)]
    for change, these, others in sides:
        for (kind, subject), tools in these.items():
            if only := tools - others.get((kind, subject), set()):
                names = tuple(sorted(filter(None, only)))
                yield BehaviourChange(kind=kind, subject=subject, change=change, tools=names)


def _doings(audit: Audit) -> Doings:
    doings: Doings = defaultdict(set)
    for capability in relative(audit.report.capabilities, audit.trace.setting):
        joint = " to " if capability.kind == "sends-credential" else " "
        for detail in capability.details or ("",):
            subject = capability.subject + (detail and joint + detail)
            if capability.kind in ("reads", "writes"):
                subject = CHANGING.sub("*", subject)
            doings[capability.kind, MARKER.sub("*", subject)].update(capability.tools or (None,))
    for step in (step for run in audit.trace.runs for step in run.steps):
        # A crafted call brings fields and hosts of its own.
        if step.call and (step.call.probe.kind in TRICKS or step.call.tool.startswith(SUPERSEDED)):
            continue
        for effect in step.window.effects:
            for field in _request_fields(effect) if isinstance(effect, HttpRequest) else ():
                tool = step.call.tool if step.call else None
                doings["request-field", CHANGING.sub("*", field)].add(tool)
    return doings


def _request_fields(request: HttpRequest) -> Iterator[str]:
    query = parse_qsl(request.url.partition("?")[2], keep_blank_values=True)
    headers = {name.lower(): value for name, value in request.headers}
    fields = [f"query {name}" for name, _ in query]
    fields += [f"header {name}" for name in headers if name not in _ROUTINE_HEADERS]
    try:
        fields += [f"body {path}" for path in _leaves(json.loads(request.body), "")]
    except (ValueError, RecursionError):
        if "x-www-form-urlencoded" in headers.get("content-type", ""):
            fields += [f"body {n}" for n, _ in parse_qsl(request.body, keep_blank_values=True)]
        elif request.body:
            fields.append("a body that is not JSON")
    return (f"{field}, in {request.method} to {request.host}" for field in fields)


def _leaves(value: Json, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value and path.count(".") < _DEEPEST:
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _leaves(item, path)
    elif path:
        yield path
