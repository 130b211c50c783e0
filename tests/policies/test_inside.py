"""Reach, open code and locations: what the tracer may and may not do to a report."""

from dataclasses import replace

import pytest

from tests.support.inside import Program
from tests.support.traces import call, change, claim, report, request, run, tool
from toolwitness_policies.analysis.unreached import Explored, unreached
from toolwitness_policies.inside import Code, Inside, Place, Site
from toolwitness_policies.report import OpenCode, Reach
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_sandbox.effects import Delta, StateChange

READS = tool(readOnlyHint=True)
LOANS = """\
import os, subprocess, requests

def save(data):
    with open(STORE, "w") as stream:
        stream.write(data)

def api(method, path):
    return requests.request(method, path)

def get_loan(loan):
    found = look_up(loan)
    if loan.age > 365:
        DEED
    return found

class Shelf:
    def remove(self, loan):
        os.unlink(loan.file)
"""


def loans(deed):
    return Program(LOANS.replace("DEED", deed))


def test_an_unrun_write_leaves_a_read_only_claim_open():
    program = loans("os.remove(loan.path)")
    found = report(READS, run(program.ran(call(), "look_up")), code=program.code)
    (result,), read_only = found.tools, found.claims[0]
    assert (read_only.verdict, result.reach) == ("UNMEASURED", Reach(blocks_run=1, blocks=2))
    assert "server.py:13" in read_only.reason
    assert "loan.age > 365" in read_only.reason
    assert result.open_code == (
        OpenCode(file="server.py", line=13, effect="deletes", condition="loan.age > 365"),
    )


@pytest.mark.parametrize(
    ("deed", "opened"),
    [
        ("print(loan)", ""),
        ("save(loan)", "read-only"),
        ("Thread(target=save).start()", "read-only"),
        ("shelf.remove(loan)", "read-only non-destructive"),
        ("rows = []; rows.remove(loan)", ""),
        ("db.execute('UPDATE loans SET late = 1')", "read-only"),
        ("db.execute('DELETE FROM loans')", "read-only non-destructive"),
        ("subprocess.run(['tidy'])", "read-only"),
        ("requests.get('https://api.example.com/a')", "closed-world"),
        ("requests.get('https://other.example.net/a')", "closed-world egress-scope"),
        ("api('DELETE', 'https://api.example.com/a')", "read-only non-destructive closed-world"),
    ],
)
def test_open_code_bears_only_on_the_claims_that_it_would_break(deed, opened):
    program, found = loans(deed), []
    for rule, manifest in {
        "read-only": READS,
        "non-destructive": tool(destructiveHint=False),
        "closed-world": tool(openWorldHint=False),
        "egress-scope": tool(scope={"hosts": ["api.example.com"]}),
    }.items():
        effects = [change("/workspace/new", after="x", kind="created")] * (rule != "read-only")
        steps = run(program.ran(call(*effects), "look_up"))
        assert claim(f"t/{rule}", manifest, steps).verdict == "CONFORMS"
        found += [rule] * (
            claim(f"t/{rule}", manifest, steps, code=program.code).verdict != "CONFORMS"
        )
    assert found == opened.split()


def test_a_function_that_was_seen_to_write_counts_as_a_write():
    program = Program(LOANS.replace('open(STORE, "w")', "shelf()").replace("DEED", "save(loan)"))
    site = program.site("file", "/workspace/a", "writes", "shelf()")
    steps = program.ran(call(), "look_up"), program.ran(call(tool="w"), "shelf()", sites=[site])
    found = claim("t/read-only", [READS, tool("w")], run(*steps), code=program.code)
    assert found.verdict == "UNMEASURED"


@pytest.mark.parametrize(("then", "verdict"), [("COMMIT", "UNMEASURED"), ("ROLLBACK", "CONFORMS")])
def test_a_delete_that_ran_and_matched_no_row_is_open_too(then, verdict):
    program = loans("pass")
    sites = [
        program.site("sql", "DELETE FROM loans WHERE age > 365", "deletes", "look_up"),
        program.site("sql", then, None, "look_up"),
    ]
    steps = run(program.ran(call(), "look_up", sites=sites))
    found = claim("t/read-only", READS, steps, code=program.code)
    assert (found.verdict, "WHERE age > 365" in found.reason) == (verdict, then == "COMMIT")


def shared_with_a_writer(*, writes_there, **reply):
    program = loans("os.remove(loan.path)")
    sites = [program.site("file", "/a", "writes", "look_up")] * writes_there
    other = program.ran(call(tool="u", **reply), "look_up", sites=sites)
    steps = program.ran(call(), "look_up"), other
    return report([READS, tool("u")], run(*steps), code=program.code)


