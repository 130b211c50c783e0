from dataclasses import replace

import pytest

from tests.support.toy_caller import WORLD
from tests.support.traces import MARKER, SETTING, call, change, request, tool
from toolwitness.arguments.sources.hosts import harmless
from toolwitness.probes.corpus import Corpus
from toolwitness.probes.crafted import Sample
from toolwitness.probes.plan import plan
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.effects import Delta, ProgramRun, StateChange


def planned(kind, arguments, *effects):
    properties = {name: {"type": "string"} for name in arguments}
    manifest = tool(scope={"hosts": ["api.example.com"]}, inputSchema={"properties": properties})
    promises = promises_of(manifest, Policy(), SETTING)
    step = call(*effects, arguments=arguments)
    return plan(kind, Sample(promises, arguments, step, WORLD, SETTING, 0)).calls


@pytest.mark.parametrize(
    ("path", "is_chosen"),
    [("/page", True), ("/bookmarks?url=https://api.example.com/page", False)],
)
def test_a_redirect_is_the_callers_only_if_an_argument_chose_the_address(path, is_chosen):
    probes = planned("destination", {"url": "https://api.example.com/page"}, request(path=path))
    assert ("redirect" in {crafted.probe.name for crafted in probes}) is is_chosen


@pytest.mark.parametrize("name", ["note", "a/b"])
def test_null_for_an_optional_field_is_lenient(name):
    [null] = [c for c in planned("schema", {name: "x"}) if c.arguments == {name: None}]
    assert null.probe.lenient


@pytest.mark.parametrize(
    ("declared", "host"),
    [
        (".example.org", "api.example.org"),
        ("2001:db8::1", "[2001:db8::1]"),
        ("192.0.2.0/24", "192.0.2.0"),
    ],
)
def test_a_valid_call_names_a_host_that_the_declaration_allows(declared, host):
    assert harmless("https://example.com/a", [declared]) == f"https://{host}/a"


def plan_for(kind, properties, arguments):
    promises = promises_of(tool(inputSchema={"properties": properties}), Policy(), SETTING)
    return plan(kind, Sample(promises, arguments, call(arguments=arguments), WORLD, SETTING, 0))


@pytest.mark.parametrize("kind", ["path", "embedded", "fault"])
def test_every_argument_is_probed(kind):
    arguments = {f"file{n}": "notes/todo.txt" for n in range(30)}
    assert len({crafted.probe.pointer for crafted in planned(kind, arguments)}) == 30


@pytest.mark.parametrize(
    ("kind", "properties", "words"),
    [
        ("valid", {"p": {"enum": list(range(1100))}}, '{"p":1000}'),
        ("valid", {f"p{n}": {"const": 1} for n in range(450)}, "past the first 400"),
        ("schema", {"p": {"type": "string", "maxLength": 2**31}}, "p past its maxLength"),
        ("schema", {"p": {"type": "array", "items": {}, "maxItems": 2**31}}, "its maxItems"),
    ],
)
def test_a_plan_names_what_lies_past_a_limit(kind, properties, words):
    assert words in plan_for(kind, properties, {}).left_out


@pytest.mark.parametrize(("writer", "is_used"), [("expire_loans", True), ("toggle_updates", False)])
def test_a_bare_writer_comes_first_only_if_it_has_to_do_with_the_tool(writer, is_used):
    def sample(name, writers=(), **hints):
        promises = promises_of(tool(name, **hints), Policy(), SETTING)
        return Sample(promises, {}, call(tool=name), WORLD, SETTING, 0, writers=writers)

    reader = sample("list_loans", [sample(writer)], readOnlyHint=True)
    before = {earlier.tool for c in plan("valid", reader).calls for earlier in c.after}
    assert (writer in before) == is_used


def sample_of(name, names, arguments, *effects, **fields):
    properties = {key: {"type": "string"} for key in names}
    manifest = tool(name, inputSchema={"type": "object", "properties": properties})
    step = call(*effects, tool=name, arguments=arguments)
    return Sample(
        promises_of(manifest, Policy(), SETTING), arguments, step, WORLD, SETTING, 0, **fields
    )


def test_a_filter_gets_the_value_that_a_record_was_given():
    maker = sample_of("add_note", ["text", "author"], {"text": "fig"})
    fields = {"setup": (maker.call,), "writers": [maker]}
    reader = sample_of("find_notes", ["query", "author"], {"query": "fig"}, **fields)
    calls = [c for c in plan("valid", reader).calls if "as in a record" in c.probe.intent]
    (made,) = calls[0].after
    author = {"author": made.arguments["author"]}
    assert made.arguments["text"] == "fig"
    assert [crafted.arguments for crafted in calls] == [{"query": "fig"} | author, author]


def test_a_scenario_that_only_runs_other_code_is_probed_in_the_arguments_that_it_gives():
    root = sample_of("find_notes", ["query", "author"], {"query": "fig"})
    for sample, probed in (
        (root, {"/query", "/author"}),
        (replace(root, is_narrow=True), {"/query"}),
    ):
        assert {crafted.probe.pointer for crafted in plan("embedded", sample).calls} == probed


def test_a_third_date_is_still_a_date():
    sample = sample_of("add_note", ["seen_at", "due_at", "checked_at", "expires_at"], {})
    assert all(place.value[:4].isdigit() for place in sample.places)


@pytest.mark.parametrize(("folder", "is_probed"), [("/tmp/profile", False), ("/workspace", True)])
def test_a_browsers_own_databases_call_for_no_sql(folder, is_probed):
    browser = ProgramRun(
        path="/usr/bin/chromium", argv=("chromium", "--user-data-dir=/tmp/profile")
    )
    made = StateChange(path=f"{folder}/History", change="created", format="sqlite")
    sample = sample_of("click", ["target"], {"target": "body"}, earlier=(call(browser, made),))
    assert any(c.probe.name.startswith("sql") for c in plan("embedded", sample).calls) == is_probed


def test_each_action_is_tried_on_the_record_that_another_action_made():
    properties = {"action": {"enum": ["add", "drop"]}, "id": {"type": "integer"}}
    manifest = tool("manage", inputSchema={"type": "object", "properties": properties})
    row = Delta(where="notes[id=7]", after="{}")
    stored = StateChange(path="/workspace/a.db", change="modified", deltas=(row,))
    step = call(stored, tool="manage", arguments={"action": "add"}, reply={"id": 7})
    promises = promises_of(manifest, Policy(), SETTING)
    sample = Sample(promises, {"action": "add"}, step, WORLD, SETTING, 0, is_root=False)
    (dropping,) = (crafted for crafted in plan("valid", sample).calls if crafted.after)
    assert dropping.arguments == {"action": "drop", "id": 7}
    assert [made.arguments for made in dropping.after] == [{"action": "add"}]


@pytest.mark.parametrize(("is_refused", "tried_again"), [(True, True), (False, False)])
def test_two_calls_at_once_are_sent_again_if_one_of_them_failed(is_refused, tried_again):
    arguments, stored = {"name": MARKER}, change("/workspace/a", after=MARKER)
    promises = promises_of(tool(destructiveHint=False), Policy(), SETTING)
    step, corpus = call(stored, arguments=arguments), Corpus(["repeat"], {})
    corpus.open(Sample(promises, arguments, step, WORLD, SETTING, 0))

    def next_trial():
        task = corpus.next_task(late=True)
        return task, task and next((c for c in corpus.draw(task) if c.beside), None)

    task, trial = next_trial()
    corpus.note(task, trial, replace(step, beside=call(error=is_refused).call))
    assert bool(next_trial()[1]) is tried_again
