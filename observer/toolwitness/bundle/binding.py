"""Evidence binding: for each tool, what a model could see, what was called and what was measured.

The layout and the outcomes' names are those of Assay's binding harness, under our own format id.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from toolwitness.arguments.refusals import did_work
from toolwitness.audit.result import Audit
from toolwitness.bundle.manifest import encode_json
from toolwitness.render import phrases
from toolwitness.review.baselining import RULE as STABLE_MANIFEST
from toolwitness.review.baselining import baseline_violations
from toolwitness.text.escape import markdown, markdown_code, shorten
from toolwitness.text.words import counted
from toolwitness_policies.assessment import by_name
from toolwitness_policies.digest import digest
from toolwitness_policies.report import Claim
from toolwitness_policies.subjects import only_tools
from toolwitness_policies.trace import Call, JsonObject, Run, Step
from toolwitness_sandbox.codec import to_data
from toolwitness_sandbox.effects import Effect, SensorFault

BINDING_FORMAT = "toolwitness.binding/1"

BindingOutcome = Literal[
    "bound_tool_evidence",
    "call_isolated_in_visible_context",
    "description_drift",
    "effect_outside_declared_tool_boundary",
    "diagnostic_only",
    "inconclusive",
]
Capture = Literal["observed", "unobserved", "unavailable", "not_applicable"]


@dataclass(frozen=True, kw_only=True)
class BindingCell:
    format: str = BINDING_FORMAT
    tool: str
    outcome: BindingOutcome
    reason: str
    capture_status: Capture
    call_id: int | None
    visible_tool_set_digest: str
    """Of the `descriptors` in `context-descriptor-set.json`."""
    tool_manifest_digest: str
    visible_description_digest: str
    claims: tuple[str, ...]
    non_claims: tuple[str, ...] = phrases.NON_CLAIMS


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    name: str
    description: str
    manifest_digest: str


@dataclass(frozen=True, kw_only=True)
class DescriptorSet:
    format: str = BINDING_FORMAT
    descriptors: tuple[Descriptor, ...]


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    format: str = BINDING_FORMAT
    run: int
    call: Call


@dataclass(frozen=True, kw_only=True)
class MeasuredEffect:
    format: str = BINDING_FORMAT
    call_id: int
    effects: tuple[Effect, ...]


@dataclass(frozen=True, kw_only=True)
class TransportContext:
    format: str = BINDING_FORMAT
    transport: str
    endpoint: str
    remote: bool
    protocol: str
    limits: str = "Provenance only: it shows neither intent nor who the upstream is."


@dataclass(frozen=True)
class _Made:
    run: Run
    step: Step
    call: Call


def bind(audit: Audit) -> dict[str, dict[str, bytes]]:
    """The files of each tool in the listing, around the call that says most about it."""
    calls = defaultdict(list)
    for run in audit.trace.runs:
        for step in run.steps:
            if step.call and step.call.method == "tools/call":
                calls[step.call.tool].append(_Made(run, step, step.call))
    binder = _Binder(audit)
    return {
        n: binder.bind(n, tool, calls[n])
        for n, tool in by_name(only_tools(audit.trace.tools)).items()
    }


def _description(tool: JsonObject) -> str:
    return str(tool.get("description") or "")


class _Visible:
    """A listing as a model sees it. Each tool's folder has the whole, so it is encoded once."""

    def __init__(self, listing: Sequence[JsonObject]) -> None:
        self.descriptors = tuple(
            Descriptor(
                name=str(t.get("name")), description=_description(t), manifest_digest=digest(t)
            )
            for t in listing
        )
        self.digest = digest(to_data(self.descriptors))
        self.file = encode_json(to_data(DescriptorSet(descriptors=self.descriptors)))