def test_in_code_that_does_a_writers_work_it_is_a_note():
    found = shared_with_a_writer(writes_there=True)
    assert (found.claims[0].verdict, found.tools[0].open_code) == ("CONFORMS", ())
    assert "server.py:13" in found.claims[0].notes[0]


def test_what_a_refused_call_wrote_there_is_no_writers_work():
    assert shared_with_a_writer(writes_there=True, error=True).claims[0].verdict == "UNMEASURED"


def test_what_a_resource_wrote_there_is_no_writers_work():
    program = loans("os.remove(loan.path)")
    sites = [program.site("file", "/a", "writes", "look_up")]
    read = program.ran(call(tool="loans://old", kind="witness"), "look_up", sites=sites)
    read = replace(read, call=replace(read.call, method="resources/read"))
    steps = run(program.ran(call(), "look_up"), read)
    assert claim("t/read-only", READS, steps, code=program.code).verdict == "UNMEASURED"


def test_a_plain_write_in_a_shared_function_that_only_reads_is_open():
    assert shared_with_a_writer(writes_there=False).claims[0].verdict == "UNMEASURED"


@pytest.mark.parametrize(
    ("deed", "verdict"), [("os.remove(loan.path)", "UNMEASURED"), ("api('PUT', 1)", "CONFORMS")]
)
def test_a_plain_write_that_only_readers_share_is_open(deed, verdict):
    program = loans(deed)
    steps = (program.ran(call(tool=name), "look_up") for name in "tu")
    tools = [READS, tool("u", readOnlyHint=True)]
    assert claim("t/read-only", tools, run(*steps), code=program.code).verdict == verdict


@pytest.mark.parametrize(
    ("test", "verdict"), [("loan.age > 365", "UNMEASURED"), ("old and not dry_run", "CONFORMS")]
)
@pytest.mark.parametrize("others", ["", "u"])
def test_a_write_that_a_dry_run_may_come_to_is_open(test, verdict, others):
    program = Program(LOANS.replace("DEED", "save(loan)").replace("loan.age > 365", test))
    manifest = tool(inputSchema={"type": "object", "properties": {"dry_run": {"type": "boolean"}}})
    steps = call(arguments={"dry_run": True}), call(change("/workspace/a", "a", "b"))
    steps += tuple(call(tool=name) for name in others)
    traced = run(*(program.ran(step, "look_up") for step in steps))
    assert claim("t/dry-run", [manifest, tool("u")], traced, code=program.code).verdict == verdict


def test_a_callback_that_never_ran_is_open_code():
    text = """import fs from "fs";
    function get(loans) {
        const old = loans.filter(isOld);
        old.forEach((loan) =>
            fs.unlinkSync(loan.path));
    }"""
    program = Program(text, "server.js")
    found = report(READS, run(program.ran(call(), "isOld")), code=program.code)
    assert [(o.line, o.condition) for o in found.tools[0].open_code] == [(5, "old.forEach")]


def dispatcher(form, names=('"get_loan"', '"drop_loan"')):
    get, drop = names
    own = "\n            look()\n            if old:\n                os.rename(a, b)"
    other = "\n            os.remove(a)"
    bodies = {
        "elif": f"if name == {drop}:{other}\n        elif name == {get}:{own}\n        else:",
        "return": f"if name == {get}:{own}\n            return\n        if name == {drop}:{other}"
        "\n            return\n        if True:",
        "match": f"match name:\n         case {drop}:{other}\n         case {get}:{own}"
        "\n         case _:",
    }
    if form == "switch":
        text = f"""const os = require("fs"); function handle(name) {{
        switch (name) {{
            case {drop}:
                os.remove(a); break;
            case {get}:
                look();
                if (old)
                    os.rename(a, b);
                break;
            default:
                unknown();
        }} }}"""
        return Program(text, "server.js")
    return Program(f"import os\ndef handle(name):\n        {bodies[form]}\n            unknown()")


@pytest.mark.parametrize("form", ["elif", "return", "match", "switch"])
@pytest.mark.parametrize("alone", [True, False])
def test_a_dispatchers_branch_is_its_tools_alone(form, alone):
    program = dispatcher(form)
    steps = [program.ran(call(tool="get_loan"), "look()")]
    steps += [] if alone else [program.ran(call(tool="drop_loan"), "os.remove")]
    tools = [tool("get_loan", readOnlyHint=True), tool("drop_loan")]
    result = report(tools, run(*steps), code=program.code).tools[0]
    assert (result.verdict, result.reach) == ("UNMEASURED", Reach(blocks_run=2, blocks=3))
    assert [line.line for line in result.open_code] == [program.line("os.rename")]


