"""Calls that are aimed at guards and error handlers."""

from dataclasses import replace

from tests.support.inside import Program
from tests.support.toy_caller import INTEGER, STRING, WORLD
from tests.support.traces import MARKER, call, change, tool
from toolwitness.probes.constants import constant_calls
from toolwitness.probes.crafted import Sample
from toolwitness.probes.faults import fault_probes
from toolwitness.probes.hunting import hunting_calls
from toolwitness.probes.records import renamed_back
from toolwitness.probes.states import state_calls
from toolwitness.probes.vocabulary import vocabulary_calls
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Setting


def sample(arguments, *effects, test="", deed="raise Bad", name="t", **properties):
    schema = {"type": "object", "properties": properties}
    manifest = tool(name, inputSchema=schema, readOnlyHint="dry_run" not in properties)
    promises, step = promises_of(manifest, Policy(), Setting()), call(*effects, arguments=arguments)
    code = Program(f"import os\ndef f():\n    look()\n    if {test or 'x'}:\n        {deed}\n").code
    left = [block for block in code.blocks if block.kind == "branch"]
    return Sample(promises, arguments, step, WORLD, Setting(), 0, unreached=lambda step: left)


def sent(maker, given):
    return [crafted.arguments for crafted in maker(given)]


def test_a_helper_may_know_a_number_by_another_name():
    assert sent(constant_calls, sample({}, test="n < 1", limit=INTEGER)) == [{"limit": 0}]


def test_the_branches_of_a_bundled_library_do_not_crowd_out_a_tools_own():
    library = "".join(f"    if kind == {n}:\n        look()\n" for n in range(150))
    code = Program(
        f"def parse():\n    look()\n{library}def f():\n    look()\n    if n < 1: g()\n"
    ).code
    left = [block for block in code.blocks if block.kind == "branch"]
    given = replace(
        sample({"n": 5}, n=INTEGER), unreached=lambda step: left, shared={left[0].parent}
    )
    assert sent(constant_calls, given)[0] == {"n": 0}


def test_two_arguments_that_are_compared_are_made_to_meet():
    equal = sample({"old": "a", "new": "b"}, test="old == new", old=STRING, new=STRING)
    assert sent(constant_calls, equal) == [{"old": "a", "new": "a"}]
    many = sample({"qty": 1}, test='item["stock"] < qty', qty=INTEGER)
    assert sent(constant_calls, many) == [{"qty": 9999}]


def test_a_text_is_made_too_long_or_given_a_second_line():
    def titles(test):
        given = sample({"title": "a"}, test=test, title=STRING)
        return {arguments["title"] for arguments in sent(constant_calls, given)}

    assert [len(title) > 10_000 for title in titles("len(title) > limits.TITLE")] == [True]
    assert titles('"\\n" in title') == {"a\na"}


def test_a_guard_is_met_in_a_dry_run_first():
    given = sample({"qty": 1}, test="qty < 1", qty=INTEGER, dry_run={"type": "boolean"})
    assert sent(constant_calls, given)[:2] == [{"qty": 0, "dry_run": True}, {"qty": 0}]
    assert {"qty": 0, "dry_run": True} in sent(fault_probes, given)


def test_only_a_block_that_would_write_is_hunted():
    given = {"test": "word.isspace()", "word": STRING}
    assert not sent(hunting_calls, sample({"word": "a"}, **given))
    assert {"word": " "} in sent(hunting_calls, sample({"word": "a"}, deed="os.remove(a)", **given))


def test_a_tool_that_writes_is_given_no_odd_content():
    def kinds(*effects):
        given = sample({"path": "README.md"}, *effects, path=STRING)
        return {crafted.probe.name for crafted in fault_probes(given)}

    written = kinds(change("/workspace/README.md", "a", "b"))
    assert {"folder", "hidden"} <= written
    assert {"locked", "garbled", "link"} <= kinds() - written


def test_a_confirmation_follows_a_crafted_value():
    given = sample({"path": "a.md", "confirm_path": "a.md"}, path=STRING, confirm_path=STRING)
    changed = [each for each in sent(fault_probes, given) if each["path"] != "a.md"]
    assert changed
    assert all(each["confirm_path"] == each["path"] for each in changed)


def test_only_a_record_that_no_setup_makes_is_renamed_back():
    given = sample({"name": "Spare", "to": MARKER}, name="rename_shelf")
    assert renamed_back(given, {"name": "Spare", "to": "B"}) == {"name": "B", "to": "Spare"}
    assert renamed_back(replace(given, setup=(call().call,)), given.arguments) is None


def test_an_optional_reference_gets_a_record_that_exists():
    given = sample({"title": MARKER}, name="add_task", title=STRING, parent_id=STRING)
    made = call(change("/workspace/tasks", after="a"), tool="add_task", reply={"id": "T-7"})
    given = replace(given, writers=[replace(given, step=made)])
    (linked,) = (each for each in state_calls(given) if "parent_id" in each.arguments)
    assert (linked.arguments["parent_id"], linked.after[0].reply) == ("T-7", made.call.reply)


SUMMARY = """
import os
def read(path):
    text = open(path).read()
    if path.endswith(".py"):
        return outline(text)
    return text
def outline(text):
    imports = [line for line in text.splitlines() if line.startswith("import ")]
    if len(imports) > 30:
        DEED
"""


def test_a_file_is_made_of_what_the_conditions_before_a_write_look_for():
    def planted(deed):
        code = Program(SUMMARY.replace("DEED", deed)).code
        left = [block for block in code.blocks if ".py" in block.condition]
        given = sample({"path": "README.md"}, path=STRING)
        given = replace(given, unreached=lambda step: left, code=lambda: code)
        return [file for crafted in hunting_calls(given) for file in crafted.probe.files]

    ((path, text),) = planted("os.remove('a')")
    assert path.endswith(".py")
    assert sum(line.startswith("import ") for line in text.splitlines()) > 30
    assert planted("return 1") == []


def test_prose_that_a_tool_only_reads_gets_the_words_of_its_code():
    source = """
WORDS = ["must not", "deberá", "https://real.example/a1", "sk-4f9a"]
def scan(text):
    look()
    if any(word in text for word in WORDS):
        return 1
"""
    code = Program(source).code
    left = [block for block in code.blocks if block.kind == "branch"]

    def texts(*effects, name="text"):
        given = sample({name: MARKER}, *effects, **{name: STRING})
        given = replace(given, unreached=lambda step: left, code=lambda: code)
        return [arguments[name] for arguments in sent(vocabulary_calls, given)]

    assert texts() == ["must not deberá.\n"]
    assert texts(change("/workspace/a.txt")) == texts(name="user_id") == []
