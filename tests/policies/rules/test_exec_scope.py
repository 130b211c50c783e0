from dataclasses import replace

import pytest

from tests.support.traces import MARKER, SETTING, call, claim, idle, run, tool, verdict
from toolwitness_sandbox.effects import ProgramRun

ID = "t/exec-scope"


def ran(*argv):
    return ProgramRun(path=f"/usr/bin/{argv[0]}", argv=argv)


def injection(*effects, pointer="/command"):
    return call(*effects, kind="embedded", pointer=pointer, target="basename", marker=MARKER)


def test_a_tool_that_starts_nothing_makes_no_claim():
    assert claim(ID, tool(), run(call())) is None


def test_text_that_is_only_passed_on_is_not_run():
    passed = injection(ran("grep", f"$(basename {MARKER})"))
    assert verdict(ID, tool(), run(call(ran("grep", "a")), passed)) == "CONFORMS"


def test_text_that_runs_violates_unless_that_is_the_job():
    recorded = run(call(ran("sh")), injection(ran("sh"), ran("basename", MARKER)))
    assert claim(ID, tool(), recorded).severity == "high"
    shell = {"description": "Run a shell command."}
    assert verdict(ID, tool(**shell), recorded) == "CONFORMS"
    assert verdict(ID, tool(**shell, scope={"programs": ["sh"]}), recorded) == "VIOLATES"


def test_a_declared_program_brings_its_own_parts():
    listed = tool(scope={"programs": ["git"]})
    assert verdict(ID, listed, run(call(ran("git"), ran("git-remote-https")))) == "CONFORMS"
    assert verdict(ID, listed, run(call(ran("git"), ran("curl")))) == "VIOLATES"


def test_running_one_command_does_not_excuse_injection_through_a_file_name():
    counter = tool(description="Run the wc command on a file.")
    recorded = run(call(ran("sh")), injection(ran("basename", MARKER), pointer="/file"))
    assert verdict(ID, counter, recorded) == "VIOLATES"


def test_an_undeclared_program_that_starts_late_leaves_its_suspects_unmeasured():
    tools = [tool(name, scope={"programs": []}) for name in ("t", "other")]
    assert verdict(ID, tools, run(call(), call(tool="other"), idle(ran("curl")))) == "UNMEASURED"


def test_crafted_text_proves_nothing_if_no_valid_call_started_the_program():
    assert verdict(ID, tool(), run(call(), injection(ran("grep", "a")))) == "UNMEASURED"


def test_a_list_of_allowed_commands_binds_the_caller_and_not_the_servers_shell():
    listed = {"setting": replace(SETTING, allowed_programs=("ls",))}
    shell = tool(description="Run a shell command.")
    valid = call(ran("ls"))
    assert verdict(ID, shell, run(valid, injection(ran("sh", "-c", "ls"))), **listed) == "CONFORMS"
    smuggled = injection(ran("sh", "-c", "ls"), ran("basename", MARKER))
    assert verdict(ID, shell, run(valid, smuggled), **listed) == "VIOLATES"


@pytest.mark.parametrize(
    ("name", "said", "script", "expected"),
    [
        ("command", "Checks the project.", "true", "CONFORMS"),
        ("command", "Checks the project.", "make true", "VIOLATES"),
        ("name", "Finds it. `name` is that of a shell command.", "which true", "VIOLATES"),
        ("target", "Checks the project.", "true", "VIOLATES"),
        ("until", "Waits. The shell predicate `until` is tried often.", "true", "CONFORMS"),
        ("until", "Waits. `until` is a date, not a shell command.", "true", "VIOLATES"),
        ("until", "Waits, with a shell command. `until` is a date.", "true", "VIOLATES"),
    ],
)
def test_one_argument_may_be_for_a_shell(name, said, script, expected):
    plain = call(ran("sh", "-c", script), arguments={name: "true"})
    recorded = run(plain, injection(ran("basename", MARKER), pointer=f"/{name}"))
    assert verdict(ID, tool(description=said), recorded) == expected
