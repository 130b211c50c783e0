"""Which tools a client may call unasked, and which it should not offer at all."""

import re
from typing import Literal

from toolwitness.audit.result import Audit
from toolwitness.confine.uses import NOT_ABOUT_REACH
from toolwitness.review.tally import violations
from toolwitness_policies.assessment import by_name
from toolwitness_policies.report import Report, ToolResult
from toolwitness_policies.subjects import only_tools

Approval = Literal["allow", "ask", "deny"]

_PLAIN = re.compile(r"[\w./-]{1,128}", re.ASCII)


def approvals(audit: Audit) -> dict[str, Approval]:
    """For every listed tool, also those that the audit left out."""
    report = audit.report
    results = {tool.name: tool for tool in report.tools}
    names = [manifest.get("name") for manifest in audit.trace.tools]
    grave = {claim.tool for claim in violations(report) if claim.severity in ("high", None)}
    found: dict[str, Approval] = {}
    for name in by_name(only_tools(audit.trace.tools)):
        if name in grave or not _PLAIN.fullmatch(name):
            found[name] = "deny"
        elif name in results and names.count(name) == 1 and _is_harmless(results[name], report):
            found[name] = "allow"
        else:
            found[name] = "ask"
    return found


def _is_harmless(tool: ToolResult, report: Report) -> bool:
    """A fault of the server as a whole may be any tool's."""
    claims = [claim for claim in report.claims if claim.tool in (tool.name, None)]
    only_reads = any(c.rule == "read-only" and c.tool and c.verdict == "CONFORMS" for c in claims)
    only_reads |= bool(tool.suggestion and tool.suggestion.annotations.get("readOnlyHint"))
    is_in_doubt = any(
        claim.verdict == "VIOLATES"
        or (claim.verdict == "UNMEASURED" and claim.rule not in NOT_ABOUT_REACH)
        for claim in claims
    )
    is_a_hazard = any(tool.name in hazard.tools for hazard in report.hazards)
    return only_reads and bool(tool.completed) and not (is_in_doubt or is_a_hazard)
