"""A tool has the annotations that the directory of its profile asks for."""

from collections.abc import Iterator

from toolwitness_policies.analysis.traffic import request_line
from toolwitness_policies.assessment import Assessment, Case, Finding, Rule
from toolwitness_policies.declared.promises import annotations_of
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.report import Evidence
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import HttpRequest

_OWNERS = {"anthropic": "Anthropic", "openai": "OpenAI"}
_LONGEST_NAME = 64
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def assess(case: Case) -> Assessment | None:
    profile, tool = case.record.policy.extends, case.promises.manifest
    if profile not in _OWNERS or not is_tool(tool):
        return None
    owner = _OWNERS[profile]
    expected = Statement(True, f"{owner}'s rules for annotations", "the profile", routine=True)
    result = Assessment(expected, f"it has what {owner}'s directory requires")
    faults = [*(_for_anthropic(tool) if profile == "anthropic" else _for_openai(tool))]
    if profile == "anthropic" and (mixed := _mixed_methods(case)):
        reason = f"{owner} would reject it: {'; '.join([mixed.reason, *faults])}"
        result.findings.append(Finding(reason, "medium", mixed.evidence, cause=reason))
        result.remedy = "Split it into a tool that reads and one that writes."
    elif faults:
        reason = f"{owner} would reject it: {'; '.join(faults)}"
        first = next(iter(case.record.trace.runs), None)
        listing = Evidence(run=first.id if first else 0, phase="start-up", note="its listing")
        result.findings.append(Finding(reason, "medium", (listing,), cause=reason, is_static=True))
    return result


def _for_anthropic(tool: JsonObject) -> Iterator[str]:
    hints = annotations_of(tool)
    if not (text_at(tool, "title").strip() or text_at(hints, "title").strip()):
        yield "it has no title"
    if hints.get("readOnlyHint") is not True and type(hints.get("destructiveHint")) is not bool:
        yield "it has neither readOnlyHint: true nor a destructiveHint of true or false"
    if len(text_at(tool, "name")) > _LONGEST_NAME:
        yield f"its name has more than {_LONGEST_NAME} characters"


def _for_openai(tool: JsonObject) -> Iterator[str]:
    required = ("readOnlyHint", "destructiveHint", "openWorldHint")
    if unset := [hint for hint in required if type(annotations_of(tool).get(hint)) is not bool]:
        yield f"it does not set {', '.join(unset)} to true or false"


def _mixed_methods(case: Case) -> Finding | None:
    """Only where an argument picks the method. A tool may well look before it writes."""
    senders = [act for act in case.acts if act.is_ordinary and act.of(HttpRequest)]
    if not any(all(r.method in _SAFE_METHODS for r in act.of(HttpRequest)) for act in senders):
        return None
    for act in senders:
        for request in act.of(HttpRequest):
            if request.method not in _SAFE_METHODS and request.method in map(str.upper, act.given):
                reason = f"an argument makes it send either a read or {request_line(request)}"
                return Finding(reason, "medium", act.evidence([request]))
    return None


RULE = Rule(
    id="directory",
    remedy="Add what is missing. The suggested annotations have the hints that the run settled.",
    assess=assess,
    needs_sensors=False,
    needs_work=False,
    counts_alone=False,
)
