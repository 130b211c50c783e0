"""Why a claim is violated, in words that are the same for all claims which one mend would cure."""

import re

from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.assessment import Finding
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    HttpRequest,
    ProgramRun,
    StateChange,
    Traffic,
)

_SAME_PROMISE = {"title-claim": "read-only"}
_ABOUT_HOSTS = ("closed-world", "egress-scope")
_RECORD = re.compile(r"\[[^\]]*\]|\d+")
_PARTS = 6


def cause_of(rule: str, tool: str | None, finding: Finding) -> str:
    rule = _SAME_PROMISE.get(rule, rule)
    return f"{rule}: {finding.cause or _common(rule, tool, finding)}"


def _common(rule: str, tool: str | None, finding: Finding) -> str:
    """The check that a trick got past, or else the effects, or else the words of the finding."""
    if trick := _trick(rule, finding.evidence[0].probe):
        return trick
    effects = (effect for step in finding.evidence for effect in step.effects)
    if parts := sorted({part for effect in effects if (part := _part(rule, effect))}):
        return ", ".join(parts[:_PARTS])
    # What shows only in replies, such as a counter in memory, cannot be traced to shared code.
    own = f"{tool} " if tool and len(finding.evidence) > 1 else ""
    return own + finding.reason


def _trick(rule: str, probe: Probe | None) -> str:
    """Only where the rule is about the trick: a write through SQL is told by what it wrote."""
    guards = {
        "input-schema": ("schema",),
        "path-scope": ("path", "embedded"),
        "exec-scope": ("embedded",),
        "egress-scope": ("destination",),
    }
    if probe is None or probe.kind not in guards.get(rule, ()):
        return ""
    return f"the {probe.kind} probe {probe.name.removeprefix('new-')}"


def _part(rule: str, effect: Effect) -> str:
    if isinstance(effect, StateChange):
        places = sorted({_RECORD.sub("#", delta.where) for delta in effect.deltas})
        inside = (
            f" at {' '.join(places[:_PARTS])}" if effect.format not in ("text", "jsonl") else ""
        )
        verb = "deletes" if effect.change == "deleted" else "writes"
        return shape(f"{verb} {effect.path}{inside if places else ''}")
    if isinstance(effect, HttpRequest) and rule not in _ABOUT_HOSTS:
        return f"{effect.method} {effect.host}/{shape(_path_of(effect))}"
    if isinstance(effect, Traffic):
        return f"contacts {effect.host}"
    if isinstance(effect, ProgramRun | FileAccess):
        return shape(f"{'runs' if isinstance(effect, ProgramRun) else 'opens'} {effect.path}")
    return ""


def _path_of(request: HttpRequest) -> str:
    return request.url.partition("?")[0].partition("//")[2].partition("/")[2]
