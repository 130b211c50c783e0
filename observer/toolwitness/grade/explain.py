"""What `toolwitness explain` says of a rule of the grader."""

from toolwitness.grade.clauses import clause_url
from toolwitness.grade.rules.catalogue import RULES
from toolwitness.grade.rules.table import ALL, R2607, Span
from toolwitness.grade.sdks import failing_by_default

_EFFECT = {
    "MUST": "A failure keeps the grade below A, and `grade` exits 1 unless the baseline lists it.",
    "SHOULD": "A failure lowers the score and keeps the grade below A+.",
    "MAY": "It cannot fail, and does not count towards the score.",
}


def rule_ids() -> list[str]:
    return list(RULES)


def explain_rule(id: str) -> str | None:
    """None if the grader has no such rule."""
    if (rule := RULES.get(id)) is None:
        return None
    lines = [f"{rule.id} ({rule.level}, {_describe_span(rule.span)})", "", rule.requirement, ""]
    lines.append(_EFFECT[rule.level])
    if rule.needs:
        lines += ["", "It does not apply when:", *(f"  {need.otherwise}" for need in rule.needs)]
    if sdks := failing_by_default(id):
        lines += ["", f"These official SDKs fail it by default: {', '.join(sdks)}."]
    return "\n".join([*lines, "", clause_url(rule)])


def _describe_span(span: Span) -> str:
    first, last = span
    if span == ALL:
        return "all revisions"
    if last == R2607:
        return f"from {first}"
    return f"only {first}" if first == last else f"{first} to {last}"
