"""The conformant fixture in real cells, and in every setup that it has."""

from dataclasses import replace

import pytest

from fixtures.grade.targets import conformant
from tests.support.grading import HTTP, PROTECTED, STDIO, outcomes
from toolwitness.grade.record import REVISIONS
from toolwitness.grade.run import grade
from toolwitness.settings import Settings
from toolwitness_policies.policy.model import Policy


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", pytest.param("http", marks=pytest.mark.exhaustive)])
def test_the_conformant_server_gets_a_plus_in_every_revision(transport):
    graded = grade(conformant(http=transport == "http"), Policy(), Settings(timeout=30))

    assert (graded.grade, graded.score, graded.failed) == ("A+", 100, ())
    assert {revision: mark.grade for revision, mark in graded.revisions.items()} == dict.fromkeys(
        REVISIONS, "A+"
    )
    assert {mark.grade for mark in graded.sections.values()} == {"A+"}
    assert graded.completeness > 0.95
    assert (graded.server.name, graded.server.transport, graded.sdk) == (
        "conformant",
        transport,
        "",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "revisions"),
    [
        (replace(PROTECTED.serving(tools=False), remote=True), REVISIONS),
        (HTTP.serving(sse=True, tools=False), REVISIONS[1:]),
        (HTTP.serving(revisions=REVISIONS[:1]), REVISIONS[:1]),
        (HTTP.serving(revisions=REVISIONS[1:2], polls=True, tools=False), REVISIONS[1:2]),
        (STDIO.serving(revisions=REVISIONS[-1:]), REVISIONS[-1:]),
    ],
    ids=["oauth", "sse", "stateless only", "polling", "oldest only"],
)
def test_each_setup_gets_a_plus_in_the_revisions_that_it_speaks(setup, revisions):
    graded = setup.grade()

    assert graded.failed == ()
    assert tuple(graded.revisions) == revisions


def test_a_rule_is_held_only_against_its_own_revisions():
    faulty = STDIO.serving(faults=frozenset(["lifecycle.batch-accepted"]), tools=False)
    graded = faulty.grade(all_count=True)

    assert graded.failed == ("lifecycle.batch-accepted",)
    assert [r for r, mark in graded.revisions.items() if mark.grade != "A+"] == ["2025-03-26"]


def test_a_rule_without_a_trigger_is_untested_and_one_without_its_feature_does_not_apply():
    graded = replace(STDIO.serving(tools=False), revisions=("2025-11-25",)).grade()

    assert {"lifecycle.progress-increases", "lifecycle.log-shape"} <= outcomes(graded, "untested")
    assert {"tools.list-shape", "lifecycle.discover", "transport-auth.http-get"} <= outcomes(
        graded, "not-applicable"
    )
    assert graded.sections["tools"].grade is None
    assert graded.completeness < 1
