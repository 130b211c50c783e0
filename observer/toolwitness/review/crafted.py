"""Which crafted calls break a claim. A report shows only a few of them, so the rule is asked."""

from functools import cached_property

from toolwitness.audit.result import Audit
from toolwitness_policies.assessment import Case, Record, by_name
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.report import Claim
from toolwitness_policies.rules import RULES
from toolwitness_policies.trace import TRICKS, Probe

Way = tuple[str, str, str]
"""A probe's kind, name and argument: the same in any audit of the tool."""


def _way(probe: Probe) -> Way:
    return probe.kind, probe.name, probe.pointer


class CraftedCalls:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit

    @cached_property
    def _record(self) -> Record:
        return Record(self._audit.trace, self._audit.policy)

    def answered(self, tool: str | None) -> set[Way]:
        acts = self._record.ledger.acts.get(tool or "", [])
        return {_way(act.call.probe) for act in acts if act.call.reply is not None}

    def breaking(self, claim: Claim | None) -> dict[Way, str]:
        """Each with its wording."""
        if claim is None or claim.tool is None or claim.verdict != "VIOLATES":
            return {}
        trace, record = self._audit.trace, self._record
        manifest = by_name(trace.tools).get(claim.tool, {})
        promises = promises_of(manifest, self._audit.policy, trace.setting)
        case = Case(claim.tool, promises, record.ledger.acts.get(claim.tool, []), record)
        assessments = (rule.assess(case) for rule in RULES if rule.id == claim.rule)
        findings = (finding for found in assessments if found for finding in found.findings)
        probes = (finding.evidence[0].probe for finding in findings if not finding.tentative)
        return {_way(probe): probe.intent for probe in probes if probe and probe.kind in TRICKS}
