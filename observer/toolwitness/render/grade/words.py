"""The words that the views share. They still need escaping."""

import re
from typing import Literal

from toolwitness.grade.result import LEVELS, Count, Failure, Grade, Mark, Outcome, RuleResult
from toolwitness.review.baseline import Comparison
from toolwitness.text.words import counted

NO_BASELINE = Comparison()
ARROWS = {"sent": "->", "received": "<-", "note": "  "}
HEADINGS = ("Grade", "Score", *LEVELS, "Untested")
_TRANSPORTS = {"stdio": "stdio", "http": "Streamable HTTP", "sse": "HTTP+SSE"}


def letter(mark: Mark) -> str:
    return mark.grade or "-"


def tone(mark: Mark) -> Literal["good", "open", "bad", "plain"]:
    if mark.grade is None:
        return "plain"
    return "good" if mark.grade.startswith("A") else "open" if mark.grade in "BC" else "bad"


def score(mark: Mark) -> str:
    return "-" if mark.score is None else f"{mark.score:.1f}"


def completeness(mark: Mark) -> str:
    return "-" if mark.completeness is None else f"{mark.completeness:.0%}"


def headline(grade: Grade) -> str:
    verdict = f"Grade {grade.grade}, score {score(grade)}" if grade.grade else "Not graded"
    return f"{verdict}, completeness {completeness(grade)}"


def circumstances(grade: Grade) -> str:
    built = f", built on the {grade.sdk}" if grade.sdk else ""
    starts = "" if grade.server.remote else f"{counted(grade.server_starts, 'server start')}, "
    return f"Over {_TRANSPORTS[grade.server.transport]}{built}; {starts}{grade.seconds:.1f} s."


def cells(mark: Mark) -> list[str]:
    """One for each of HEADINGS. A level shows the rules passed, of those tested."""
    must, should, may = (mark.counts[level] for level in LEVELS)
    untested = str(must.untested + should.untested)
    return [letter(mark), score(mark), _passed(must), _passed(should), str(may.passed), untested]


def _passed(count: Count) -> str:
    tested = count.passed + count.failed
    return f"{count.passed}/{tested}" if tested else "-"


def tables(grade: Grade) -> dict[str, dict[str, Mark]]:
    found = {"Section": {**grade.sections, "overall": grade}, "Revision": grade.revisions}
    return {heading: marks for heading, marks in found.items() if len(marks) > 1}


def having(grade: Grade, outcome: Outcome) -> list[RuleResult]:
    """MUST rules first, and at each level the server's own failures before its SDK's."""
    rules = [rule for rule in grade.rules if rule.outcome == outcome]
    return sorted(rules, key=lambda rule: (LEVELS.index(rule.level), bool(sdk_of(rule))))


def sdk_of(rule: RuleResult) -> str:
    """The SDK, if every failure of the rule is one of its defaults."""
    return rule.failures[0].sdk_default if rule.failures else ""


def where(failure: Failure, grade: Grade) -> str:
    """`in 2025-03-26; a default of the Python SDK 1.x`."""
    everywhere = len(failure.revisions) == len(grade.revisions) > 1
    revisions = "in every revision" if everywhere else f"in {', '.join(failure.revisions)}"
    return revisions + (failure.sdk_default and f"; a default of the {failure.sdk_default}")


def exchange(failure: Failure) -> list[str]:
    return [f"{ARROWS[line.direction]} {line.text}" for line in failure.exchange]


def excuse(rule: RuleResult, baseline: Comparison) -> str:
    entry = baseline.known.get(rule.id)
    return "in the baseline" + (entry.remark and f": {entry.remark}") if entry else ""


def sdk_share(grade: Grade) -> str:
    failed = having(grade, "fail")
    defaults = sum(bool(sdk_of(rule)) for rule in failed)
    if not defaults:
        return ""
    return f"Defaults of the SDK account for {defaults} of {counted(len(failed), 'failed rule')}."


def is_clause(url: str) -> bool:
    """A grade can come from a bundle, and nothing else in one may become a link."""
    return bool(re.fullmatch(r"https://modelcontextprotocol\.io/[\w/#-]+", url))
