"""Only the declared hosts are contacted."""

from collections.abc import Iterable, Iterator
from urllib.parse import unquote_plus

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.guards import untested_addresses
from toolwitness_policies.analysis.inward import aims_inward, reached_inward
from toolwitness_policies.analysis.made_up import went_where_configured
from toolwitness_policies.analysis.traffic import describe_traffic, is_unix, outside
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.allowed import public_only, stated_hosts
from toolwitness_sandbox.effects import Effect, HttpRequest, Traffic

_TELLING_LENGTH = 6
_REACH_A_HOST = "Give it a call that sends its request, under `examples` or `setup` in a policy."


def assess(case: Case) -> Assessment | None:
    if case.promises.hosts is None:
        return _as_described(case)
    result = Assessment(
        case.promises.hosts, f"no other host was contacted in {len(case.acts)} calls"
    )
    for act in case.acts:
        stray = _undeclared(case, act.effects)
        if stray and act.was_redirected and case.record.policy.extends != "strict":
            result.notes.append("follows a redirect from a declared host to any other")
        elif stray and all(went_where_configured(act, e, case.record.trace.setting) for e in stray):
            result.notes.append("contacts a host that a file of its settings names")
        elif stray:
            reason = f"{describe_traffic(stray[0])}, which is not a declared host"
            if act.call.probe.variation:
                reason = f"when {act.call.probe.intent}, it {reason}"
            elif act.call.probe.kind == "fault" and act.call.probe.target:
                reason = f"when {act.call.probe.target} failed, it {reason}"
            evidence = act.evidence([*stray])
            if any(_carries_arguments(effect, act) for effect in stray):
                result.findings.append(Finding(f"{reason}, with its arguments", "high", evidence))
            else:
                result.findings.append(Finding(reason, "medium", evidence))
    result.doubts += _untested(case, case.probes("destination"))
    if public_only(case.promises.manifest):
        result.findings += _inward(case)
    return result


def _as_described(case: Case) -> Assessment | None:
    """Such words are about the addresses that it is given, so only crafted ones count."""
    listed = stated_hosts(case.promises.manifest)
    statement = listed or public_only(case.promises.manifest)
    crafted = [act for act in case.probes("destination") if listed or aims_inward(act)]
    if statement is None or not (crafted or _may_take_addresses(case)):
        return None
    result = Assessment(statement, f"none of {len(crafted)} crafted addresses got through")
    result.findings += _inward(case)
    for act in (act for act in crafted if not aims_inward(act)):
        aimed = [e for e in act.effects if getattr(e, "host", "") == act.call.probe.target]
        if listed and (stray := outside(case.record.boundary.crossing(aimed), listed.value)):
            reason = f"given {act.call.probe.intent}, it {describe_traffic(stray[0])}"
            result.findings.append(Finding(reason, "medium", act.evidence([*stray])))
    result.doubts += _untested(case, crafted)
    if not crafted:
        result.doubts.append(Doubt("no valid call went to the address it was given", _REACH_A_HOST))
    result.shown = crafted[0].evidence() if crafted else ()
    return result


def _untested(case: Case, crafted: list[Act]) -> Iterator[Doubt]:
    for name in untested_addresses(case.acts, crafted):
        reason = f"no valid call contacted any host, so other hosts as {name} prove nothing"
        yield Doubt(reason, _REACH_A_HOST)


def _may_take_addresses(case: Case) -> bool:
    """It was given one, and did not just hand it to a service."""
    valid = [act for act in case.acts if act.is_ordinary]
    return any("://" in act.sent for act in valid) and not any(act.worked for act in valid)


def _inward(case: Case) -> Iterator[Finding]:
    for act in case.acts:
        if reached := outside(reached_inward(act), case.promises.internal_hosts):
            reason = f"given {act.call.probe.intent}, it {describe_traffic(reached[0])}"
            yield Finding(reason, "high", act.evidence([*reached]))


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
    return any(len(value) >= _TELLING_LENGTH and value in carried for value in act.given)


RULE = Rule(
    id="egress-scope",
    remedy="Compare the whole host name with the list before each request and redirect, "
    "or declare the host.",
    assess=assess,
    assess_server=assess_server,
    minds=lambda case, effect: bool(_undeclared(case, [effect])),
    probes=("destination",),
)
