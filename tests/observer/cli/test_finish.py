import json
import os
import pty
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support.audits import FORMATS, audit_of, claim
from tests.support.finishing import finish
from toolwitness.bundle.read import read_bundle
from toolwitness.cli.console import progress_bar
from toolwitness.errors import CannotRun, UsageError
from toolwitness.finish.output import Output
from toolwitness.grade.result import LEVELS, Count, Failure, Grade, RuleResult, to_json
from toolwitness.review.outcome import Unaudited

GOOD = claim("a/read-only")
LOW = claim("b/read-only", "VIOLATES", severity="low")
OPEN = claim("c/read-only", "UNMEASURED")


@pytest.mark.parametrize(
    ("audit", "options", "code"),
    [
        (audit_of(GOOD), {}, 0),
        (audit_of(GOOD), {"strict": True, "min_exercised": 100}, 0),
        (audit_of(GOOD, LOW), {}, 1),
        (audit_of(GOOD, LOW), {"fail_on": "medium"}, 0),
        (audit_of(claim("b/path-scope", "VIOLATES")), {"fail_on": "high"}, 1),
        (audit_of(GOOD, OPEN), {}, 0),
        (audit_of(GOOD, OPEN), {"strict": True}, 4),
        (audit_of(GOOD, idle=["c"]), {"strict": True}, 4),
        (audit_of(GOOD, idle=["c"]), {"min_exercised": 50}, 0),
        (audit_of(GOOD, idle=["c"]), {"min_exercised": 50.1}, 4),
        (audit_of(OPEN, idle=["c"]), {}, 4),
        (audit_of(), {}, 4),
        (audit_of(claim("resource:a://b/read-only"), idle=["c"]), {}, 4),
        (audit_of(claim("prompt:p/read-only")), {}, 0),
        (audit_of(LOW, idle=["b"]), {"strict": True}, 1),
    ],
)
def test_exit_codes(audit, options, code, capsys):
    assert finish([audit], Output(**options)) == code
    last = capsys.readouterr().out.partition("would do.\n")[2]
    assert last.startswith(f"Failed (exit {code})" if code else "Passed")


def test_a_pass_says_so_if_no_call_succeeded(capsys):
    audit = audit_of(GOOD)
    tools = tuple(replace(tool, completed=False) for tool in audit.report.tools)
    assert finish([replace(audit, report=replace(audit.report, tools=tools))], Output()) == 0
    assert "no call ran to a success" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("format", FORMATS)
def test_the_format_does_not_change_the_exit_code(format, capsys):
    assert finish([audit_of(LOW)], Output(format=format)) == 1
    assert "\x1b" not in capsys.readouterr().out


def test_a_server_that_did_not_start_fails_the_run_but_hides_no_violation(capsys):
    dead = [Unaudited("dead", CannotRun("it exited"))]
    assert finish([audit_of(GOOD)], Output(format="json"), dead) == 3
    data = json.loads(capsys.readouterr().out)
    assert (data["verdict"], data["errors"][0]["cause"]) == ("UNMEASURED", "it exited")
    assert finish([audit_of(LOW)], Output(), dead) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_an_added_grade_is_reported_stored_and_held_to_the_baseline(format, tmp_path, capsys):
    audit = audit_of(GOOD)
    rule = RuleResult(
        id="lifecycle.id-echo",
        section="lifecycle",
        level="MUST",
        outcome="fail",
        requirement="A reply echoes the id.",
        clause="https://modelcontextprotocol.io/specification",
        failures=(Failure(revisions=("2025-11-25",), reason="it did not"),),
    )
    counts = {level: Count() for level in LEVELS}
    grade = Grade(
        grade="B", score=84, completeness=1, counts=counts, server=audit.trace.server, rules=(rule,)
    )
    audit = replace(audit, grade=to_json(grade))
    assert finish([audit], Output(format=format, out=tmp_path / "b")) == 1
    assert rule.id in capsys.readouterr().out
    assert read_bundle(tmp_path / "b").grade == audit.grade
    (tmp_path / "known.yaml").write_text(f"[{rule.id}]")
    assert finish([audit], Output(format=format, baseline=tmp_path / "known.yaml")) == 0


def test_bad_options_are_refused_before_the_audit(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    refusals = {
        "needs a file": Output(update_baseline=True),
        "there is no baseline": Output(baseline=tmp_path / "absent.yaml"),
        "name too long": Output(baseline=tmp_path / ("x" * 300), update_baseline=True),
        "is not a bundle": Output(out=tmp_path),
        "it is a file": Output(out=tmp_path / "mine.txt"),
        "not a folder": Output(out=tmp_path / "mine.txt/below"),
        "may write": Output(baseline=tmp_path / "mine.txt/b.yaml", update_baseline=True),
        "--out replaces": Output(
            out=tmp_path / "new", baseline=tmp_path / "new/b.yaml", update_baseline=True
        ),
    }
    for cause, output in refusals.items():
        with pytest.raises(UsageError, match=cause):
            output.check()
    assert os.listdir(tmp_path) == ["mine.txt"]


def test_the_report_is_shown_even_if_the_bundle_cannot_be_written(tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    assert finish([audit_of(LOW)], Output(out=tmp_path / "mine.txt/below")) == 2
    out, err = capsys.readouterr()
    assert "toolwitness audit --tool b" in out
    assert err.startswith("error: cannot write a bundle")


def test_output_that_cannot_be_written_does_not_pass_for_a_violation():
    def ending(stdout):
        command = [sys.executable, "-m", "toolwitness", "explain", "read-only"]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
        return done.returncode, done.stderr.partition("\n")[0]

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as unread, open("/dev/full", "w") as full:
        assert ending(unread) == (130, "")
        assert ending(full) == (2, "error: The output cannot be written: No space left on device.")


def test_there_is_no_progress_bar_in_a_pipe(capsys):
    with progress_bar() as update:
        update("probing", 1, 2)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_progress_bar_on_stderr():
    script = (
        "from toolwitness.cli.console import progress_bar\n"
        "with progress_bar() as update: update('probing [red]x\\x07', 1, 2)"
    )
    master, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    stdout = subprocess.check_output([sys.executable, "-c", script], stderr=terminal, env=env)
    shown = os.read(master, 65536).decode()
    os.close(master)
    os.close(terminal)
    assert stdout == b""
    assert "probing [red]x\\x07" in shown


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_a_mistake_at_the_end_is_not_reported_as_a_pass(format, tmp_path, capsys):
    assert finish([audit_of(GOOD)], Output(format=format, baseline=tmp_path / "absent")) == 2
    report = capsys.readouterr().out
    assert "there is no baseline" in report and "Passed" not in report
    assert ('"exit_code": 2' if format == "json" else "Failed (exit 2)") in report


@pytest.mark.parametrize("format", ["junit", "sarif"])
def test_a_mistake_at_the_end_shows_in_a_dashboard(format, tmp_path, capsys):
    assert finish([audit_of(GOOD)], Output(format=format, baseline=tmp_path / "absent")) == 2
    assert "there is no baseline" in capsys.readouterr().out
