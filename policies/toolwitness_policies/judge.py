"""From a trace and a policy to a report. The same inputs always give the same report."""

from collections.abc import Iterable, Sequence

from toolwitness_policies.assessment import Case, Record, by_name
from toolwitness_policies.capabilities import capabilities
from toolwitness_policies.claims import Ruling, rule_on
from toolwitness_policies.conduct import conduct_of, own_conduct
from toolwitness_policies.declared.promises import promises_of, promises_of_server
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.digest import digest
from toolwitness_policies.hazards import hazards
from toolwitness_policies.idleness import idleness
from toolwitness_policies.installed_paths import relative
from toolwitness_policies.observations import observations
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Hazard, Reach, Report, Stats, ToolResult, Verdict
from toolwitness_policies.rules import RULES
from toolwitness_policies.suggestions import suggestion
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.effects import HttpRequest, LimitReached, SensorFault

_COUNT_ALONE = {rule.id for rule in RULES if rule.counts_alone}


def judge(trace: Trace, policy: Policy, probed_under: Policy | None = None) -> Report:
    """`probed_under` is the policy of the audit itself, if that was another."""
    return Hearing(trace, policy, probed_under).report()


class Hearing:
    """Every rule, applied to every tool and to the server."""

    def __init__(self, trace: Trace, policy: Policy, probed_under: Policy | None = None) -> None:
        self.trace = trace
        self.record = record = Record(trace, policy, probed_under)
        manifests = by_name(trace.tools)
        self._tools = [
            Case(
                name,
                promises_of(manifests.get(name, {}), policy, trace.setting),
                record.ledger.acts.get(name, []),
                record,
            )
            for name in trace.selected
        ]
        self._server = Case(None, promises_of_server(trace, policy), [], record)
        self._rulings = {case.name: _hear(case) for case in (*self._tools, self._server)}

    @property
    def rulings(self) -> list[Ruling]:
        return [ruling for rulings in self._rulings.values() for ruling in rulings]

    def report(self) -> Report:
        trace, by_run = self.record.trace, self.record.ledger.by_run
        claims = tuple(ruling.claim for ruling in self.rulings)
        grave = hazards(self._tools)
        tools = tuple(_result(case, self._rulings[case.name], grave) for case in self._tools)
        verdicts = [claim.verdict for claim in claims] + [tool.verdict for tool in tools]
        return Report(
            verdict=_overall(verdicts if tools else [*verdicts, "UNMEASURED"]),
            partial=trace.interrupted is not None,
            server=trace.server,
            profile=self.record.policy.extends,
            seed=trace.seed,
            hazards=relative(grave, trace.setting),
            capabilities=relative(capabilities(self.record), trace.setting),
            conduct=own_conduct(self.record),
            tools=tools,
            tools_listed=len(by_name(trace.tools)),
            claims=relative(claims, trace.setting),
            observations=relative(observations(self._server, self._tools), trace.setting),
            ignored=self.record.ledger.ignorer.counted(),
            notices=(*trace.notices, *_health_notices(trace)),
            no_reach=trace.code.absent or "; ".join(trace.code.unread[:3]),
            stats=Stats(
                calls=sum(len(by_run.get(run.id, ())) for run in trace.runs if not run.earlier),
                server_starts=trace.server_starts or len(trace.runs),
                seconds=round(trace.seconds, 2),
                floor=round(trace.floor, 2),
            ),
        )


def _hear(case: Case) -> list[Ruling]:
    rulings = []
    for rule in RULES:
        assess = rule.assess_server if case.name is None else rule.assess
        if assess and (found := assess(case)):
            rulings.append(rule_on(rule, case, found))
    return rulings


def _overall(verdicts: Iterable[Verdict]) -> Verdict:
    present = set(verdicts)
    if "VIOLATES" in present:
        return "VIOLATES"
    return "UNMEASURED" if "UNMEASURED" in present else "CONFORMS"


def _result(case: Case, rulings: Sequence[Ruling], grave: Sequence[Hazard]) -> ToolResult:
    claims = [ruling.claim for ruling in rulings]
    verdict = _overall(claim.verdict for claim in claims)
    reason = remedy = ""
    schema_only = False
    if verdict != "VIOLATES" and not case.exercised:
        doubt = idleness(case)
        verdict, reason, remedy = "UNMEASURED", doubt.reason, doubt.remedy
    elif verdict == "CONFORMS" and all(claim.routine for claim in claims):
        verdict, reason = "UNMEASURED", "it promises nothing about its effects that can be checked"
        remedy = "Give it hints, or state what you expect with --expect-read-only or a policy."
        schema_only = any(claim.rule in _COUNT_ALONE for claim in claims)
    manifest = case.promises.manifest
    return ToolResult(
        name=case.name or "",
        verdict=verdict,
        exercised=case.exercised,
        completed=case.completed,
        reason=reason,
        remedy=remedy,
        calls=len(case.acts),
        simulated=any(act.of(HttpRequest) for act in case.acts),
        description=text_at(manifest, "description"),
        digest=digest(manifest),
        conduct=conduct_of(case, rulings),
        schema_only=schema_only,
        reach=_reach(case),
        open_code=tuple(dict.fromkeys(line for ruling in rulings for line in ruling.open_code)),
        suggestion=suggestion(case, claims, grave),
        kept=case.name in case.record.trace.kept,
    )


def _reach(case: Case) -> Reach | None:
    explored, name = case.record.explored, case.name or ""
    blocks = len(explored.possible(name))
    return Reach(blocks_run=len(explored.ran(name)), blocks=blocks) if blocks else None


def _health_notices(trace: Trace) -> list[str]:
    notices: dict[str, str] = {}
    for effect in (e for step in trace.steps for e in step.window.effects):
        if isinstance(effect, SensorFault):
            notices.setdefault(effect.sensor, f"The {effect.sensor} sensor failed: {effect.reason}")
        elif isinstance(effect, LimitReached):
            text = f"The server reached the cell's {effect.limit} limit. {effect.detail}"
            notices.setdefault(f"{effect.limit} limit", text.strip())
    return list(notices.values())