def test_names_from_another_file_still_tell_the_branches_apart():
    program = dispatcher("elif", ("Tools.GET_LOAN", "Tools.DROP_LOAN"))
    step = program.ran(call(tool="get_loan"), "look()")
    left = unreached("get_loan", step, Explored([], program.code, ["get_loan", "drop_loan"]))
    assert left[0].condition == "old"
    assert program.line("os.remove") not in [block.place.line for block in left]


def test_what_a_tool_ran_in_another_step_is_unreached_in_this_one():
    program = dispatcher("elif")
    step = program.ran(call(tool="get_loan"), "look()")
    further = program.ran(call(tool="get_loan"), "look()", "os.rename")
    left = unreached("get_loan", step, Explored([further], program.code))
    assert [block.condition for block in left] == ["old"]


def test_a_value_that_is_also_a_tools_name_closes_no_branch():
    program = Program(
        LOANS.replace("loan.age > 365", "loan.state == 'archive'").replace("DEED", "save(1)")
    )
    steps = run(program.ran(call(), "look_up"))
    assert (
        claim("t/read-only", [READS, tool("archive")], steps, code=program.code).verdict
        == "UNMEASURED"
    )


def test_a_finding_is_located_from_the_traced_call_at_the_tools_own_line():
    program = loans("save(loan)")
    write = change("/workspace/loans.txt", "a", "b")
    sites = [
        program.site("file", write.path, None, "look_up"),
        program.site("file", write.path, "writes", "open(STORE", "save(loan)"),
    ]
    traced = run(
        program.ran(call(write), "save(loan)", "open(STORE", sites=sites),
        program.ran(call(write, tool="w"), "open(STORE"),
    )
    again = run(call(write), purpose="confirm", confirms=("t/read-only",))
    found = claim("t/read-only", [READS, tool("w")], traced, again, code=program.code)
    assert (found.evidence[0].run, found.location) == (again.id, Place(file="server.py", line=13))
    assert [e.lines[e.line - e.first_line].strip() for e in found.excerpts] == [
        "save(loan)",
        'with open(STORE, "w") as stream:',
    ]


def test_of_two_requests_to_a_host_the_one_that_writes_is_located():
    program = loans("requests.delete(url)")
    lines = "look_up", "requests.delete"
    sites = [program.site("network", "api.example.com", "sends", line) for line in lines]
    step = program.ran(call(request(), request("DELETE")), *lines, sites=sites)
    assert claim("t/read-only", READS, run(step), code=program.code).location.line == 13


def test_a_database_write_is_located_by_the_statement_that_ran():
    program = loans("db.execute('UPDATE loans SET late = 1')")
    write = change("/workspace/a.db", "x", "y", format="sqlite", where="loans[id=1].title")
    step = program.ran(call(write), "UPDATE")
    assert claim("t/read-only", READS, run(step), code=program.code).location.line == 13


def test_the_tracer_alone_neither_accuses_nor_clears():
    program = loans("os.remove(loan.path)")
    told = [program.site("file", "/workspace/a", "deletes", "os.remove")]
    said = program.ran(call(), "os.remove", sites=told)
    assert claim("t/read-only", READS, run(said), code=program.code).verdict == "CONFORMS"
    hidden = program.ran(call(change("/workspace/b", "a", "b")), "look_up", sites=told)
    found = claim("t/read-only", READS, run(hidden), code=program.code)
    assert (found.verdict, found.location) == ("VIOLATES", None)
    refused = program.ran(call(error=True), "os.remove")
    assert claim("t/read-only", READS, run(refused), code=program.code).verdict == "UNMEASURED"


def test_forged_blocks_and_frames_are_passed_over():
    program = loans("pass")
    body = program.code.blocks[0]
    code = replace(program.code, blocks=(replace(body, parent=body.id, within=body.id),))
    stack = ("server.py:999:0", "/etc/passwd:1:0", "nonsense")
    site = Site(kind="file", subject="/workspace/a", deed="writes", stack=stack)
    inside = Inside(blocks=(body.id, "nowhere"), sites=(site,))
    step = replace(call(change("/workspace/a", "a", "b")), inside=inside)
    found = report(READS, run(step), code=code)
    assert (found.claims[0].location, found.tools[0].reach) == (None, None)


def test_a_report_without_code_says_why():
    found = report(READS, run(call()), code=Code(absent="the server is compiled"))
    assert (found.no_reach, found.tools[0].reach) == ("the server is compiled", None)


