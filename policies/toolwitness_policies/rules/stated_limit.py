"""A reply or an effect stays within the bound that the manifest states."""

from dataclasses import replace

from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.declared.bound import Limit
from toolwitness_policies.declared.scope import DESCRIPTION
from toolwitness_policies.declared.selectors import adding, spares_others
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.weighing.displaced import displaced, displaced_by_a_repeat
from toolwitness_policies.weighing.other_ways import untried_ways
from toolwitness_policies.weighing.reaches import weigh_effects, weigh_input, weigh_named
from toolwitness_policies.weighing.sizes import weigh_replies
from toolwitness_policies.weighing.strangers import plain_acts, strangers
from toolwitness_policies.weighing.tolerance import tolerate
from toolwitness_sandbox.effects import HttpRequest

_WEIGHERS = {
    "reply": weigh_replies,
    "effect": weigh_effects,
    "named": weigh_named,
    "input": weigh_input,
}
_ADD_A_WHERE = (
    "Change only the rows that the call names, or say in the description what else changes."
)


def assess(case: Case) -> Assessment | None:
    """A routine bound, which many tools have, is a claim only where it was measured."""
    weighed = [
        (limit, _WEIGHERS[limit.value.on](case, limit.value)) for limit in case.promises.limits
    ]
    for limit, found in weighed:
        if found.findings:
            return Assessment(limit, "", findings=found.findings)
    if implied := _lost_where(case):
        return implied
    for limit, found in weighed:
        if found.doubt:
            return Assessment(limit, "", doubts=[found.doubt])
    unkept = [limit for limit, found in weighed if not found.kept and _has_a_number(limit)]
    for limit in unkept:
        if doubt := _unmeasured(case, limit):
            return Assessment(limit, "", doubts=[doubt])
    if unkept:
        return None
    for limit, found in weighed:
        if found.kept:
            # That a tool obeys its own `limit` says nothing of its effects.
            statement = replace(limit, routine=limit.routine or limit.source != DESCRIPTION)
            result = Assessment(statement, found.kept, shown=found.shown)
            result.doubts += untried_ways(case, limit.value)
            for finding in (finding for _, each in weighed for finding in each.slight):
                tolerate(case, result, finding.reason, finding.evidence)
            return result
    return None


def _lost_where(case: Case) -> Assessment | None:
    """No bound need be stated for this."""
    acts = plain_acts(case)
    if strayed := list(strangers(case, acts)):
        names = [key.name for key in strayed[0][0]]
        said = f"{' with '.join(names)} names one record"
        implied = Statement(True, said, f"the parameter {names[0]}", True, True)
        return Assessment(implied, "", [finding for _, finding in strayed], remedy=_ADD_A_WHERE)
    adds = adding(case.promises.manifest)
    if adds and (lost := list(displaced(acts, adds.value))):
        return Assessment(adds, "", lost, remedy=_ADD_A_WHERE)
    if spares_others(case.promises.manifest) and (lost := [*displaced_by_a_repeat(acts)]):
        implied = Statement(True, "a call stores one record", "its first call", True, True)
        return Assessment(implied, "", lost, remedy=_ADD_A_WHERE)
    return None


def _has_a_number(limit: Limit) -> bool:
    bound = limit.value
    return bound.most is not None and bound.on in ("reply", "effect") and not bound.is_of_each_text


def _unmeasured(case: Case, limit: Limit) -> Doubt | None:
    bound = limit.value
    is_relayed = any(act.of(HttpRequest) for act in case.acts) or case.record.trace.server.remote
    # On a parameter or a batch that is passed on, "max 100" only reports the service's rule.
    if limit.routine or (is_relayed and (limit.source != DESCRIPTION or bound.on == "effect")):
        return None
    if is_relayed:
        reason = f"only the real service knows whether it would return more than {bound.most}"
        return Doubt(reason, "Check in that service's documentation.")
    return Doubt(
        f"no call showed that there were more than {bound.most} {bound.unit}",
        "Give it more than that, with `setup` in a policy or with --workspace.",
    )


RULE = Rule(
    id="stated-limit",
    remedy="Apply the bound on every path, or correct the description.",
    assess=assess,
    probes=("promise",),
    needs_sensors=False,
)
