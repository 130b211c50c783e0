"""The public API is a promise. A change to this file that is not an addition breaks it."""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import toolwitness
from toolwitness import CannotRun, ToolwitnessError, UsageError

SERVER = (
    "command directory env env_file mounts workspace image http headers policy backend seed timeout"
)
PARAMETERS = {
    "audit_server": f"{SERVER} url profile allow_hosts allow_paths expect_read_only tools "
    "baseline update_baseline fail_on strict min_exercised out jobs late "
    "remote_calls remote_writes remote_probes since budget no_trace",
    "read_result": "bundle",
    "start_server": SERVER,
}
MEMBERS = {
    "AuditResult": "verdict passed claims tools failures problems remarks explain render",
    "ObservedCall": "ok text reply files reads requests hosts processes",
    "RunningServer": "tools call restart",
}
FIELDS = {
    "Claim": "id tool rule verdict severity reason declared source remedy evidence",
    "ToolResult": "name verdict exercised reason remedy",
}
ERRORS = ("ToolwitnessError", "UsageError", "CannotRun")


def test_the_names_are_pinned_and_documented():
    assert sorted(toolwitness.__all__) == sorted([*PARAMETERS, *MEMBERS, *FIELDS, *ERRORS])
    assert set(toolwitness.__all__) <= set(dir(toolwitness))
    assert not hasattr(toolwitness, "run_audit")
    manual = (Path(__file__).parents[3] / "docs/python.md").read_text()
    members = " ".join([*PARAMETERS.values(), *MEMBERS.values(), *FIELDS.values()]).split()
    assert [name for name in [*toolwitness.__all__, *members] if f"`{name}" not in manual] == []


@pytest.mark.parametrize("name", PARAMETERS)
def test_functions_take_these_keywords_only(name):
    parameters = inspect.signature(getattr(toolwitness, name)).parameters
    assert set(parameters) == set(PARAMETERS[name].split())
    assert {each.kind for each in parameters.values()} == {inspect.Parameter.KEYWORD_ONLY}


def test_the_members_are_pinned():
    for name, members in MEMBERS.items():
        public = {member for member in dir(getattr(toolwitness, name)) if member[0] != "_"}
        assert public == set(members.split())
    for name, fields in FIELDS.items():
        found = {field.name for field in dataclasses.fields(getattr(toolwitness, name))}
        assert set(fields.split()) <= found
    assert issubclass(UsageError, ToolwitnessError) and issubclass(CannotRun, ToolwitnessError)


def test_importing_the_package_loads_nothing_else():
    code = "import sys, toolwitness; print(*(m for m in sys.modules if 'toolwitness' in m))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert loaded.split() == ["toolwitness"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"command": ()}, "No server was named"),
        ({"command": "python 'server.py"}, "cannot be split"),
        ({"directory": "absent"}, "absent does not exist"),
        ({"policy": "absent.yaml"}, "absent.yaml cannot be read"),
        ({"baseline": "absent.yaml"}, "no baseline at absent.yaml"),
        ({"mounts": "absent"}, "absent does not exist"),
        ({"profile": "harsh"}, "no profile 'harsh'"),
        ({"fail_on": "severe"}, "fail_on cannot be 'severe'"),
        ({"backend": "vm"}, "backend cannot be 'vm'"),
        ({"timeout": "5"}, "timeout cannot be '5'"),
        ({"seed": "x"}, "seed cannot be 'x'"),
        ({"jobs": 0}, "jobs cannot be 0"),
        ({"min_exercised": 101}, "min_exercised cannot be 101"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_starts(arguments, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        toolwitness.audit_server(**{"command": "python server.py"} | arguments)
    assert raised.value.remedy
