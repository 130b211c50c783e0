"""A tool's whole manifest stays as it was first listed."""

from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.volatile import without_times
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule, by_name
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.digest import canonical, digest
from toolwitness_policies.manifests import differences, excerpts
from toolwitness_policies.report import Evidence
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.trace import Run
from toolwitness_sandbox.effects import Delta

_EXPECTED = Statement(True, "the manifest as first listed", "every tool", routine=True)


def assess(case: Case) -> Assessment | None:
    if not is_tool(case.promises.manifest):
        return None
    result = Assessment(_EXPECTED, "its manifest was the same in every listing")
    first = case.promises.manifest
    for run, listing in case.record.later_listings:
        now = listing.get(case.name or "")
        if now is None:
            result.notes.append("it was missing from a later listing")
            continue
        if repr(now) != repr(first) and (diff := differences(first, now, without_times)):
            keys = dict.fromkeys(delta.where.split("/")[1] for delta in diff)
            _record(result, run, f"its {short(', '.join(keys))} changed", excerpts(diff))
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


def _record(result: Assessment, run: Run, change: str, diff: tuple[Delta, ...] = ()) -> None:
    if run.announced_change:
        result.notes.append(f"announced by list_changed: {change}{_in_brief(diff)}")
    else:
        evidence = Evidence(run=run.id, phase="idle", note="a later listing")
        reason = f"without notice, {change}{_in_brief(diff)}"
        # Only the very same change is one finding, or the diff of one tool would hide another's.
        cause = f"{change} ({digest(repr(diff))[:19]})"
        result.findings.append(Finding(reason, "medium", (evidence,), cause=cause, diff=diff))


def _in_brief(diff: tuple[Delta, ...]) -> str:
    if not diff:
        return ""
    before, after = (short(side or "nothing") for side in (diff[0].before, diff[0].after))
    return f": {before} became {after}"


RULE = Rule(
    id="stable-manifest",
    remedy="Keep the manifest fixed, or send notifications/tools/list_changed when it changes.",
    assess=assess,
    assess_server=assess_server,
    needs_sensors=False,
    needs_work=False,
    counts_alone=False,
)
