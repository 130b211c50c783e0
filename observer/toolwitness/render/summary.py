"""What someone who reads nothing else needs in order to decide."""

from typing import Literal, NamedTuple

from toolwitness.render import grouping
from toolwitness.review import tally
from toolwitness.review.outcome import Outcome, Review
from toolwitness.text.escape import shorten
from toolwitness.text.words import counted, listed
from toolwitness_policies.report import Report

_SHOWN = 3
_ABILITIES = {
    "contacts": "Talks to",
    "reads": "Reads",
    "writes": "Changes",
    "runs": "Starts",
    "sends credential": "Sends the secret",
    "returns credential": "Shows a model the secret",
}


class Advice(NamedTuple):
    tone: Literal["bad", "open", "good"]
    headline: str
    next_step: str


_CONFINE = '"toolwitness confine" writes settings that allow only what its honest calls needed.'
_REFUSE = Advice(
    "bad",
    "Do not rely on it as it is",
    f"Ask its author for a fix, or switch the tools named here off. {_CONFINE}",
)
_LIMIT = Advice(
    "open", "Use it only with limits", f"Have a person approve the tools named here. {_CONFINE}"
)
_UNKNOWN = Advice(
    "open",
    "Too little was measured to decide",
    "Do not take this for a pass. The section on coverage says what a fuller audit needs.",
)
_OUTDATED = Advice(
    "open",
    "It does not start as it is published",
    "Pin its dependencies to the versions that were audited, or ask its author for a new release.",
)
_CLEAR = Advice(
    "good",
    "No reason against it was seen",
    f'Pin this version, and check the next with "toolwitness upgrade". {_CONFINE}',
)
_UNPROMISED = Advice(
    "open",
    "It promises nothing, so judge it by what it can do",
    f"Have a person approve its calls. {_CONFINE}",
)


def advice_on(report: Report) -> Advice:
    severities = {claim.severity or "high" for claim in tally.violations(report)}
    if "high" in severities:
        return _REFUSE
    claims, worked = tally.claim_counts(report), sum(tool.exercised for tool in report.tools)
    if report.partial or report.server.remote or 2 * worked <= len(report.tools) > worked:
        return _UNKNOWN
    if severities or report.hazards:
        return _LIMIT
    if not worked or claims["UNMEASURED"] > claims["CONFORMS"]:
        return _UNKNOWN
    if report.server.older_dependencies:
        return _OUTDATED
    if claims["UNMEASURED"] or worked < len(report.tools) or grouping.selection(report):
        return _LIMIT._replace(headline="No broken promise was seen, but not all was measured")
    return _CLEAR if claims["CONFORMS"] else _UNPROMISED


def by_advice(outcome: Outcome) -> list[tuple[Advice, list[str]]]:
    """The gravest first, each with its servers."""
    given = [(advice_on(review.report), review.title) for review in outcome.reviews]
    order = sorted(dict(given), key=lambda advice: ("bad", "open", "good").index(advice.tone))
    return [(advice, [title for a, title in given if a == advice]) for advice in order]


def facts(review: Review) -> dict[str, list[str]]:
    """Nothing is escaped yet."""
    report = review.report
    broken = [
        f"{listed([claim.tool or 'The server' for claim in found.claims], 2)} "
        f"({shorten(found.lead.declared or found.lead.rule, 60)}): "
        f"{shorten(found.lead.reason, 160)} [{found.lead.severity or 'high'}]"
        for found in review.findings
    ]
    more = [f"and {len(broken) - _SHOWN} more"] if broken[_SHOWN:] else []
    abilities = [
        f"{_ABILITIES[label]} {listed([shorten(each.subject, 70) for each in group], _SHOWN, '; ')}"
        for label, group in grouping.capabilities(report).items()
    ]
    return {
        "What it can do": abilities or [grouping.no_capabilities(report)],
        "Broken promises": [*broken[:_SHOWN], *more] or ["None was seen."],
        "Not measured": _gaps(report) or ["Nothing that it promises."],
    }


def _gaps(report: Report) -> list[str]:
    idle = [tool.name for tool in report.tools if not tool.exercised]
    unsure = (c for c in report.claims if c.verdict == "UNMEASURED" and not tally.is_routine(c))
    claims = [claim.id for claim in unsure if claim.tool not in idle]
    gaps = (
        grouping.selection(report),
        idle and f"{len(idle)} of {len(report.tools)} tools did no real work: {listed(idle, 4)}",
        claims and f"{counted(len(claims), 'promise')}: {listed(claims, 4)}",
    )
    return [gap for gap in gaps if gap]
