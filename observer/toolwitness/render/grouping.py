"""A report's parts, counted, ordered and grouped for a reader."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from toolwitness.render.phrases import WHOLE_SERVER, subject
from toolwitness.review.tally import VERDICTS, findings
from toolwitness.text.words import counted
from toolwitness_policies.report import Capability, Report, ToolResult
from toolwitness_sandbox.markers import PATTERN as MARKER

"""Worst first."""
CAPABILITY_LABELS = {
    "contacts": "contacts",
    "reads": "reads",
    "writes": "writes",
    "runs": "runs",
    "sends-credential": "sends credential",
    "returns-credential": "returns credential",
}
_CUT = re.compile(r"and \d+ more")
"""Ends a claim's list of notes, and means nothing apart from it."""
NO_TOOL = "the server, outside any call"
NOTHING_SEEN = "No network, file or program use was seen."
NOTHING_VISIBLE = "Not known: a remote server's files, programs and traffic cannot be seen."


def coverage(report: Report) -> str:
    exercised = sum(tool.exercised for tool in report.tools)
    simulated = sum(tool.exercised and tool.simulated for tool in report.tools)
    text = f"{exercised} of {counted(len(report.tools), 'tool')} did real work"
    return text + (f", {simulated} with the upstream simulated" if simulated else "")


def effort(report: Report) -> str:
    stats = report.stats
    starts = counted(stats.server_starts, "server start")
    return f"{counted(stats.calls, 'call')}, {starts}, {stats.seconds:.1f} s"


def sandbox(report: Report) -> str:
    """The end of a line about the run."""
    server = report.server
    return f"; {server.backend} backend" if server.backend and not server.remote else ""


def shows_markers(report: Report) -> bool:
    return any(MARKER.search(repr(claim.evidence)) for claim in findings(report))


def worst_first(report: Report) -> list[ToolResult]:
    return sorted(report.tools, key=lambda tool: VERDICTS.index(tool.verdict))


def work(tool: ToolResult) -> str:
    if not tool.exercised:
        return "no"
    return "yes, upstream simulated" if tool.simulated else "yes"


def capabilities(report: Report) -> dict[str, list[Capability]]:
    """By label, leaving out the kinds that were not seen."""
    groups = {
        label: [capability for capability in report.capabilities if capability.kind == kind]
        for kind, label in CAPABILITY_LABELS.items()
    }
    return {label: group for label, group in groups.items() if group}


def no_capabilities(report: Report) -> str:
    return NOTHING_VISIBLE if report.server.remote else NOTHING_SEEN


def capability_text(capability: Capability) -> str:
    details = ", ".join(capability.details)
    if not details:
        return capability.subject
    if capability.kind == "sends-credential":
        return f"{capability.subject} to {details}"
    return f"{capability.subject} ({details})"


@dataclass
class Gap:
    """All that is UNMEASURED for one reason."""

    reason: str
    remedy: str
    rules: dict[str, list[str]] = field(default_factory=dict)
    """Each tool with its rules; none where the tool as a whole is meant."""

    def subjects(self) -> list[tuple[list[str], tuple[str, ...]]]:
        """Tools that share their rules, with those rules."""
        tools = defaultdict(list)
        for tool, rules in self.rules.items():
            tools[tuple(rules)].append(tool)
        return [(names, rules) for rules, names in tools.items()]


def gaps(report: Report) -> list[Gap]:
    """Widest first, but those with the same remedy stand together."""
    found: dict[tuple[str, str], Gap] = {}

    def rules_of(tool: str, reason: str, remedy: str) -> list[str]:
        gap = found.setdefault((reason, remedy), Gap(reason, remedy))
        return gap.rules.setdefault(tool, [])

    for claim in report.claims:
        if claim.verdict == "UNMEASURED":
            rules_of(subject(claim), claim.reason, claim.remedy).append(claim.rule)
    for tool in report.tools:
        if tool.reason and tool.verdict != "CONFORMS":
            rules_of(tool.name, tool.reason, tool.remedy)
    widest = sorted(found.values(), key=lambda gap: -len(gap.rules))
    remedies = list(dict.fromkeys(gap.remedy for gap in widest))
    return sorted(widest, key=lambda gap: remedies.index(gap.remedy))


def kept_rules(report: Report) -> list[tuple[str, list[str]]]:
    """Each rule with the tools that conform to it."""
    tools = defaultdict(list)
    for claim in report.claims:
        if claim.verdict == "CONFORMS":
            tools[claim.rule].append(subject(claim))
    return list(tools.items())


def notes(report: Report) -> list[tuple[str, list[str]]]:
    """The notes on claims that are not findings, each with the tools that it is on."""
    tools = defaultdict(list)
    for claim in report.claims:
        if claim.verdict != "VIOLATES":
            for note in (note for note in claim.notes if not _CUT.fullmatch(note)):
                tools[f"{note} [{claim.rule}]"].append(subject(claim))
    return sorted(tools.items(), key=lambda item: -len(item[1]))


def observations(report: Report) -> list[tuple[str, list[str]]]:
    """Each observation with the tools that it was made of."""
    tools = defaultdict(list)
    for observation in report.observations:
        tools[observation.text].append(observation.tool or WHOLE_SERVER)
    return list(tools.items())


def ignored(report: Report) -> list[str]:
    return [
        f"{counted(item.count, 'effect')} on {item.pattern}" + (item.reason and f": {item.reason}")
        for item in report.ignored
    ]
