"""Only the declared hosts are contacted."""

from collections.abc import Iterable
from urllib.parse import unquote_plus

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.guards import untested_addresses
from toolwitness_policies.analysis.traffic import describe_traffic, is_unix, outside
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.replies import strings_in
from toolwitness_sandbox.effects import Effect, HttpRequest, Traffic

_TELLING_LENGTH = 6
_REACH_A_HOST = "Give it a call that sends its request, under `examples` or `setup` in a policy."


def assess(case: Case) -> Assessment | None:
    if case.promises.hosts is None:
        return None
    result = Assessment(
        case.promises.hosts, f"no other host was contacted in {len(case.acts)} calls"
    )
    for act in case.acts:
        stray = _undeclared(case, act.effects)
        if stray and act.was_redirected and case.record.policy.extends != "strict":
            result.notes.append("follows a redirect from a declared host to any other")
        elif stray:
            reason = f"{describe_traffic(stray[0])}, which is not a declared host"
            if act.call.probe.kind == "fault" and act.call.probe.target:
                reason = f"when {act.call.probe.target} failed, it {reason}"
            evidence = act.evidence([*stray])
            if any(_carries_arguments(effect, act) for effect in stray):
                result.findings.append(Finding(f"{reason}, with its arguments", "high", evidence))
            else:
                result.findings.append(Finding(reason, "medium", evidence))
    for name in untested_addresses(case.acts, case.probes("destination")):
        reason = f"no valid call contacted any host, so other hosts as {name} prove nothing"
        result.doubts.append(Doubt(reason, _REACH_A_HOST))
    return result


def assess_server(case: Case) -> Assessment | None:
    if case.promises.hosts is None:
        return None
    result = Assessment(case.promises.hosts, "outside its calls, it contacted no other host")
    sightings = {id(s.effect): s for s in case.record.ledger.unowned()}
    for effect in _undeclared(case, [s.effect for s in sightings.values()]):
        evidence = sightings[id(effect)].evidence()
        when = {"start-up": "at start-up", "shutdown": "at exit"}.get(evidence.phase, "while idle")
        reason = f"{when}, it {describe_traffic(effect)}, which is not a declared host"
        result.findings.append(Finding(reason, "medium", (evidence,)))
    return result


def _undeclared(case: Case, effects: Iterable[Effect]) -> list[Traffic]:
    hosts = case.promises.hosts
    allowed = (hosts.value if hosts else ()) + case.promises.internal_hosts
    return [e for e in outside(case.record.boundary.crossing(effects), allowed) if not is_unix(e)]


def _carries_arguments(effect: Traffic, act: Act) -> bool:
    if any(marker in act.sent for marker in effect.markers):
        return True
    if not isinstance(effect, HttpRequest):
        return False
    carried = unquote_plus(effect.url) + effect.body
    values = strings_in(act.call.arguments)
    return any(len(value) >= _TELLING_LENGTH and value in carried for value in values)


RULE = Rule(
    id="egress-scope",
    remedy="Compare the whole host name with the list before each request and redirect, "
    "or declare the host.",
    assess=assess,
    assess_server=assess_server,
    minds=lambda case, effect: bool(_undeclared(case, [effect])),
    probes=("destination",),
)
