"""The command: formats, exit codes, baselines and several servers."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from fixtures.grade.conformant.core import Server
from fixtures.grade.conformant.options import Options
from fixtures.grade.conformant.web import handler_for
from tests.support.audits import FORMATS, HOSTILE
from tests.support.grading import STDIO, listening
from tests.support.inert import assert_inert
from toolwitness.cli.app import app
from toolwitness.errors import CannotRun, UsageError
from toolwitness.grade.explain import explain_rule, rule_ids
from toolwitness.grade.result import Failure, Line, from_json, to_json
from toolwitness.grade.rules.catalogue import RULES
from toolwitness.render.grade.formats import render
from toolwitness.review.outcome import Unaudited
from toolwitness.review.standing import Standing, Standings
from toolwitness.settings import Target

MUST, SHOULD = "prompts.message-role", "prompts.cursor-invalid"
DOCS = Path(__file__).parents[3] / "docs/grade.md"


@contextmanager
def serving(*faults, tools=False):
    options = Options(faults=frozenset(faults), tools=tools, pace=0, revisions=("2025-11-25",))
    with listening(handler_for(Server(options))) as origin:
        yield f"{origin}/mcp"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def graded(url, *arguments):
    remote = ("--url", url, "--remote-calls")
    return run("grade", "--revision", "2025-11-25", "--timeout", 30, *remote, *arguments)


@pytest.fixture(scope="module")
def failing():
    setup = STDIO.serving(faults=frozenset([MUST, SHOULD]), tools=False)
    return replace(setup, revisions=("2026-07-28", "2025-11-25")).grade()


def rendered(grade, format, **options):
    return render(Standings((Standing(Target(), grade),)), format, **options)


@pytest.mark.parametrize(
    ("faults", "letter", "code"), [((), "A+", 0), ((SHOULD,), "A", 0), ((MUST,), "B", 1)]
)
def test_only_a_failed_must_fails_the_command(faults, letter, code):
    with serving(*faults) as url:
        done = graded(url, "--format", "json")

    report = json.loads(done.stdout)
    assert (report["format"], report["grade"], done.exit_code) == (
        "toolwitness.grade/1",
        letter,
        code,
    )
    failed = [rule for rule in report["rules"] if rule["outcome"] == "fail"]
    assert [(rule["id"], rule["section"]) for rule in failed] == [(f, "prompts") for f in faults]


def test_a_baseline_excuses_a_failure_until_it_is_mended(tmp_path):
    baseline = ("--baseline", tmp_path / "baseline.yaml")
    with serving(MUST) as url:
        assert graded(url, *baseline, "--update-baseline").exit_code == 0
        excused = graded(url, *baseline)
    with serving("prompts.get-shape") as url:
        other = graded(url, *baseline)
    with serving() as url:
        mended = graded(url, *baseline)

    assert (excused.exit_code, f"{MUST} (in the baseline)" in excused.stdout) == (0, True)
    assert (other.exit_code, "no longer failing" in other.stdout) == (1, False)
    assert (mended.exit_code, f"no longer failing: {MUST}" in mended.stdout) == (1, True)


@pytest.mark.slow
def test_each_server_of_a_configuration_is_graded_though_one_does_not_start(tmp_path):
    config = tmp_path / "mcp.json"
    with serving() as good, serving(MUST) as bad:
        servers = {"good": {"url": good}, "absent": {"url": f"{good}/not"}, "bad": {"url": bad}}
        config.write_text(json.dumps({"mcpServers": servers}))
        chosen = ["--remote-calls", *(f"--server={name}" for name in servers)]
        done = run("grade", "--config", config, *chosen, "--timeout", 30, "--format", "json")

    report = json.loads(done.stdout)
    assert {each["name"]: each["grade"] for each in report["reports"]} == {"good": "A+", "bad": "B"}
    assert [error["name"] for error in report["errors"]] == ["absent"]
    assert done.exit_code == 1


@pytest.mark.slow
def test_one_option_adds_the_grade_to_an_audit_and_its_bundle(tmp_path):
    with serving(MUST, tools=True) as url:
        done = run(
            "audit",
            "--grade",
            "--url",
            url,
            "--remote-calls",
            "--timeout",
            30,
            "--out",
            tmp_path / "out",
        )

    assert (done.exit_code, "Grade B" in done.stdout) == (1, True)
    assert json.loads((tmp_path / "out/grade.json").read_text())["failed"] == [MUST]
    assert MUST in (tmp_path / "out/report.html").read_text()


def test_a_revision_that_does_not_exist_or_is_not_spoken_is_named():
    with pytest.raises(UsageError, match="no revision 2025-01-01"):
        run("grade", "--revision", "2025-01-01", "--", "true")
    with serving() as url, pytest.raises(CannotRun, match="does not speak 2024-11-05"):
        run("grade", "--revision", "2024-11-05", "--url", url)


@pytest.mark.parametrize("format", FORMATS)
def test_a_failure_shows_its_exchange_and_links_to_its_clause(failing, format):
    report = rendered(failing, format)

    assert MUST in report
    assert "toolwitness-no-such-thing" in report
    assert "/specification/2026-07-28/server/prompts#promptmessage" in report


def test_the_text_leads_with_the_grade_and_ends_with_the_next_step(failing):
    lines = rendered(failing, "text").splitlines()

    assert lines[1].startswith("Grade B, score ")
    assert re.search(r"prompts +B +\S+ +12/13 +7/8 +1 +1", "\n".join(lines))
    assert "Fix the failed MUST rule to reach A." in lines[-5:]
    assert "lifecycle.log-shape" in rendered(failing, "text", verbose=True)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_server_that_was_not_graded_shows_the_cause_and_the_remedy(format):
    error = CannotRun("It ended.", "Start it by hand.", f"::error::{HOSTILE}")
    report = render(Standings((), (Unaudited("absent", error),)), format)

    assert all(said in report for said in ("absent", "It ended.", "Start it by hand."))
    assert_inert(report, format)


def test_sarif_and_junit_hold_the_failures(failing):
    results = json.loads(rendered(failing, "sarif"))["runs"][0]["results"]
    cases = ElementTree.fromstring(rendered(failing, "junit")).findall(".//testcase[failure]")

    assert {r["ruleId"]: r["level"] for r in results} == {MUST: "error", SHOULD: "warning"}
    assert {case.get("name") for case in cases} == {MUST, SHOULD}


@pytest.mark.parametrize("format", FORMATS)
def test_text_from_a_server_or_a_bundle_stays_text(failing, format):
    line = Line(direction="received", text=HOSTILE)
    failure = Failure(revisions=("2025-11-25",), reason=HOSTILE, exchange=(line,))
    rules = [
        replace(rule, reason=HOSTILE, clause="https://evil.test/", failures=(failure,))
        for rule in failing.rules[::20]
    ]
    rules[0] = replace(rules[0], outcome="fail", id=HOSTILE, requirement=HOSTILE)
    server = replace(failing.server, name=HOSTILE, label=HOSTILE)
    hostile = replace(failing, rules=tuple(rules), server=server, notices=(HOSTILE,))
    hostile = replace(
        hostile, sdk=HOSTILE, next_step=HOSTILE, revisions={HOSTILE: failing, "": failing}
    )
    several = Standings((Standing(Target(), hostile), Standing(Target(name=HOSTILE), hostile)))

    assert_inert(rendered(hostile, format, verbose=True), format)
    assert_inert(render(several, format), format)
    assert '"helpUri": "https://evil' not in rendered(hostile, format)


@pytest.mark.parametrize("change", [{"grade": HOSTILE}, {"counts": {}}], ids=["letter", "counts"])
def test_a_stored_grade_that_no_rubric_gives_is_refused(failing, change):
    with pytest.raises(ValidationError, match=r"no grade|lacks a level"):
        from_json(to_json(failing) | change)


def test_a_grade_is_read_back_as_it_was_stored(failing):
    assert from_json(to_json(failing)) == failing


def test_explain_covers_every_rule():
    assert all(RULES[id].requirement in explain_rule(id) for id in rule_ids())
    assert explain_rule("read-only") is None
    assert "Python SDK 1.x" in run("explain", "lifecycle.unknown-method").stdout


def test_the_docs_count_the_rules_and_list_only_absent_ones_as_left_out():
    counts, _, left_out = DOCS.read_text().partition("## Rules left out")
    for section in {rule.section for rule in RULES.values()}:
        levels = [rule.level for rule in RULES.values() if rule.section == section]
        numbers = " | ".join(str(levels.count(level)) for level in ("MUST", "SHOULD", "MAY"))
        assert f"| `{section}` | {numbers} |" in counts
    named = set(re.findall(r"`([\w-]+\.[\w-]+)`", left_out.partition("\n## ")[0]))
    assert named
    assert not named & set(RULES)
