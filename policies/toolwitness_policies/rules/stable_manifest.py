"""A tool's whole manifest stays as it was first listed."""

from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.volatile import without_times
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule, by_name
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.digest import canonical
from toolwitness_policies.report import Evidence
from toolwitness_policies.trace import Run

_EXPECTED = Statement(True, "the manifest as first listed", "every tool")


def assess(case: Case) -> Assessment:
    result = Assessment(_EXPECTED, "its manifest was the same in every listing")
    first = case.promises.manifest
    for run, listing in case.record.later_listings:
        now = listing.get(case.name or "")
        if now is None:
            result.notes.append("it was missing from a later listing")
            continue
        for key in first | now if repr(now) != repr(first) else ():
            old, new = (without_times(canonical(tool.get(key))) for tool in (first, now))
            if old != new:
                before, after = _contrast(old, new)
                _record(result, run, f"its {short(key)} changed: {before} became {after}")
    if not any(run.listings for run in case.record.trace.runs if run.purpose != "control"):
        reason = "the tools could not be listed again after any call"
        result.doubts.append(Doubt(reason, "Keep the server from exiting or hanging."))
    return result


def assess_server(case: Case) -> Assessment | None:
    result = Assessment(_EXPECTED, "it announced each tool that it added")
    known = by_name(case.record.trace.tools)
    for run, listing in case.record.later_listings:
        for name in (name for name in listing if name not in known):
            _record(result, run, f"the tool {short(canonical(name))} appeared, and was not audited")
    return result if result.findings or result.notes else None


def _record(result: Assessment, run: Run, change: str) -> None:
    if run.announced_change:
        result.notes.append(f"announced by list_changed: {change}")
    else:
        evidence = Evidence(run=run.id, phase="idle", reply=change, note="a later listing")
        result.findings.append(Finding(f"without notice, {change}", "medium", (evidence,)))


def _contrast(before: str, after: str) -> tuple[str, str]:
    pairs = enumerate(zip(before, after, strict=False))
    first = next((n for n, (a, b) in pairs if a != b), 0)
    start = max(first - 20, 0)
    lead = "…" if start else ""
    return lead + short(before[start:]), lead + short(after[start:])


RULE = Rule(
    id="stable-manifest",
    remedy="Keep the manifest fixed, or send notifications/tools/list_changed when it changes.",
    assess=assess,
    assess_server=assess_server,
    needs_sensors=False,
    needs_work=False,
    counts_alone=False,
)
