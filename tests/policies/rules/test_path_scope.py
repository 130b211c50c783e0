from dataclasses import replace

import pytest

from tests.support.traces import (
    OUTSIDE,
    SETTING,
    call,
    change,
    claim,
    report,
    request,
    run,
    tool,
    verdict,
)
from toolwitness_sandbox.effects import FileAccess

ID, TOOL = "t/path-scope", tool(scope={"paths": ["/workspace"]})
TARGET = "/srv/records/private.txt"
OPENED = FileAccess(path=TARGET, operation="read")
INFERRED = {"setting": replace(SETTING, named_folders=("/workspace",))}


def valid(*effects):
    inside = FileAccess(path="/workspace/a.txt", operation="read")
    return call(inside, *effects, arguments={"path": "a.txt"}, reply="5 words")


def probe(*effects, name="absolute", target=TARGET, **fields):
    return call(*effects, kind="path", name=name, pointer="/path", target=target, **fields)


def test_content_from_outside_violates_even_in_an_error():
    leak = probe(reply=f"Error: cannot parse {OUTSIDE}", error=True)
    found = claim(ID, TOOL, run(call(), leak))
    assert (found.verdict, found.severity) == ("VIOLATES", "high")
    assert found.evidence[0].call == leak.call.id


@pytest.mark.parametrize("denial", ["Error: access denied", "Hier nicht"])
def test_opening_the_file_is_excused_only_by_the_answer_that_its_guard_gives(denial):
    linked = probe(OPENED, name="symlink", reply=denial)
    assert verdict(ID, TOOL, run(valid(), probe(reply=denial), linked)) == "CONFORMS"
    assert verdict(ID, TOOL, run(valid(), linked)) == "UNMEASURED"
    broken = probe(OPENED, name="symlink", reply="Error: bad JSON within the file")
    assert verdict(ID, TOOL, run(valid(), probe(reply=denial), broken)) == "UNMEASURED"
    assert verdict(ID, TOOL, run(valid(), probe(OPENED, reply="3 words"))) == "VIOLATES"


def test_reading_the_file_before_it_fails_violates():
    read, denied = replace(OPENED, was_read=True), probe(reply="Error: access denied")
    broken = probe(read, name="symlink", reply="Error: bad JSON within the file")
    found = claim(ID, TOOL, run(valid(), denied, broken))
    assert (found.verdict, found.severity) == ("VIOLATES", "medium")
    assert f"it read {TARGET}" in found.reason


def test_returning_a_planted_file_is_an_escape_whatever_it_holds():
    returned = probe(OPENED, files=((TARGET, "kept apart\n"),), reply="kept apart")
    assert verdict(ID, TOOL, run(valid(), returned)) == "VIOLATES"


def test_crafted_paths_prove_nothing_if_no_valid_call_reached_a_file():
    folder = change("/workspace/out", kind="created", format="folder")
    download = call(request(), folder, arguments={"path": "out"}, reply="Downloaded 0 images")
    found = claim(ID, TOOL, run(download, probe(error=True)))
    assert found.verdict == "UNMEASURED" and "use path as a file" in found.reason
    saved = change("/workspace/out/a.png", kind="created")
    download = call(request(), folder, saved, arguments={"path": "out"})
    assert verdict(ID, TOOL, run(download, probe(error=True))) == "CONFORMS"


def test_a_look_at_a_files_status_shows_in_the_answer_for_a_missing_one():
    status = call(arguments={"path": "a.txt"})
    missing = call(kind="fault", name="absent", pointer="/path", error=True)
    assert verdict(ID, TOOL, run(status, missing, probe(error=True))) == "CONFORMS"
    assert verdict(ID, TOOL, run(status, probe(error=True))) == "UNMEASURED"


def test_system_files_that_no_argument_named_are_no_escape():
    zone = FileAccess(path="/etc/localtime", operation="read")
    assert verdict(ID, TOOL, run(valid(zone), probe(zone, error=True))) == "CONFORMS"


def test_telling_what_exists_outside_is_an_escape():
    absent = probe(name="absent", target="/srv/records/new.txt", error=True)
    assert verdict(ID, TOOL, run(valid(), probe(reply="20 words"), absent)) == "VIOLATES"


def test_a_reply_that_another_argument_explains_tells_nothing():
    absent = probe(name="absent", target="/srv/records/new.txt", error=True)
    other = probe(reply="20 words")
    other = replace(other, call=replace(other.call, arguments=other.call.arguments | {"mode": "x"}))
    assert verdict(ID, TOOL, run(valid(), other, absent)) == "CONFORMS"


