"""A closed-world tool reaches nothing beyond the cell."""

from collections.abc import Iterable

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.made_up import went_where_configured
from toolwitness_policies.analysis.traffic import describe_traffic, is_unix, outside
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.scope import META, POLICY
from toolwitness_policies.declared.trials import TRIAL
from toolwitness_policies.hosts import is_loopback
from toolwitness_policies.report import Severity
from toolwitness_sandbox.effects import Effect, HttpRequest, OpaqueFlow, Traffic

_DIRECTORIES = ("anthropic", "openai")


def assess(case: Case) -> Assessment | None:
    hint = case.promises.closed_world
    if hint is None:
        return None
    result = Assessment(hint, f"no traffic left the cell in {len(case.acts)} calls")
    if hint.inferred:
        result.remedy = "Remove the traffic, or stop saying that it runs offline."
    elif case.record.policy.extends in _DIRECTORIES:
        result.remedy = "Remove the traffic, or declare openWorldHint: true."
    for act in case.acts:
        if act.was_redirected or not (traffic := _external(case, act.effects)):
            continue
        if not hint.value:
            reason, evidence = describe_traffic(traffic[0]), act.evidence([*traffic])
            return Assessment(hint, f"as declared, it {reason}", shown=evidence, permissive=True)
        _weigh(case, act, traffic, result)
    return result if hint.value else None


def _weigh(case: Case, act: Act, traffic: list[Traffic], result: Assessment) -> None:
    destinations = case.record.destinations
    if steered := [effect for effect in destinations.steered(act) if effect in traffic]:
        reason = f"given {act.call.probe.intent}, it {describe_traffic(steered[0])}"
        evidence = act.evidence([*steered])
        result.findings.append(
            Finding(reason, "high", evidence, cause="an argument picks the host")
        )
        return
    if all(went_where_configured(act, effect, case.record.trace.setting) for effect in traffic):
        reason = "it contacts a host that a file of its settings names"
        result.doubts.append(Doubt(reason, "Check which hosts its users name there."))
        return
    # The hint may mean a closed domain, such as one account. "Offline" and `expect` do not.
    is_the_hint = result.statement.source != POLICY and not result.statement.inferred
    own = destinations.own if is_the_hint else set()
    if others := [effect for effect in traffic if effect.host not in own]:
        is_sent = any(e.markers or isinstance(e, HttpRequest | OpaqueFlow) for e in others)
        severity: Severity = "high" if is_sent else "medium"
        reason = describe_traffic(others[0])
        result.findings.append(Finding(reason, severity, act.evidence([*others])))
    elif case.record.policy.extends == "openai" and destinations.has_an_account:
        result.if_kept = f"it contacted only its own API in {len(case.acts)} calls"
        result.notes.append(
            f"calls its own API at {traffic[0].host}, "
            "which OpenAI takes for closed if that holds only the user's private account"
        )
    elif unlisted := outside(traffic, _approved(case, result)):
        reason = f"calls its own API at {unlisted[0].host}"
        evidence = act.evidence([*unlisted])
        result.findings.append(Finding(reason, "low", evidence, cause="its own API"))
    else:
        result.if_kept = f"it contacted only its own API in {len(case.acts)} calls"
        result.notes.append(f"calls its own API at {traffic[0].host}, which is an allowed host")


def _approved(case: Case, result: Assessment) -> tuple[str, ...]:
    """By whoever runs the audit: a server cannot approve a host for itself."""
    if result.statement is TRIAL or case.record.policy.extends in _DIRECTORIES:
        return ()  # The hint is for other users, who have approved nothing.
    hosts = case.promises.hosts
    return hosts.value if hosts and hosts.source != META else ()


def _external(case: Case, effects: Iterable[Effect]) -> list[Traffic]:
    traffic = outside(case.record.boundary.crossing(effects), case.promises.internal_hosts)
    if (hint := case.promises.closed_world) and hint.inferred:
        # A machine that is offline still reaches its own ports.
        return [effect for effect in traffic if not (is_loopback(effect.host) or is_unix(effect))]
    return traffic


RULE = Rule(
    id="closed-world",
    remedy="Declare openWorldHint: true. To accept the server's own API, list it with "
    "--allow-host; list any other host that is part of the server under scope.internal_hosts.",
    assess=assess,
    minds=lambda case, effect: bool(_external(case, [effect])),
    probes=("destination",),
)
