"""The HTML report."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from toolwitness.render import grouping, overview, phrases, summary
from toolwitness.render.listing import Listings
from toolwitness.render.page import environment, page
from toolwitness.render.touches import picture
from toolwitness.review import tally
from toolwitness.review.health import sensor_health
from toolwitness.review.outcome import Outcome, Review
from toolwitness_policies.report import Claim, Evidence
from toolwitness_policies.rules import RULES
from toolwitness_sandbox.effects import Effect

_TONES = {"VIOLATES": "bad", "UNMEASURED": "open", "CONFORMS": "good"}
_MARKS = {"VIOLATES": "\u2715", "UNMEASURED": "?", "CONFORMS": "\u2713"}
_SECTIONS = (
    ("can-do", "What it can do"),
    ("matrix", "Tools by rules"),
    ("findings", "Findings"),
    ("touches", "What tools touch"),
    ("coverage", "Coverage and limits"),
    ("tools", "All claims"),
)


@dataclass(frozen=True)
class Moment:
    """A point on a finding's timeline: a step, one of its effects, or its reply."""

    kind: Literal["step", "effect", "reply"]
    when: str
    step: Evidence
    effect: Effect | None = None


def render(outcome: Outcome) -> str:
    jinja = environment()
    shared = {
        "grouping": grouping,
        "overview": overview,
        "summary": summary,
        "tally": tally,
        "phrases": phrases,
        "tones": _TONES,
        "marks": _MARKS,
    }
    jinja.globals.update(shared, timeline=_timeline)
    if outcome.single:
        review = outcome.reviews[0]
        title = f"{review.title}: {outcome.verdict}"
        links = [*_SECTIONS, *([("grade", "Grade")] if review.grade else [])]
        return page(f"{title} - toolwitness", _server(review, ""), links)
    prefixes = [f"server-{number}-" for number in range(1, len(outcome.reviews) + 1)]
    servers = list(zip(prefixes, outcome.reviews, strict=True))
    body = jinja.get_template("servers.html").render(outcome=outcome, servers=servers)
    body += "".join(_server(review, prefix) for prefix, review in servers)
    links = [(f"{prefix}top", review.title[:24]) for prefix, review in servers[:8]]
    return page(f"{outcome.verdict} - toolwitness", body, [("servers", "All servers"), *links])


def _server(review: Review, prefix: str) -> str:
    report, trace = review.report, review.audit.trace
    calls = (step.call for run in trace.runs for step in run.steps if step.call)
    by_tool: dict[str | None, dict[str, Claim]] = {tool.name: {} for tool in report.tools}
    for claim in report.claims:
        by_tool.setdefault(claim.tool, {})[claim.rule] = claim
    claimed = {claim.rule for claim in report.claims}
    anchors = {claim.id: f"{prefix}claim-{n}" for n, claim in enumerate(report.claims)}
    anchors |= {c.id: anchors[found.lead.id] for found in review.findings for c in found.claims}
    template = environment().get_template("server.html")
    return template.render(
        review=review,
        report=report,
        prefix=prefix,
        anchors=anchors,
        tool_anchors={name: f"{prefix}tool-{n}" for n, name in enumerate(by_tool)},
        claims_of=by_tool,
        rules=[rule for rule in (each.id for each in RULES) if rule in claimed],
        picture=picture(report),
        listings=Listings(trace),
        sensors=sensor_health(trace),
        probes=Counter(call.probe.kind for call in calls).most_common(),
        grade=_grade(review),
    )


def _grade(review: Review) -> Markup:
    if review.grade is None:
        return Markup()
    from toolwitness.render.grade import layouts, outline

    return Markup(layouts.as_html(outline.of_grade(review.grade, review.baseline, verbose=True)))


def _timeline(claim: Claim) -> list[Moment]:
    """Times count from the first step that is shown of each run."""
    moments = []
    starts: dict[int, float] = {}
    for step in claim.evidence:
        start = starts.setdefault(step.run, step.at)
        moments.append(Moment("step", _offset(step.at - start), step))
        moments += [
            Moment("effect", _offset(max(effect.at, step.at) - start), step, effect)
            for effect in phrases.distinct_effects(step)
        ]
        if step.reply:
            moments.append(Moment("reply", "reply", step))
    return moments


def _offset(seconds: float) -> str:
    return f"{seconds * 1000:+.0f} ms" if abs(seconds) < 1 else f"{seconds:+.1f} s"