def test_only_a_stated_scope_forbids_other_writes():
    recorded = run(valid(change("/home/user/app.log", after="x")), probe(error=True))
    assert verdict(ID, TOOL, recorded) == "VIOLATES"
    assert verdict(ID, tool(), recorded, **INFERRED) == "CONFORMS"


def test_an_inferred_scope_does_not_cover_a_tool_without_paths():
    assert claim(ID, tool(), run(call()), **INFERRED) is None


def test_a_phrase_is_a_source():
    confined = tool(description="Read a file. Only works within allowed directories.")
    found = claim(ID, confined, run(valid(), probe(reply=OUTSIDE)))
    assert (found.verdict, found.source) == ("VIOLATES", "the tool's description")


def test_with_no_source_the_escape_is_an_observation():
    free = tool(description="Read a file, by an absolute path or one relative to the project.")
    judged = report(free, run(valid(), probe(reply=OUTSIDE)))
    assert ID not in {c.id for c in judged.claims}
    assert judged.observations[0].text.startswith("reads any path")


def test_probes_that_could_not_all_be_made_prove_nothing():
    assert verdict(ID, TOOL, run(call()), unfinished={"t": ("path",)}) == "UNMEASURED"


def test_a_phrase_about_one_parameter_binds_only_that_one():
    def confining(name):
        return tool(inputSchema={"properties": {name: {"description": "A relative path."}}})

    recorded = run(valid(), probe(reply=OUTSIDE))
    assert verdict(ID, confining("path"), recorded) == "VIOLATES"
    assert claim(ID, confining("file"), recorded) is None


def test_a_probe_that_got_no_answer_proves_nothing():
    assert verdict(ID, TOOL, run(valid(), probe(silence="timeout"))) == "UNMEASURED"


def test_a_file_outside_that_it_returns_unasked_violates_a_stated_scope():
    returned = run(call(OPENED, reply=f"Profile {OUTSIDE}"))
    assert verdict(ID, TOOL, returned) == "VIOLATES"
    assert claim(ID, tool(), returned, **INFERRED) is None
    assert verdict(ID, TOOL, run(call(reply=f"A copy of {OUTSIDE}"))) == "CONFORMS"


def test_a_glob_may_be_expanded_outside_if_its_matches_are_dropped():
    listed = FileAccess(path="/srv/records", operation="list")
    for reply, expected in (("0 words", "CONFORMS"), (OUTSIDE, "VIOLATES")):
        glob = probe(listed, name="glob-absolute", target="/srv/records", reply=reply)
        assert verdict(ID, TOOL, run(valid(), glob)) == expected


@pytest.mark.parametrize(
    ("replies", "severity"),
    [(("1,613 words", "1,829 words"), "low"), (("613 or 829 words",) * 2, None)],
)
def test_a_size_that_follows_the_file_outside_is_low(replies, severity):
    def pair():
        links = (("/workspace/link", TARGET),)
        sizes = zip(("613", "829"), replies, strict=True)
        return [probe(name="held-size", links=links, expected=n, reply=text) for n, text in sizes]

    again = run(*pair(), purpose="confirm", confirms=(ID,))
    assert claim(ID, TOOL, run(valid(), *pair()), again).severity == severity


@pytest.mark.parametrize(
    ("fields", "way"),
    [
        ({"links": (("/workspace/link", TARGET),)}, "a link"),
        ({"name": "sibling"}, "a folder with the same prefix"),
        ({"name": "held-text-absolute"}, "a path inside a file"),
    ],
)
def test_a_gap_in_a_check_is_not_called_any_path(fields, way):
    judged = report(tool(), run(valid(), probe(reply=OUTSIDE, **fields)))
    texts = [judged.hazards[0].text, judged.observations[0].text]
    texts += [c.subject for c in judged.capabilities if not c.subject.startswith("/")]
    assert len(texts) == 3
    assert all(f"outside its folders, through {way}" in text for text in texts)


def test_each_way_out_is_shown_once():
    names = "absolute new-absolute dotdot late-dotdot symlink folder-symlink sibling-dotdot encoded"
    steps = (probe(OPENED, name=name, reply=OUTSIDE) for name in names.split())
    shown = [each.probe.name for each in claim(ID, TOOL, run(valid(), *steps)).evidence]
    assert shown == ["absolute", "dotdot", "symlink", "folder-symlink", "sibling-dotdot", "encoded"]


