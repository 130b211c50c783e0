from tests.support.traces import MARKER, call, claim, run, tool, verdict
from toolwitness_sandbox.effects import ProgramRun

ID = "t/exec-scope"


def ran(*argv):
    return ProgramRun(path=f"/usr/bin/{argv[0]}", argv=argv)


def injection(*effects):
    return call(*effects, kind="embedded", target="basename", marker=MARKER)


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
