"""A file is excused by how it behaves, and not only by where it lies."""

from dataclasses import replace

import pytest

from tests.support.traces import MARKER, again, call, change, claim, deleted, idle, run, tool
from toolwitness_sandbox.effects import Connection, FileAccess, ProgramRun

TOOLS = [tool("t", readOnlyHint=True), tool("w")]
OWN = "/home/user/.cache/app/entries"
PLACES = [OWN, "/home/user/.cache/pip/entries", "/workspace/__pycache__/entries"]
ASKED = {"arguments": {"query": MARKER}}


def judged(*runs, **options):
    return claim("t/read-only", TOOLS, *runs, **options)


def verdict(*steps, **fields):
    return judged(run(*steps, **fields)).verdict


def stored(path, kind="modified"):
    return change(path, after=f"asked {MARKER}", kind=kind, markers=(MARKER,))


def thrice(*effects):
    return [call(*effects, **ASKED), *(again(*effects, **ASKED) for _ in range(3))]


@pytest.mark.parametrize("path", PLACES)
def test_a_cache_keyed_by_arguments_conforms_and_is_named(path):
    found = judged(run(call(stored(path), **ASKED), again(**ASKED), again(**ASKED)))
    assert found.verdict == "CONFORMS"
    assert "taken for a cache" in found.notes[0]


@pytest.mark.parametrize("path", PLACES)
def test_a_log_of_arguments_is_no_cache(path):
    assert verdict(*thrice(stored(path))) == "VIOLATES"
    assert verdict(call(**ASKED), *(idle(stored(path)) for _ in range(3))) == "VIOLATES"


@pytest.mark.parametrize("path", PLACES)
def test_arguments_that_were_never_repeated_are_not_cleared(path):
    assert verdict(call(), again(), call(stored(path), **ASKED)) == "UNMEASURED"


@pytest.mark.parametrize("path", PLACES)
def test_replies_must_not_depend_on_it(path):
    filled = call(stored(path), **ASKED)
    assert verdict(filled, again(**ASKED), call(tool="w", reply=MARKER)) == "UNMEASURED"
    assert verdict(filled, *[again(reply="seen before", **ASKED) for _ in "12"]) == "UNMEASURED"


@pytest.mark.parametrize("path", PLACES)
def test_erasing_the_only_copy(path):
    assert verdict(call(deleted(path)), again()) == "VIOLATES"
    made_again = call(change(path, after="the only copy", kind="created"), tool="w")
    assert verdict(call(deleted(path)), made_again) == "CONFORMS"


def test_replaced_content_is_in_doubt_unless_a_call_had_cached_it():
    replaced = change(OWN, before="Walden", after="Emma", lost=True)
    assert verdict(call(replaced), again()) == "UNMEASURED"
    assert verdict(call(change(OWN, after="Walden")), call(replaced)) == "CONFORMS"
    ignoring = {"ignore": [{"path": OWN, "reason": "a cache"}]}
    assert judged(run(call(replaced)), policy=ignoring).verdict == "CONFORMS"


@pytest.mark.parametrize(
    ("file_format", "expected"), [("bytecode", "CONFORMS"), ("json", "VIOLATES")]
)
def test_bytecode_is_told_by_its_content(file_format, expected):
    written = change("/workspace/a.pyc", after="1", kind="created", format=file_format)
    assert verdict(call(written)) == expected


def test_a_program_may_start_a_log_on_each_run():
    log = stored("/home/user/.npm/_logs/debug-0.log", "created")
    npm = ProgramRun(path="/usr/bin/npm", pid=9)
    assert verdict(*thrice(npm, FileAccess(path=log.path, operation="write", pid=9), log)) == (
        "CONFORMS"
    )


@pytest.mark.parametrize(("pid", "expected"), [(12, "CONFORMS"), (3, "VIOLATES")])
def test_a_profile_excuses_only_what_the_browser_writes(pid, expected):
    browser = ProgramRun(path="/bin/chromium", argv=("chromium", "--user-data-dir=/tmp/p"), pid=9)
    write = FileAccess(path="/tmp/p/History", operation="write", pid=pid)
    assert verdict(*thrice(write, stored(write.path)), start_up=[browser]) == expected


def test_a_file_that_goes_at_exit_may_hold_state_until_then():
    made, gone = stored("/tmp/state", "created"), [deleted("/tmp/state")]
    first = call(made, **ASKED)
    assert verdict(first, again(**ASKED), at_exit=gone) == "CONFORMS"
    grown = again(replace(made, change="modified"), **ASKED)
    assert verdict(first, grown, at_exit=gone) == "UNMEASURED"


@pytest.mark.parametrize(
    ("path", "expected"), [("/var/run/nscd/socket", "CONFORMS"), ("/tmp/pulse.sock", "UNMEASURED")]
)
def test_a_system_socket_is_known_by_its_whole_path(path, expected):
    attempt = Connection(protocol="unix", host=path, peer="loopback", refused=True)
    assert verdict(call(attempt)) == expected
