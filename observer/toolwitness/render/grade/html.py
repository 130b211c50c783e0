"""A grade as a page, or as a part of an audit's page."""

from typing import Any

from markupsafe import Markup

from toolwitness.grade.result import Grade
from toolwitness.render.grade import words
from toolwitness.render.page import environment, page
from toolwitness.review.baseline import Comparison
from toolwitness.review.standing import Standings

_TONES = {"pass": "good", "fail": "bad", "untested": "open", "not-applicable": "plain"}


def report(standings: Standings) -> str:
    servers = [
        (f"server-{number}-" * (not standings.single), each)
        for number, each in enumerate(standings.reviews, 1)
    ]
    parts = {prefix: Markup(fragment(s.grade, prefix, s.baseline)) for prefix, s in servers}
    body = _render("report.html", standings=standings, servers=servers, parts=parts)
    if standings.single:
        only = standings.reviews[0]
        links = [("marks", "Grades"), ("failures", "Failures"), ("rules", "All rules")]
        return page(f"{only.title}: grade {words.letter(only.grade)} - toolwitness", body, links)
    links = [(f"{prefix}top", each.title[:24]) for prefix, each in servers[:8]]
    return page("Protocol grades - toolwitness", body, links)


def fragment(grade: Grade, prefix: str = "", baseline: Comparison = words.NO_BASELINE) -> str:
    """`prefix` makes the ids of its elements unique on the page."""
    return _render("grade.html", grade=grade, prefix=prefix, baseline=baseline, tones=_TONES)


def _render(template: str, **values: Any) -> str:
    return (
        environment("toolwitness.render.grade").get_template(template).render(words=words, **values)
    )
