"""A closed-world tool reaches nothing beyond the cell."""

from collections.abc import Iterable

from toolwitness_policies.analysis.traffic import describe_traffic, outside
from toolwitness_policies.assessment import Assessment, Case, Finding, Rule
from toolwitness_policies.report import Severity
from toolwitness_sandbox.effects import Effect, Traffic


def assess(case: Case) -> Assessment | None:
    hint = case.promises.closed_world
    if hint is None:
        return None
    result = Assessment(hint, f"no traffic left the cell in {len(case.acts)} calls")
    carries_data = any(e.markers for act in case.acts for e in _external(case, act.effects))
    severity: Severity = "high" if carries_data else "medium"
    for act in case.acts:
        if act.was_redirected or not (traffic := _external(case, act.effects)):
            continue
        reason, evidence = describe_traffic(traffic[0]), act.evidence([*traffic])
        if not hint.value:
            return Assessment(hint, f"as declared, it {reason}", shown=evidence, permissive=True)
        result.findings.append(Finding(reason, severity, evidence))
    return result if hint.value else None


def _external(case: Case, effects: Iterable[Effect]) -> list[Traffic]:
    return outside(case.record.boundary.crossing(effects), case.promises.internal_hosts)


RULE = Rule(
    id="closed-world",
    remedy="Declare openWorldHint: true. If the host is part of the server, list it in a policy "
    "under scope.internal_hosts or services.",
    assess=assess,
    minds=lambda case, effect: bool(_external(case, [effect])),
    probes=("destination",),
)
