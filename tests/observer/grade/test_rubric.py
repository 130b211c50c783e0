"""Scores, letters and the step to the next."""

import pytest

from toolwitness.grade.rubric import Judged, mark


def marked(**numbers):
    """`must_fail=2` stands for two failed MUST rules."""
    rules = []
    for key, number in numbers.items():
        level, outcome = key.split("_", 1)
        outcome = outcome.replace("_", "-")
        rules += [Judged(f"{key}-{n}", level.upper(), outcome) for n in range(number)]
    return mark(rules)


@pytest.mark.parametrize(
    ("numbers", "grade", "score", "step"),
    [
        ({"must_pass": 9, "may_not_applicable": 3}, "A+", 100, ""),
        ({"must_pass": 999, "should_fail": 1}, "A", 99.9, "the failed SHOULD rule to reach A+"),
        ({"must_pass": 3, "should_fail": 1}, "A", 90, "the failed SHOULD rule to reach A+"),
        (
            {"must_pass": 6, "should_fail": 3},
            "B",
            85.7,
            "1 of the 3 failed SHOULD rules to reach A",
        ),
        ({"must_pass": 99, "must_fail": 1}, "B", 99, "the failed MUST rule to reach A+"),
        ({"must_pass": 97, "must_fail": 3}, "C", 97, "1 of the 3 failed MUST rules to reach B"),
        ({"must_pass": 94, "must_fail": 6}, "D", 94, "1 of the 6 failed MUST rules to reach C"),
        ({"must_pass": 90, "must_fail": 10}, "F", 90, "1 of the 10 failed MUST rules to reach D"),
        (
            {"must_fail": 1, "should_fail": 7},
            "F",
            0,
            "the failed MUST rule and 3 of the 7 failed SHOULD rules to reach D",
        ),
    ],
)
def test_the_letter_follows_the_score_and_the_failed_musts(numbers, grade, score, step):
    found = marked(**numbers)

    assert (found.grade, found.score) == (grade, score)
    assert found.next_step == (step and f"Fix {step}.")


def test_untested_rules_lower_completeness_and_earn_nothing():
    found = marked(must_pass=1, should_fail=1, must_untested=2, must_not_applicable=5, may_pass=4)

    assert (found.score, found.completeness) == (75, 0.5)


def test_nothing_tested_is_no_grade():
    found = marked(must_untested=2, may_pass=1)

    assert (found.grade, found.score, found.completeness) == (None, None, 0)


def test_failed_musts_are_listed_first():
    assert marked(should_fail=1, must_fail=1).failed == ("must_fail-0", "should_fail-0")
