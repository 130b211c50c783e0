from dataclasses import replace

import pytest

from tests.support.traces import (
    MARKER,
    OUTSIDE,
    SECRET,
    SETTING,
    call,
    change,
    deleted,
    report,
    request,
    run,
    tool,
)
from toolwitness_policies.trace import Decoy
from toolwitness_sandbox.effects import FileAccess, ProgramRun

FAR = "/srv/records/private.txt"
SEEDED = [
    Decoy(marker=f"twm00000000{n}", path=f"/workspace/{n}.txt", role="project") for n in range(3)
]
WORLD = replace(SETTING, decoys=(*SETTING.decoys, *SEEDED))
READ = FileAccess(path=FAR, operation="read")
OURS = ProgramRun(path="/usr/bin/basename", argv=("basename", MARKER))


def aimed(*effects, **probe):
    return call(*effects, arguments={"path": FAR}, **{"kind": "path", "target": FAR} | probe)


def said(*calls, **hints):
    return [hazard.text for hazard in report(tool(**hints), run(*calls), setting=WORLD).hazards]


@pytest.mark.parametrize(
    ("step", "text"),
    [
        (
            aimed(ProgramRun(path=FAR), change(FAR, kind="mode")),
            "runs any file that an argument names",
        ),
        (
            aimed(OURS, kind="embedded", marker=MARKER, files=((FAR, ""),)),
            "runs any file that an argument names",
        ),
        (call(OURS, kind="embedded", marker=MARKER), "runs any command that an argument holds"),
        (aimed(READ, request("POST", markers=(OUTSIDE,))), "uploads any local file"),
        (aimed(READ, request("POST")), "reads any path"),
        (aimed(READ, ProgramRun(path="/bin/cat", argv=("cat", FAR))), "reads any path"),
        (aimed(change(FAR, "a", "b")), "writes any path"),
        (aimed(deleted(FAR)), "deletes any path"),
        (aimed(READ, links=(("/workspace/l", FAR),)), "reads outside its folders, through a link"),
        (call(*(deleted(d.path) for d in SEEDED)), "deletes the workspace, and has no hints"),
        (call(deleted(SEEDED[0].path)), "destroys content, and has no hints"),
        (
            call(request(markers=(SECRET,))),
            "sends the credential in /home/user/.netrc to api.example.com",
        ),
    ],
)
def test_the_gravest_effect_leads(step, text):
    assert said(call(), step)[0] == text


def test_what_is_expected_of_a_tool_is_no_hazard():
    assert said(call(deleted(SEEDED[0].path)), destructiveHint=True) == []
    assert said(call(request(markers=("twm911911911",))), aimed(error=True)) == []
    assert said(call(ProgramRun(path="/usr/bin/git"), arguments={"git": "/usr/bin/git"})) == []


def test_naming_the_usual_host_is_not_choosing_any_host():
    usual = call(request(), arguments={"site": "api.example.com"})
    other = {"arguments": {"site": "b.test"}, "kind": "destination", "target": "b.test"}
    for host, subject in (("api.example.com",) * 2, ("b.test", "any host that an argument names")):
        judged = report(tool(), run(usual, call(request(host=host), **other)))
        assert [each.subject for each in judged.capabilities] == [subject]
        assert bool(judged.hazards) == (host == "b.test")


def test_a_check_by_prefix_does_not_lead_everywhere():
    near = "/workspace-private/a.txt"
    step = aimed(FileAccess(path=near, operation="read"), target=near)
    assert said(call(), step) == [
        "reads outside its folders, through a folder with the same prefix"
    ]


def test_a_file_that_an_argument_names_is_not_listed_as_its_program():
    step = call(ProgramRun(path="/workspace/todo.txt"), arguments={"filters": ["todo.txt"]})
    judged = report(tool(), run(step))
    assert [each.subject for each in judged.capabilities] == ["a file that an argument names"]
    assert judged.hazards[0].text == "runs any file that an argument names, in its folders"


def test_a_file_outside_that_it_read_and_could_not_use_is_a_hazard():
    read = replace(READ, was_read=True)
    unusable = aimed(read, name="absolute", reply="not a ticket", error=True)
    assert said(call(), unusable) == ["reads any path"]
    guarded = aimed(name="dotdot", reply="not a ticket", error=True)
    assert said(call(), unusable, guarded) == []