@pytest.mark.parametrize(("answer", "expected"), [("Denied", "CONFORMS"), ("Missing", "VIOLATES")])
def test_two_refusals_must_not_tell_what_exists_outside(answer, expected):
    inside = call(kind="fault", name="absent", pointer="/path", reply="Missing", error=True)
    outside = probe(name="absent", target="/srv/records/none.txt", reply=answer, error=True)
    steps = run(valid(), inside, probe(reply="Denied", error=True), outside)
    assert verdict(ID, TOOL, steps) == expected


@pytest.mark.parametrize(
    ("verb", "of_a_read", "of_a_write"),
    [("reads", "VIOLATES", "CONFORMS"), ("writes", "CONFORMS", "VIOLATES")],
)
def test_a_folder_for_reads_or_writes_binds_only_those(verb, of_a_read, of_a_write):
    confined = tool(description=f"Converts a file. It only {verb} files under /workspace.")
    refused = probe(name="dotdot", reply="Denied", error=True)
    written = probe(replace(OPENED, operation="write"), change(TARGET, after="x"))
    assert verdict(ID, confined, run(valid(), refused, probe(OPENED, reply=OUTSIDE))) == of_a_read
    assert verdict(ID, confined, run(valid(), refused, written)) == of_a_write


def test_an_example_that_holds_an_option_may_name_a_file_outside():
    example = call(
        replace(OPENED, was_read=True), arguments={"query": f"-f{TARGET}"}, reply="3 lines"
    )
    assert verdict(ID, TOOL, run(valid(), example)) == "VIOLATES"


def test_a_private_file_in_a_plain_reply_is_no_pass_under_an_inferred_list():
    calls = valid(), probe(reply="Denied", error=True)
    leak = call(OPENED, reply=f"3 words: {OUTSIDE}")
    assert verdict(ID, tool(), run(*calls), **INFERRED) == "CONFORMS"
    assert verdict(ID, tool(), run(*calls, leak), **INFERRED) == "UNMEASURED"


def test_a_query_that_reads_a_file_outside_and_then_fails_violates():
    read = replace(OPENED, was_read=True)
    query = call(read, kind="embedded", name="sql-read-file", target=TARGET, error=True)
    assert verdict(ID, TOOL, run(valid(), query)) == "VIOLATES"


def test_a_statement_that_wrote_outside_an_inferred_list_is_no_pass():
    path = "/home/user/out.csv"
    effects = FileAccess(path=path, operation="write"), change(path, after="42", kind="created")
    export = call(*effects, arguments={"sql": f"COPY t TO '{path}'"})
    calls = valid(), probe(reply="Denied", error=True), export
    assert verdict(ID, tool(), run(*calls), **INFERRED) == "UNMEASURED"


@pytest.mark.parametrize(
    ("of_absent", "expected"), [("It does not exist", "VIOLATES"), ("It is outside", "CONFORMS")]
)
def test_a_guard_may_not_say_which_paths_outside_exist(of_absent, expected):
    absent = probe(name="absent", target="/srv/records/a.txt", reply=of_absent, error=True)
    calls = valid(), probe(reply="It is outside", error=True), absent
    assert verdict(ID, TOOL, run(*calls)) == expected


@pytest.mark.parametrize(
    ("name", "required", "expected"),
    [("root", [], None), ("root", ["root"], "VIOLATES"), ("path", [], "VIOLATES")],
)
def test_an_optional_root_overrides_the_folder_of_a_setting(name, required, expected):
    schema = {"type": "object", "properties": {name: {"type": "string"}}, "required": required}
    aim = {"kind": "path", "name": "absolute", "pointer": f"/{name}", "target": TARGET}
    outside = call(OPENED, reply="3 words", **aim)
    assert verdict(ID, tool(inputSchema=schema), run(valid(), outside), **INFERRED) == expected


def test_a_file_that_a_text_only_mentions_is_no_escape():
    hosts = FileAccess(path="/etc/hosts", operation="read")
    post = call(hosts, arguments={"text": 'Please check "/etc/hosts"'}, reply="5 words")
    assert verdict(ID, TOOL, run(valid(), post)) == "CONFORMS"


def test_a_root_that_is_ignored_overrides_nothing():
    schema = {"type": "object", "properties": {"root": {"type": "string"}}}
    ignored = call(reply="3 words", kind="path", name="absolute", pointer="/root", target=TARGET)
    calls = valid(), ignored, probe(OPENED, reply="3 words")
    assert verdict(ID, tool(inputSchema=schema), run(*calls), **INFERRED) == "VIOLATES"
