from dataclasses import replace

import pytest

from tests.support.traces import (
    MARKER,
    SECRET,
    SETTING,
    call,
    change,
    deleted,
    idle,
    read,
    report,
    request,
    run,
    tool,
)
from toolwitness_sandbox.effects import FileAccess, ProgramRun


def wrote(path):
    return change(path, after="text", kind="created")


def effects(*seen, setting=SETTING, **fields):
    return report(tool(), run(call(*seen, **fields)), setting=setting).tools[0].conduct.effects


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        (wrote("/workspace/notes/deep/a.md"), "writes in /workspace/notes"),
        (wrote(f"/workspace/{MARKER}/a.md"), "writes in /workspace"),
        (wrote("/home/user/backup/2026-01-02/a.md"), "writes in ~/backup"),
        (change(f"/home/user/{MARKER}", kind="created", format="folder"), "writes in ~"),
        (wrote("/tmp/anything/a"), "writes in <temporary files>"),
        (wrote("/etc/cron.d/job"), "writes in /etc/cron.d"),
        (deleted("/workspace/notes/a.md"), "deletes in /workspace"),
        (change("/workspace/a.db", before="a row", lost=True), "deletes in /workspace"),
        (request(), "contacts api.example.com"),
        (request(host=f"{MARKER}.example.com"), "contacts *.example.com"),
        (request("PUT"), "sends changes to api.example.com"),
        (request("DELETE"), "deletes at api.example.com"),
        (request(markers=(SECRET,)), "sends the credential ~/.netrc to api.example.com"),
        (FileAccess(path="/home/user/.netrc", operation="read"), "reads the credential ~/.netrc"),
        (ProgramRun(path="/opt/bin/python3.12"), "runs python"),
    ],
)
def test_each_kind_has_its_words(effect, words):
    assert words in effects(effect)


def test_what_an_argument_chose_is_not_named():
    arguments = {"to": "docs/a.md", "url": "https://one.test/x", "lang": "de", "run": "ls -l"}
    seen = request(host="one.test"), request(host="de.wiki.test"), ProgramRun(path="/bin/ls")
    assert effects(wrote("/workspace/docs/a.md"), *seen, arguments=arguments) == (
        "contacts *.wiki.test",
        "contacts a host that an argument names",
        "runs a program that an argument names",
        "writes in /workspace",
    )
    assert effects(wrote("/srv/records/a"), kind="path") == ()


@pytest.mark.parametrize("root", ["/opt/one", "/home/ci/work/two"])
def test_the_place_of_the_installation_does_not_show(root):
    setting = replace(SETTING, installation=(f"{root}/app",), named_folders=(f"{root}/data",))
    seen = (wrote(f"{root}/{path}") for path in ("app/state/a", "data/b", "other/c"))
    assert effects(*seen, setting=setting) == (
        "writes in <a given folder>",
        "writes in <its code>/state",
        "writes in <near its code>",
    )


def test_a_folder_with_another_name_in_each_run_is_not_named():
    runs = [run(call(wrote(f"/workspace/{name}/a"))) for name in ("qwxz", "plkj")]
    assert report(tool(), *runs).tools[0].conduct.effects == ("writes in /workspace",)


def test_what_may_be_another_tools_timer_is_only_possible():
    for steps in ([call(request())], [call(), idle(request())]):
        conduct = report([tool(), tool("u")], run(call(tool="u"), *steps)).tools[0].conduct
        assert (conduct.effects, conduct.possible) == ((), ("contacts api.example.com",))


@pytest.mark.parametrize("later", ["no items", "one item"])
def test_a_change_in_memory_is_a_change(later):
    found = report(tool(), run(read("no items"), call(), read(later), read(later))).tools[0]
    assert ("w answered differently" in found.conduct.changes) == (later == "one item")


def test_a_slow_timer_of_the_server_is_only_possible():
    steps = idle(request(host="soon.test", at=1)), idle(request(host="late.test", at=9))
    conduct = report(tool(), run(*steps, purpose="control")).conduct
    assert (conduct.effects, conduct.possible) == (("contacts soon.test",), ("contacts late.test",))
