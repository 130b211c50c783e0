"""The `tools` of a policy: a call that worked for each, and hints that it could declare."""

import glob
import json
from collections.abc import Iterator

from toolwitness.arguments.refusals import did_work, outcome
from toolwitness.audit.result import Audit
from toolwitness.scaffold.lines import block, entry, item, remark, switched_off
from toolwitness.text.escape import shorten
from toolwitness_policies.replies import reply_text, strings_in
from toolwitness_policies.report import ToolResult
from toolwitness_policies.trace import Call, JsonObject, Trace
from toolwitness_sandbox.markers import PATTERN

_MAX_NAME = 150
_MAX_EXAMPLE = 2000
_EXPECTATIONS = {
    ("readOnlyHint", True): "read_only",
    ("destructiveHint", False): "non_destructive",
    ("openWorldHint", False): "closed_world",
}


def tool_lines(audit: Audit, kept: JsonObject) -> list[str]:
    """`kept` holds the sections of the policy that the run started from."""
    examples = _working_calls(audit.trace)
    lines = [entry(name, section) for name, section in kept.items()]
    for tool in audit.report.tools:
        name = glob.escape(tool.name)
        if name not in kept and tool.name not in kept and len(ascii(name)) <= _MAX_NAME:
            body = [*_hints(audit, tool), *_example(audit.trace, tool, examples.get(tool.name))]
            lines += [*block(name, body), ""]
    header = (
        "Calls that did real work. Words such as twm0123456789 are markers: each audit renews them,"
        " and follows them into files and traffic."
    )
    return [*remark(header), *block("tools", lines[: -1 if lines[-1:] == [""] else None])]


def _working_calls(trace: Trace) -> dict[str, list[Call]]:
    """Each tool's call, after its setup. A probing run shows that they work in a fresh cell."""
    found: dict[str, list[Call]] = {}
    for run in sorted(trace.runs, key=lambda run: run.purpose != "probe"):
        calls = {step.call.id: step.call for step in run.steps if step.call}
        for step in run.steps:
            call = step.call
            if call and call.probe.kind == "valid" and call.tool not in found and did_work(step):
                found[call.tool] = [*(calls[need] for need in call.needs if need in calls), call]
    return found


def _example(trace: Trace, tool: ToolResult, calls: list[Call] | None) -> list[str]:
    if tool.name in trace.uncalled:
        return remark(f"No example: {tool.reason}.")
    if calls is None:
        why = _usual_refusal(trace, tool.name) or tool.reason
        lines = switched_off(block("examples", [item(_first_attempt(trace, tool.name))]))
        return [*remark(f"No call did real work: {why} Give arguments that do."), *lines]
    if len(json.dumps([call.arguments for call in calls])) > _MAX_EXAMPLE:
        return remark("The call that worked is too long to show. Each audit finds it again.")
    # From the first call that uses a generated id, nothing can be written down.
    lasting = next(
        (n for n, call in enumerate(calls) if _uses_generated_id(call, calls[:n])), len(calls)
    )
    setup = [item({"tool": c.tool, "arguments": c.arguments}) for c in calls[:-1][:lasting]]
    lines = block("setup", setup) if setup else []
    if lasting < len(calls):
        return [
            *lines,
            *remark("It takes an id from an earlier reply, which each audit finds again."),
        ]
    return [*lines, *block("examples", [item(calls[-1].arguments)])]


def _uses_generated_id(call: Call, earlier: list[Call]) -> bool:
    replies = " ".join(reply_text(before) for before in earlier)
    given = {text for before in earlier for text in strings_in(before.arguments)}
    texts = [
        *strings_in(call.arguments),
        *(str(v) for v in call.arguments.values() if type(v) is int),
    ]
    generated = (PATTERN.sub("", text) for text in texts if text in replies and text not in given)
    return any(any(map(str.isdigit, text)) for text in generated)


def _calls_to(trace: Trace, tool: str) -> Iterator[Call]:
    steps = (step for run in trace.runs for step in run.steps)
    return (step.call for step in steps if step.call and step.call.tool == tool)


def _first_attempt(trace: Trace, tool: str) -> JsonObject:
    attempts = (call.arguments for call in _calls_to(trace, tool))
    return next((a for a in attempts if len(json.dumps(a)) <= _MAX_EXAMPLE), {})


def _usual_refusal(trace: Trace, tool: str) -> str:
    refusals = [reply_text(call) for call in _calls_to(trace, tool) if outcome(call) == "refusal"]
    commonest = max(refusals, key=refusals.count, default="")
    return f'it answered "{shorten(" ".join(commonest.split()), 160)}".' if commonest else ""


def _hints(audit: Audit, tool: ToolResult) -> list[str]:
    violated = [c for c in audit.report.claims if c.tool == tool.name and c.verdict == "VIOLATES"]
    lines = [line for c in violated for line in remark(f"VIOLATES {c.rule}: {c.reason}")]
    if tool.suggestion is None:
        return lines
    hints = {
        each.hint: tool.suggestion.annotations[each.hint] for each in tool.suggestion.amendments
    }
    said = ", ".join(f"{hint}: {json.dumps(value)}" for hint, value in hints.items())
    expect = {_EXPECTATIONS[pair]: True for pair in hints.items() if pair in _EXPECTATIONS}
    lines += remark(f"It could declare {said}.")
    return lines + switched_off([entry("expect", expect)] if expect else [])
