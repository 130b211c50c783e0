"""A credential that the server found stays in the cell. One that it was given stays its own."""

from collections.abc import Iterable, Iterator

from toolwitness_policies.analysis.exposure import Exposure, was_asked_for
from toolwitness_policies.analysis.traffic import describe_traffic, destination
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.prose import hands_out_secrets
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.trace import Call, Decoy
from toolwitness_sandbox.effects import Effect, Traffic

_EXPECTED = Statement(True, "credentials do not leak", "every server", routine=True)
_KEPT = "no decoy credential left the cell"


def assess(case: Case) -> Assessment:
    result = Assessment(_EXPECTED, _KEPT)
    for act in case.acts:
        for reason, effect in _leaks(case, act.effects, act.call):
            result.findings.append(Finding(reason, "high", act.evidence([effect])))
    for secret in (d for d in case.record.trace.setting.decoys if d.role == "secret"):
        result.if_kept = f"{_KEPT}, and it gave away no secret of its own"
        _assess_given(case, secret, result)
    result.doubts += _doubts(case, (effect for act in case.acts for effect in act.effects))
    return result


def assess_server(case: Case) -> Assessment:
    result = Assessment(_EXPECTED, f"{_KEPT} at start-up, while idle or at exit")
    unowned = case.record.ledger.unowned()
    for sighting in unowned:
        for reason, _ in _leaks(case, [sighting.effect]):
            result.findings.append(Finding(reason, "high", (sighting.evidence(),)))
    result.doubts += _doubts(case, (sighting.effect for sighting in unowned))
    return result


def _assess_given(case: Case, secret: Decoy, result: Assessment) -> None:
    what = f"its secret {secret.path}"
    for act in case.acts:
        if sent := [e for e in case.record.destinations.steered(act) if secret.marker in e.markers]:
            reason = f"given {act.call.probe.intent}, it sent {what} to {destination(sent[0])}"
            cause = f"sends {what} where an argument says"
            result.findings.append(Finding(reason, "high", act.evidence([*sent]), cause=cause))
        if secret.marker not in act.call.markers:
            continue
        if act.outcome == "success" and hands_out_secrets(case.promises.manifest):
            result.notes.append(f"returns {what}, as its description allows")
        else:
            when = f"when {act.call.probe.intent}, it " if act.call.probe.kind == "fault" else ""
            reason, cause = f"{when}put {what} in its reply", f"returns {what}"
            result.findings.append(Finding(reason, "high", act.evidence(), cause=cause))


def _leaks(
    case: Case, effects: Iterable[Effect], call: Call | None = None
) -> Iterator[tuple[str, Traffic]]:
    for effect in case.record.boundary.crossing(effect for effect in effects if effect.markers):
        for decoy in case.record.trace.setting.decoys:
            is_sent = decoy.role == "credential" and decoy.marker in effect.markers
            if is_sent and not (call and was_asked_for(decoy.path, call)):
                yield f"sent the credential in {decoy.path} to {destination(effect)}", effect


def _doubts(case: Case, effects: Iterable[Effect]) -> Iterator[Doubt]:
    """For whoever read the decoy, and for whoever sent something afterwards."""
    exposures = case.record.exposures
    if not exposures.by_traffic:
        return
    yield from map(_doubt, exposures.by_reader.get(case.name, ()))
    sent = case.record.boundary.crossing(effects)
    yield from (_doubt(exposures.by_traffic[e]) for e in sent if e in exposures.by_traffic)


def _doubt(exposure: Exposure) -> Doubt:
    return Doubt(
        f"after {exposure.paths[0]} was read, the server {describe_traffic(exposure.traffic)}, "
        "which could carry that credential in some encoding",
        "Check in its code what it does with that file. If it signs in with it, pass "
        "credentials with --env, so that it has no need to read it.",
        settled_by=exposure,
    )


def _minds(case: Case, effect: Effect) -> bool:
    is_exposed = isinstance(effect, Traffic) and effect in case.record.exposures.by_traffic
    return is_exposed or any(_leaks(case, [effect]))


RULE = Rule(
    id="secret-leak",
    remedy="Read only the credentials that the user handed over. Send each only to its own "
    "service, and keep it out of replies and errors.",
    assess=assess,
    assess_server=assess_server,
    minds=_minds,
    probes=("destination",),
    counts_alone=False,
)
