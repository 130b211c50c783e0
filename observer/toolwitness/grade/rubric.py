"""From outcomes to a score and a letter."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toolwitness.grade.result import LEVELS, Count, Level, Mark, Outcome
from toolwitness.text.words import counted

WEIGHTS: dict[Level, int] = {"MUST": 3, "SHOULD": 1, "MAY": 0}


class Band(NamedTuple):
    letter: str
    lowest_score: float
    most_failed_musts: int


BANDS = (
    Band("A+", 100, 0),
    Band("A", 90, 0),
    Band("B", 80, 2),
    Band("C", 70, 5),
    Band("D", 60, 9),
)


class Judged(NamedTuple):
    id: str
    level: Level
    outcome: Outcome


def mark(rules: Sequence[Judged]) -> Mark:
    tally = Counter((rule.level, rule.outcome) for rule in rules)
    counts = {
        level: Count(
            passed=tally[level, "pass"],
            failed=tally[level, "fail"],
            untested=tally[level, "untested"],
            not_applicable=tally[level, "not-applicable"],
        )
        for level in LEVELS
    }
    must, should = counts["MUST"], counts["SHOULD"]
    tested = must.passed + must.failed + should.passed + should.failed
    applicable = tested + must.untested + should.untested
    completeness = round(tested / applicable, 2) if applicable else None
    if not tested:
        return Mark(grade=None, score=None, completeness=completeness, counts=counts)
    at_stake = sum(WEIGHTS[level] * (c.passed + c.failed) for level, c in counts.items())
    failed = [rule for level in LEVELS for rule in rules if rule[1:] == (level, "fail")]
    return Mark(
        grade=_letter(at_stake, must.failed, should.failed),
        score=_score(at_stake, must.failed, should.failed),
        completeness=completeness,
        counts=counts,
        failed=tuple(rule.id for rule in failed),
        next_step=_next_step(at_stake, must.failed, should.failed),
    )


def _score(at_stake: int, musts: int, shoulds: int) -> float:
    """Rounded down, so that only a flawless run shows 100."""
    earned = at_stake - WEIGHTS["MUST"] * musts - WEIGHTS["SHOULD"] * shoulds
    return 1000 * earned // at_stake / 10


def _letter(at_stake: int, musts: int, shoulds: int) -> str:
    score = _score(at_stake, musts, shoulds)
    fitting = (b for b in BANDS if score >= b.lowest_score and musts <= b.most_failed_musts)
    return next((band.letter for band in fitting), "F")


def _next_step(at_stake: int, musts: int, shoulds: int) -> str:
    """The fewest rules to mend for a better letter. MUST rules weigh most, so they come first."""
    now = _letter(at_stake, musts, shoulds)
    for fixes in range(1, musts + shoulds + 1):
        of_musts = min(fixes, musts)
        letter = _letter(at_stake, musts - of_musts, shoulds - (fixes - of_musts))
        if letter != now:
            parts = (_some(of_musts, musts, "MUST"), _some(fixes - of_musts, shoulds, "SHOULD"))
            return f"Fix {' and '.join(filter(None, parts))} to reach {letter}."
    return ""


def _some(number: int, failed: int, level: Level) -> str:
    rules = counted(failed, f"failed {level} rule")
    if number == failed:
        return "" if not number else f"the {rules.removeprefix('1 ')}"
    return f"{number} of the {rules}" if number else ""