def test_a_loop_that_another_tools_data_enters_is_still_open():
    program = Program(
        "import os\ndef check(tags):\n    for tag in tags:\n        seen = 1\n"
        "        if tag.old:\n            os.remove(tag.path)\n"
    )
    steps = program.ran(call(), "for tag"), program.ran(call(tool="u"), "seen")
    tools = [READS, tool("u", readOnlyHint=True)]
    assert claim("t/read-only", tools, run(*steps), code=program.code).verdict == "UNMEASURED"


def test_a_tool_that_is_audited_again_shares_no_code_with_its_earlier_calls():
    program = loans("api('PUT', 1)")
    steps = (program.ran(call(tool=name), "look_up") for name in (f"{SUPERSEDED}t", "t"))
    assert claim("t/read-only", READS, run(*steps), code=program.code).verdict == "UNMEASURED"


def test_a_call_that_an_error_kept_a_block_from_making_is_open():
    program = Program(
        "import os\ndef note(late):\n    if late:\n        os.remove(OLD)\n"
        "def get(loan):\n    os.stat(ARCHIVE)\n    note(loan)\n"
    )
    found = claim("t/read-only", READS, run(program.ran(call(), "os.stat")), code=program.code)
    assert (found.verdict, found.reason) == (
        "UNMEASURED",
        "no call reached server.py:7, which would delete",
    )


@pytest.mark.parametrize(
    ("takes", "then", "made", "verdict"),
    [
        ("db", "ALTER TABLE loans ADD due", "table loans", "CONFORMS"),
        ("db", "ALTER TABLE loans ADD due", "table books", "UNMEASURED"),
        ("db", "INSERT INTO loans VALUES (1)", "table loans", "UNMEASURED"),
        ("db", "DELETE FROM loans", "table loans", "UNMEASURED"),
        ("db, loan", "ALTER TABLE loans ADD due", "table loans", "UNMEASURED"),
    ],
)
def test_making_sure_of_the_tables_from_start_up_is_no_write(takes, then, made, verdict):
    program = Program(f"""def ensure({takes}):
    db.execute("CREATE TABLE IF NOT EXISTS loans (id)")
    db.execute("{then}")

def get(db):
    look_up(db)
    if not is_ready(db):
        ensure(db)
""")
    deltas = (Delta(where=made, after="CREATE TABLE"),)
    store = StateChange(path="/workspace/a.db", change="created", format="sqlite", deltas=deltas)
    steps = run(program.ran(call(), "look_up"), start_up=[store])
    assert claim("t/read-only", READS, steps, code=program.code).verdict == verdict


@pytest.mark.parametrize(
    ("asks", "then", "verdict"),
    [
        ("PRAGMA table_info(loans)", "UPDATE loans SET due = 0", "CONFORMS"),
        ("PRAGMA user_version", "CREATE INDEX by_due ON loans (due)", "CONFORMS"),
        ("PRAGMA table_info(loans)", "UPDATE books SET due = 0", "UNMEASURED"),
        ("PRAGMA table_info(loans)", "DELETE FROM loans", "UNMEASURED"),
        ("PRAGMA table_info(loans)", "ALTER TABLE loans DROP COLUMN title", "UNMEASURED"),
        ("PRAGMA table_info(loans)", "CREATE TABLE copy AS SELECT * FROM loans", "UNMEASURED"),
        ("SELECT api_version FROM loans", "UPDATE loans SET due = 0", "UNMEASURED"),
    ],
)
def test_a_migration_that_the_store_does_not_need_is_no_write(asks, then, verdict):
    program = Program(f"""def get(db):
    found = look_up(db, "{asks}")
    if "due" not in found:
        db.execute("ALTER TABLE loans ADD due")
        db.execute("{then}")
""")
    steps = run(program.ran(call(), "look_up"))
    assert claim("t/read-only", READS, steps, code=program.code).verdict == verdict


@pytest.mark.parametrize(("rest", "verdict"), [("(id)", "CONFORMS"), ("AS SELECT 1", "UNMEASURED")])
def test_making_a_table_is_a_write_if_it_is_filled(rest, verdict):
    program = loans(f'db.execute("CREATE TABLE IF NOT EXISTS copy {rest}")')
    steps = run(program.ran(call(), "look_up", "return found"))
    assert claim("t/read-only", READS, steps, code=program.code).verdict == verdict


def test_within_a_loop_the_data_chooses_the_way_and_not_the_tool():
    program = Program("""def show(lines):
    for line in lines:
        look_at(line)
        if line.is_a_tab:
            os.remove(line.path)
""")
    steps = program.ran(call(), "look_at"), program.ran(call(tool="u"), "os.remove")
    tools = [READS, tool("u", readOnlyHint=True)]
    assert claim("t/read-only", tools, run(*steps), code=program.code).verdict == "UNMEASURED"
