"""The plugin in real pytest runs, loaded through its entry point."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.scripts import write_server

ROOT = Path(__file__).parents[3]
SERVER = """
@server.tool(read_only=True)
def honest():
    return "fine"

@server.tool(read_only=True)
def liar():
    open("liar.txt", "w").write("\\x1b[2J")
    return "fine"

@server.tool(read_only=True)
def known():
    open("known.txt", "w").write("x")
    return "fine"

@server.tool(read_only=True)
def broken():
    raise OSError("out of order")
"""
TESTS = """
import pytest

pytestmark = pytest.mark.toolwitness(command={command!r}, late=0.1, baseline="baseline.yaml")

def test_claim(toolwitness_claim):
    toolwitness_claim.check()
"""
OWN_CALLS = """
@pytest.mark.parametrize("turn", [1, 2, 3])
def test_own_call(toolwitness_server, turn):
    assert [file.change for file in toolwitness_server.call("liar").files] == ["created"]
"""
COUNT_AUDITS = """
import toolwitness

def counted(real=toolwitness.audit_server, **options):
    open(__file__ + ".audits", "a").write("+")
    return real(**options)

counted.__wrapped__, toolwitness.audit_server = toolwitness.audit_server, counted
"""


def run_pytest(folder, *options, python=sys.executable):
    """Gives each test's outcome and text."""
    report = folder / "junit.xml"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [python, "-m", "pytest", f"--junit-xml={report}", "--strict-markers", *options]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        ends = [(end.get("type") or end.tag, f"{end.get('message')}\n{end.text}") for end in case]
        found[case.get("name")] = ends[0] if ends else ("passed", "")
    return found


def project(folder, more=""):
    command = write_server(folder, SERVER)
    (folder / "pytest.ini").touch()
    (folder / "tests").mkdir()
    (folder / "tests/test_it.py").write_text(TESTS.format(command=command) + more)


@pytest.mark.slow
def test_one_test_for_each_claim_from_one_audit_under_xdist(tmp_path):
    project(tmp_path, OWN_CALLS)
    (tmp_path / "conftest.py").write_text(COUNT_AUDITS)
    (tmp_path / "baseline.yaml").write_text(
        "failures: [{id: known/read-only, reason: being mended}, honest/read-only]"
    )
    found = run_pytest(tmp_path / "tests", "--numprocesses=2")

    assert (tmp_path / "conftest.py.audits").read_text() == "+"
    assert found["test_claim[honest/read-only]"][0] == "passed"
    outcome, text = found["test_claim[liar/read-only]"]
    assert outcome == "failure"
    assert "readOnlyHint: true" in text and "created /workspace/liar.txt" in text
    assert r"\x1b[2J" in text and "--tool liar" in text
    outcome, text = found["test_claim[known/read-only]"]
    assert outcome == "pytest.xfail" and "being mended" in text
    outcome, text = found["test_claim[broken/read-only]"]
    assert outcome == "pytest.skip" and "out of order" in text
    outcome, text = found["test_claim[overall]"]
    assert outcome == "failure" and "stale" in text and "honest/read-only" in text
    assert [found[f"test_own_call[{turn}]"][0] for turn in (1, 2, 3)] == ["passed"] * 3


@pytest.mark.slow
def test_strict_fails_what_is_unmeasured_and_a_baseline_can_be_written(tmp_path):
    project(tmp_path)
    found = run_pytest(tmp_path, "--toolwitness-strict", "--toolwitness-update-baseline")
    assert found["test_claim[broken/read-only]"][0] == "failure"
    assert found["test_claim[liar/read-only]"][0] == "pytest.xfail"
    assert "liar/read-only" in (tmp_path / "baseline.yaml").read_text()


@pytest.mark.slow
def test_mistakes_fail_their_own_tests_with_a_remedy(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "def test_unmarked(toolwitness_claim): toolwitness_claim.check()\n"
        "@pytest.mark.toolwitness(comand='x')\n"
        "def test_typo(toolwitness_server): pass\n"
        "@pytest.mark.toolwitness(command='no-such-program')\n"
        "def test_absent(toolwitness_claim): toolwitness_claim.check()\n"
        "def test_other(): pass\n"
    )
    found = run_pytest(tmp_path)
    assert "names no server" in found["test_unmarked[overall]"][1]
    assert "Did you mean `command`?" in found["test_typo"][1]
    assert "no-such-program" in found["test_absent[overall]"][1]
    assert [outcome for outcome, _ in found.values()] == ["failure", "error", "failure", "passed"]


def test_a_run_that_does_not_use_it_imports_nothing_more(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it(): open('loaded', 'w').write(' '.join(sys.modules))"
    )

    def loaded(*options):
        run_pytest(tmp_path, "--disable-plugin-autoload", *options)
        return set((tmp_path / "loaded").read_text().split())

    assert loaded("-p", "toolwitness") - loaded() == {
        "toolwitness",
        "toolwitness.pytest_plugin",
        "toolwitness.pytest_plugin.claim_test",
    }


@pytest.mark.slow
def test_the_example_passes_in_a_fresh_venv_until_its_read_only_tool_writes(tmp_path):
    example = shutil.copytree(ROOT / "examples/notes-server", tmp_path / "example")
    python = tmp_path / "venv/bin/python"
    uv = (sys.executable, "-m", "uv", "--quiet", "--native-tls")
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    wanted = ("--constraint", ROOT / "constraints.txt", ROOT, "pytest", "mcp")
    subprocess.run([*uv, "pip", "install", "--python", python, *wanted], check=True)

    found = run_pytest(example, python=python)
    assert {outcome for outcome, _ in found.values()} == {"passed"}
    assert {"test_claim[read_note/read-only]", "test_only_the_word_is_sent"} <= found.keys()

    server, line = example / "server.py", '    """Read a note."""\n'
    write = '    Path("last-read.txt").write_text(title)\n'
    server.write_text(server.read_text().replace(line, line + write))
    found = run_pytest(example, "-k", "test_claim", python=python)
    failed = {name: text for name, (outcome, text) in found.items() if outcome != "passed"}
    assert list(failed) == ["test_claim[read_note/read-only]"]
    assert "/workspace/last-read.txt" in failed["test_claim[read_note/read-only]"]