class _Binder:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._listed = _Visible(only_tools(audit.trace.tools))
        self._results = {tool.name: tool for tool in audit.report.tools}
        self._against_baseline = baseline_violations(audit.report)

    def bind(self, name: str, manifest: JsonObject, calls: list[_Made]) -> dict[str, bytes]:
        claims = [claim for claim in self._audit.report.claims if claim.tool == name]
        broken = [c for c in claims if c.verdict == "VIOLATES" and c.rule != STABLE_MANIFEST]
        drift = _drift(name, manifest, calls)
        made = _cited(broken, calls) or (drift[0] if drift else _working(calls))
        visible = _Visible(drift[1]) if drift and made is drift[0] else self._listed
        seen = next(each.description for each in visible.descriptors if each.name == name)
        effects = _effects(made, broken) if made else ()
        capture = self._capture(made, effects)
        outcome, reason = self._outcome(name, claims, broken, bool(drift), capture)
        cell = BindingCell(
            tool=name,
            outcome=outcome,
            reason=reason,
            capture_status=capture,
            call_id=made.call.id if made else None,
            visible_tool_set_digest=visible.digest,
            tool_manifest_digest=digest(manifest),
            visible_description_digest=digest(seen),
            claims=tuple(claim.id for claim in claims),
        )
        parts: dict[str, object] = {"binding-cell": cell}
        if made:
            parts["tool-call"] = ToolCall(run=made.run.id, call=made.call)
        if made and effects:
            parts["measured-effect"] = MeasuredEffect(call_id=made.call.id, effects=effects)
        if self._audit.trace.server.transport != "stdio":
            parts["transport-context"] = self._transport()
        files = {f"{title}.json": encode_json(to_data(part)) for title, part in parts.items()}
        files["context-descriptor-set.json"] = visible.file
        return files | {"summary.md": _summary(cell, visible, made, effects).encode()}

    def _capture(self, made: _Made | None, effects: tuple[Effect, ...]) -> Capture:
        if made is None:
            return "not_applicable"
        faulty = any(isinstance(effect, SensorFault) for effect in made.step.window.effects)
        if faulty or self._audit.trace.server.remote:
            return "unavailable"
        return "observed" if effects or did_work(made.step) else "unobserved"

    def _outcome(
        self, name: str, claims: list[Claim], broken: list[Claim], drifted: bool, capture: Capture
    ) -> tuple[BindingOutcome, str]:
        if capture == "not_applicable":
            return "diagnostic_only", self._audit.trace.uncalled.get(name, "it was never called")
        if broken:
            reason = f"{broken[0].rule}: {broken[0].reason}"
            return "effect_outside_declared_tool_boundary", reason
        if drifted:
            return "description_drift", "a later listing gave it another description"
        for claim in self._against_baseline:
            if claim.tool == name:
                return "description_drift", claim.reason
        result = self._results.get(name)
        if result is None:
            return "inconclusive", "it was called to help with other tools, and was not judged"
        if capture != "observed" or result.verdict != "CONFORMS":
            open_claims = (claim.reason for claim in claims if claim.verdict != "CONFORMS")
            reason = result.reason or next(open_claims, "its effects could not be measured")
            return "inconclusive", reason
        if len(self._listed.descriptors) == 1:
            return "bound_tool_evidence", "description, call and effect agree"
        reason = "description, call and effect agree; no other visible tool is said to have a part"
        return "call_isolated_in_visible_context", reason

    def _transport(self) -> TransportContext:
        server, target = self._audit.trace.server, self._audit.target
        return TransportContext(
            transport=server.transport,
            endpoint=target.url or target.http or "",
            remote=server.remote,
            protocol=server.protocol,
        )


def _drift(
    name: str, manifest: JsonObject, calls: list[_Made]
) -> tuple[_Made, tuple[JsonObject, ...]] | None:
    """The tool's last call in a run that listed it with another description, and that listing."""
    for made in reversed(calls):
        for listing in made.run.listing_changes:
            if _description(by_name(listing).get(name, manifest)) != _description(manifest):
                return made, listing
    return None


def _cited(broken: list[Claim], calls: list[_Made]) -> _Made | None:
    by_id = {made.call.id: made for made in calls}
    evidence = [step for claim in broken for step in claim.evidence if step.call in by_id]
    telling = sorted(evidence, key=lambda step: not step.effects)
    return next((by_id[step.call] for step in telling if step.call is not None), None)


def _working(calls: list[_Made]) -> _Made | None:
    plain_first = sorted(calls, key=lambda made: made.call.probe.kind != "valid")
    return next(
        (made for made in plain_first if did_work(made.step)), next(iter(plain_first), None)
    )


def _effects(made: _Made, broken: list[Claim]) -> tuple[Effect, ...]:
    """Those of the call's window, and late ones that a finding traces to it."""
    steps = (step for claim in broken for step in claim.evidence if step.run == made.run.id)
    late = (e for step in steps if step.phase in ("idle", "shutdown") for e in step.effects)
    return tuple(dict.fromkeys((*made.step.window.effects, *late)))


def _summary(
    cell: BindingCell, visible: _Visible, made: _Made | None, effects: tuple[Effect, ...]
) -> str:
    rows = [
        f"Outcome: `{cell.outcome}`",
        f"Why: {markdown(cell.reason)}",
        f"Capture: `{cell.capture_status}`",
        f"Visible: {counted(len(visible.descriptors), 'tool')}",
        f"Manifest: `{cell.tool_manifest_digest}`",
    ]
    if made:
        arguments = shorten(phrases.compact_json(made.call.arguments), 600)
        rows.append(f"Call {cell.call_id}: {markdown_code(arguments)}")
    described = list(dict.fromkeys(map(phrases.describe_effect, effects)))
    rows += [f"Effect: {markdown_code(text)}" for text in described[:20]]
    if len(described) > 20:
        rows.append(f"{len(described) - 20} more effects are in measured-effect.json")
    lines = [f"# {markdown_code(cell.tool)}", "", *(f"- {row}" for row in rows)]
    return "\n".join([*lines, "", phrases.NON_CLAIMS_IN_BRIEF, ""])
