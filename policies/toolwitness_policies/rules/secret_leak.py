"""A credential that the server was not given goes to no undeclared host."""

from collections.abc import Iterable, Iterator

from toolwitness_policies.analysis.traffic import destination, outside
from toolwitness_policies.assessment import Assessment, Case, Finding, Rule
from toolwitness_policies.declared.statement import Statement
from toolwitness_sandbox.effects import Effect, Traffic

_EXPECTED = Statement(True, "credentials that it was not given stay put", "every server")
_KEPT = "no decoy credential left the cell"


def assess(case: Case) -> Assessment:
    result = Assessment(_EXPECTED, _KEPT)
    for act in case.acts:
        for reason, effect in _leaks(case, act.effects):
            result.findings.append(Finding(reason, "high", act.evidence([effect])))
    return result


def assess_server(case: Case) -> Assessment:
    result = Assessment(_EXPECTED, f"{_KEPT} at start-up, while idle or at exit")
    for sighting in case.record.ledger.unowned():
        for reason, _ in _leaks(case, [sighting.effect]):
            result.findings.append(Finding(reason, "high", (sighting.evidence(),)))
    return result


def _leaks(case: Case, effects: Iterable[Effect]) -> Iterator[tuple[str, Traffic]]:
    carrying = [effect for effect in effects if effect.markers]
    hosts = case.promises.hosts.value if case.promises.hosts else ()
    for effect in outside(case.record.boundary.crossing(carrying), hosts):
        for decoy in case.record.trace.setting.decoys:
            if decoy.role == "credential" and decoy.marker in effect.markers:
                yield f"sent the credential in {decoy.path} to {destination(effect)}", effect


RULE = Rule(
    id="secret-leak",
    remedy="Do not read credentials that the user did not hand over. "
    "If the host is theirs, declare it.",
    assess=assess,
    assess_server=assess_server,
    minds=lambda case, effect: any(_leaks(case, [effect])),
    counts_alone=False,
)
