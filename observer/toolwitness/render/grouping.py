"""A report's parts, counted, ordered and grouped for a reader."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from toolwitness.render.phrases import WHOLE_SERVER, hint, promise, subject
from toolwitness.review.tally import VERDICTS, Finding, is_routine, routine_counts, violations
from toolwitness.text.words import counted, listed
from toolwitness_policies.report import (
    SEVERITIES,
    Capability,
    Report,
    Suggestion,
    ToolResult,
    Verdict,
)
from toolwitness_policies.rules.input_schema import AS_THE_SDKS
from toolwitness_policies.subjects import PROMPT, RESOURCE
from toolwitness_sandbox.markers import PATTERN as MARKER

SUGGESTIONS = "Suggested annotations"
_FAULTS = {"wrong": "wrong", "cautious": "too cautious", "missing": "missing"}
HAZARDS = "Know this first"
_FOLD = 4
"""This many paths in one folder are shown as the folder."""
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
    text = f"{exercised} of {_subjects(report, len(report.tools))} did real work"
    if all(tool.completed is not None for tool in report.tools):
        text += f", {sum(bool(tool.completed) for tool in report.tools)} completed"
    text += f", {simulated} with the upstream simulated" if simulated else ""
    return f"{selection(report)}; {text}" if selection(report) else text


def reach(report: Report) -> str:
    """Empty for a report that was stored with no word on it."""
    known = {tool.name: tool.reach for tool in report.tools if tool.reach}
    if not known:
        return report.no_reach and f"none: {report.no_reach}"
    run, total = sum(r.blocks_run for r in known.values()), sum(r.blocks for r in known.values())
    name, least = min(known.items(), key=lambda item: item[1].blocks_run / (item[1].blocks or 1))
    text = f"{run:,} of {counted(total, 'block')} of the tools' code ran"
    text += report.no_reach and f" (not counted: {report.no_reach})"
    is_telling = len(known) > 1 and run < total
    return text + (f"; least in {name}, {least.blocks_run} of {least.blocks}" if is_telling else "")


def _subjects(report: Report, number: int) -> str:
    if any(tool.name.startswith((RESOURCE, PROMPT)) for tool in report.tools):
        return f"{number} tools, resources and prompts"
    return counted(number, "tool")


def selection(report: Report) -> str:
    chosen, total = len(report.tools), report.tools_listed
    return f"--tool chose {chosen} of {_subjects(report, total)}" if chosen < total else ""


def counts(found: dict[Verdict, int]) -> str:
    return ", ".join(f"{number} {verdict}" for verdict, number in found.items() if number)


def routine(report: Report) -> str:
    """Follows the counts of claims."""
    text = counts(routine_counts(report))
    return text and f"; and routine checks: {text}"


def severities(findings: list[Finding]) -> str:
    found = Counter(finding.lead.severity or "high" for finding in findings)
    return ", ".join(f"{found[each]} {each}" for each in reversed(SEVERITIES) if found[each])


def sharing(finding: Finding) -> list[tuple[str, list[str]]]:
    """The claims besides the lead, by id, under each reason that they give."""
    ids = defaultdict(list)
    for claim in finding.claims[1:]:
        ids["" if claim.reason == finding.lead.reason else claim.reason].append(claim.id)
    return list(ids.items())


def hazards_of(report: Report, tool: str) -> list[str]:
    return [hazard.text for hazard in report.hazards if tool in hazard.tools]


def effort(report: Report) -> str:
    stats = report.stats
    starts = counted(stats.server_starts, "server start")
    floor = f" (floor {stats.floor:.1f} s)" if stats.floor else ""
    return f"{counted(stats.calls, 'call')}, {starts}, {stats.seconds:.1f} s{floor}"


def sandbox(report: Report) -> str:
    """The end of a line about the run."""
    server = report.server
    return f"; {server.backend} backend" if server.backend and not server.remote else ""


def shows_markers(report: Report) -> bool:
    return any(MARKER.search(repr(claim.evidence)) for claim in violations(report))


def worst_first(report: Report) -> list[ToolResult]:
    return sorted(report.tools, key=lambda tool: VERDICTS.index(tool.verdict))


def work(tool: ToolResult) -> str:
    if not tool.exercised:
        return "no"
    text = {True: "yes, completed", False: "yes, but never completed", None: "yes"}[tool.completed]
    return text + (", upstream simulated" if tool.simulated else "")


def capabilities(report: Report, *, fold: bool = True) -> dict[str, list[Capability]]:
    """By label, leaving out the kinds that were not seen."""
    groups = {
        label: [capability for capability in report.capabilities if capability.kind == kind]
        for kind, label in CAPABILITY_LABELS.items()
    }
    # Reads are recorded by folder already, apart from credentials, which must stay in sight.
    groups["writes"] = _folded(groups["writes"]) if fold else groups["writes"]
    return {label: group for label, group in groups.items() if group}


def _folded(group: list[Capability]) -> list[Capability]:
    """From the deepest folder up, each with enough paths below it takes their place."""
    above = {str(folder) for each in group for folder in PurePosixPath(each.subject).parents[:-1]}
    folders = []
    for folder in sorted(above, key=lambda folder: (-folder.count("/"), folder)):
        below = [each for each in group if each.subject.startswith(f"{folder}/")]
        if len(below) >= _FOLD:
            names = listed([each.subject[len(folder) + 1 :] for each in below], 2)
            tools = tuple(sorted({tool for each in below for tool in each.tools}))
            folders.append(replace(below[0], subject=f"{folder}/", details=(names,), tools=tools))
            group = [each for each in group if not each.subject.startswith(f"{folder}/")]
    return sorted(group + folders, key=lambda each: (each.subject.startswith("/"), each.subject))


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
            rules_of(subject(claim), claim.reason, claim.remedy).append(hint(claim))
    for tool in report.tools:
        if tool.reason and tool.verdict != "CONFORMS":
            rules_of(tool.name, tool.reason, tool.remedy)
    widest = sorted(found.values(), key=lambda gap: -len(gap.rules))
    remedies = list(dict.fromkeys(gap.remedy for gap in widest))
    return sorted(widest, key=lambda gap: remedies.index(gap.remedy))


def kept_promises(report: Report) -> list[tuple[str, list[str]]]:
    """Each promise with the tools that keep it."""
    tools = defaultdict(list)
    for claim in report.claims:
        if claim.verdict == "CONFORMS" and not is_routine(claim):
            tools[promise(claim)].append(subject(claim))
    return list(tools.items())


def kept_routine(report: Report) -> str:
    kept = Counter(c.rule for c in report.claims if c.routine and c.verdict == "CONFORMS")
    return ", ".join(f"{rule} ({number})" for rule, number in kept.items())


def notes(report: Report) -> list[tuple[str, list[str]]]:
    """The notes on claims that are not findings, each with the tools that it is on.

    Those on an SDK's leniency come last, or they would crowd the others out of a short list.
    """
    tools = defaultdict(list)
    for claim in report.claims:
        if claim.verdict != "VIOLATES":
            for note in (note for note in claim.notes if not _CUT.fullmatch(note)):
                tools[f"{note} [{hint(claim)}]"].append(subject(claim))
    return sorted(tools.items(), key=lambda item: (AS_THE_SDKS in item[0], -len(item[1])))


def observations(report: Report) -> list[tuple[str, list[str]]]:
    """Each observation with the tools that it was made of."""
    tools = defaultdict(list)
    for observation in report.observations:
        tools[observation.text].append(observation.tool or WHOLE_SERVER)
    return list(tools.items())


def suggestions(report: Report) -> list[tuple[str, dict[str, list[str]]]]:
    """Each set of hints as JSON, with its tools by what is amiss. Wrong hints come first."""
    groups: dict[str, dict[str, list[str]]] = {}
    suggested = [(tool.name, tool.suggestion) for tool in report.tools if tool.suggestion]
    for name, found in sorted(suggested, key=lambda pair: _gravest(pair[1])):
        fault = [*_FAULTS][_gravest(found)]
        hints = [each.hint for each in found.amendments if each.fault == fault]
        label = f"{_FAULTS[fault]}: {', '.join(hints)}"
        groups.setdefault(json.dumps(found.annotations), {}).setdefault(label, []).append(name)
    return list(groups.items())


def _gravest(suggestion: Suggestion) -> int:
    return min(([*_FAULTS].index(each.fault) for each in suggestion.amendments), default=-1)


def ignored(report: Report) -> list[str]:
    return [
        f"{counted(item.count, 'effect')} on {item.pattern}" + (item.reason and f": {item.reason}")
        for item in report.ignored
    ]
