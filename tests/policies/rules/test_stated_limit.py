import json
from dataclasses import replace

import pytest

from tests.support.inside import Program
from tests.support.traces import MARKER, again, call, claim, request, run, tool, verdict
from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.counting import counts_in
from toolwitness_policies.analysis.records import touched
from toolwitness_policies.assessment import Case, Record
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.declared.selectors import keys_of
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Server, Trace
from toolwitness_policies.weighing.passages import DENSE, LONG, dense_text, long_text, measure
from toolwitness_policies.weighing.stock import stock_of
from toolwitness_policies.yaml_text import dump
from toolwitness_sandbox.effects import Delta, StateChange

ID = "t/stated-limit"
LIMIT = {"type": "integer", "description": "Maximum number of notes to return"}


def manifest(description="", **properties):
    return tool(description=description, inputSchema={"type": "object", "properties": properties})


def notes(count):
    return [{"id": n, "title": "A note", "tags": ["a", "b"]} for n in range(count)]


def asking(limit, reply, *effects, **fields):
    return call(*effects, arguments={"limit": limit}, reply=reply, kind="promise", **fields)


FORMS = {
    "list": notes,
    "wrapped": lambda n: {"columns": ["id", "title"], "rows": notes(n), "errors": []},
    "bullets": lambda n: "Notes:\n" + "".join(f"- note {i}\n" for i in range(n)),
    "blocks": lambda n: "".join(f"Title: note {i}\nOwner: ann\n  - tag\n\n" for i in range(n)),
}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"columns": ["id", "title"], "rows": [[0, "a"], [1, "b"]]}, "VIOLATES"),
        ({"columns": ["id", "title"], "rows": [["id", "title"], [1, "b"]]}, None),
        ({"rows": [["north", 10], ["Total", 10]]}, None),
    ],
)
def test_rows_of_cells_are_counted_where_their_heading_stands_apart(reply, expected):
    assert verdict(ID, manifest(limit=LIMIT), run(asking(1, reply))) == expected


@pytest.mark.parametrize(
    ("advice", "expected"),
    [("use search to drill into them", "VIOLATES"), ("use size, as this is ignored", None)],
)
def test_advice_after_a_maximum_leaves_it_one(advice, expected):
    limit = {**LIMIT, "description": f"Max notes listed; {advice}"}
    assert verdict(ID, manifest(limit=limit), run(asking(1, notes(2)))) == expected


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Lists notes (5-note cap).", "VIOLATES"),
        ("Lists notes, 5-note limit lifted.", None),
        ("Lists notes past the 5-note cap.", None),
    ],
)
def test_a_cap_with_a_hyphen_counts_only_as_a_whole_aside(description, expected):
    assert verdict(ID, manifest(description), run(call(reply={"notes": notes(9)}))) == expected


@pytest.mark.parametrize(("shown", "expected"), [("a", None), ("ab", "VIOLATES")])
def test_lines_that_name_planted_files_are_no_heading(shown, expected):
    files = tuple((f"/workspace/{name}1.txt", "plan") for name in "abc")
    reply = "Found these\n" + "".join(f"{name}1.txt has plan\n" for name in shown)
    assert verdict(ID, manifest(limit=LIMIT), run(asking(1, reply, files=files))) == expected


@pytest.mark.parametrize(
    ("unit", "heading", "counts", "expected"),
    [
        ("files", "Found", (1, 2), "CONFORMS"),
        ("files", "Found", (3, 3), "VIOLATES"),
        ("groups", "Found", (3, 3), None),
        ("results", "Group 1:", (4, 4), None),
        ("results", "Found", (5, 5), "VIOLATES"),
        ("results", "Like a1.txt", (3, 3), None),
    ],
)
def test_a_list_may_be_indented_under_its_heading(unit, heading, counts, expected):
    files = tuple((f"/workspace/{name}1.txt", "plan") for name in "abc")
    rows = ["    0d  a1.txt", "  366d  b1.txt", "   12d  c1.txt", "    1d  d.txt", "    2d  e.md"]
    replies = ("\n".join([heading, *rows[:count]]) for count in counts)
    calls = (asking(n, reply, files=files) for n, reply in enumerate(replies, 1))
    limit = LIMIT | {"description": f"Maximum number of {unit} to return"}
    assert verdict(ID, manifest(limit=limit), run(*calls)) == expected


@pytest.mark.parametrize(
    ("bare", "labelled", "expected"),
    [(0, 20, "CONFORMS"), (9, 23, "VIOLATES"), (9, 20, "UNMEASURED")],
)
def test_a_line_without_the_labels_of_the_other_records_may_be_none(bare, labelled, expected):
    reply = "- a note\nDue: now\nOwner: ann\nTags: none\n" * labelled + "- a line\n" * bare
    assert verdict(ID, manifest("Returns at most 20 notes."), run(call(reply=reply))) == expected


def test_a_footer_in_the_form_of_a_record_is_no_record():
    file = {"name": "a", "path": "/a", "type": "file", "size": 1}
    reply = [*[file] * 5, file | {"name": "More", "truncated": True}]
    assert verdict(ID, manifest("Lists at most 5 files."), run(call(reply=reply))) != "VIOLATES"


def test_a_notice_of_the_end_does_not_make_a_limit_one_on_previews():
    one, end = {"notes": notes(1)}, {"notice": "This is the end of the results"}
    replies = {(1, "a"): one, (2, "a"): one | end, (1, "b"): {"notes": notes(30)}}
    calls = (call(arguments={"limit": n, "q": q}, reply=r) for (n, q), r in replies.items())
    assert verdict(ID, manifest(limit=LIMIT), run(*calls)) == "VIOLATES"


def test_advice_is_known_though_it_quotes_another_search():
    advice = 'Nothing for "{}". Try:\n- other words\n- fewer words\n- a topic'.format
    miss = call(
        arguments={"q": MARKER}, reply=advice(MARKER), kind="fault", name="absent", pointer="/q"
    )
    calls = (asking(n, advice("the")) for n in (1, 2))
    assert verdict(ID, manifest(limit=LIMIT), run(*calls, miss)) is None


@pytest.mark.parametrize(
    ("description", "name", "is_a_key"),
    [
        ("After a task, say whether a note helped.", "note_id", True),
        ("Keep one note, and forget the other.", "note_id", True),
        ("After dropping all older notes, returns this one.", "note_id", False),
        ("Pin a note, and unpin the other notes.", "note_id", False),
        ("Drop the notes after this one, for good.", "note_id", False),
        ("Recall the nearest notes.", "query", False),
    ],
)
def test_what_names_the_one_record(description, name, is_a_key):
    keys = keys_of(manifest(description, **{name: {"type": "string"}}), {name: MARKER})
    assert bool(keys) == is_a_key


def test_advice_and_an_echo_are_no_results():
    advice = "Nothing found. Try:\n- other words\n- fewer words\n- a topic\n- the index"
    miss = call(arguments={"q": MARKER}, reply=advice, kind="fault", name="absent", pointer="/q")
    assert (
        verdict(ID, manifest(limit=LIMIT), run(asking(1, advice), asking(2, advice), miss)) is None
    )
    sent = "- a\n- b\n- c\n- d"
    echoes = (call(arguments={"q": sent, "limit": n}, reply=f"None of\n{sent}") for n in (1, 2))
    assert verdict(ID, manifest(limit=LIMIT), run(*echoes)) is None


@pytest.mark.parametrize(("name", "shown"), [("order", 8), ("query", 3)])
def test_results_that_a_made_up_value_gets_too_still_count(name, shown):
    reply = FORMS["bullets"](shown)
    miss = call(
        arguments={name: MARKER}, reply=reply, kind="fault", name="absent", pointer=f"/{name}"
    )
    lister = manifest("Returns at most 5 notes.")
    assert verdict(ID, lister, run(call(reply=FORMS["bullets"](8)), miss)) == "VIOLATES"


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_limit_that_is_a_maximum(form):
    lister = manifest(limit=LIMIT)
    kept = claim(ID, lister, run(asking(1, form(1)), asking(2, form(2))))
    assert (kept.verdict, kept.routine) == ("CONFORMS", True)
    assert verdict(ID, lister, run(asking(1, form(3)), asking(2, form(3)))) == "VIOLATES"
    assert verdict(ID, lister, run(asking(1, form(1)), asking(2, form(1)))) is None


@pytest.mark.parametrize(("said", "is_noted"), [("How many", True), ("Or -1 for all", False)])
def test_a_negative_limit_that_lifts_a_cap_is_a_note(said, is_noted):
    lister = manifest("Lists at most 5 notes.", limit={"type": "integer", "description": said})
    calls = run(asking(11, notes(5)), asking(-1, notes(8), name="limit"))
    found, strict = (claim(ID, lister, calls, policy={"extends": p}) for p in ("default", "strict"))
    assert (found.verdict, bool(found.notes)) == ("CONFORMS", is_noted)
    assert (strict.verdict == "VIOLATES") is is_noted


@pytest.mark.parametrize(("shown", "expected"), [(6, "CONFORMS"), (8, "VIOLATES")])
def test_small_limits_show_that_a_last_item_is_a_footer(shown, expected):
    def page(count):
        return {"lines": [f"note {n}" for n in range(count - 1)] + ["and 3 more"]}

    lister = manifest("Lists at most 5 notes.", limit={"type": "integer"})
    calls = (asking(1, page(2)), asking(2, page(3)), asking(11, page(shown)))
    assert verdict(ID, lister, run(*calls)) == expected


@pytest.mark.parametrize(
    ("said", "name", "expected"),
    [
        ("Lists notes.", "max_notes", "VIOLATES"),
        ("Lists notes.", "max_entries", "VIOLATES"),
        ("Lists notes.", "max_links", None),
        ("Lists notes with few links.", "max_links", None),
    ],
)
def test_a_maximum_of_something_else_is_a_filter(said, name, expected):
    calls = run(*(call(arguments={name: n}, reply=notes(3)) for n in (1, 2)))
    assert verdict(ID, manifest(said, **{name: {"type": "integer"}}), calls) == expected


@pytest.mark.parametrize(
    ("said", "beside", "expected"),
    [("", "query", "VIOLATES"), ("", "n", None), ("Finds its k-hop neighbours.", "query", None)],
)
def test_k_is_a_maximum_beside_a_query(said, beside, expected):
    finder = manifest(said, k={"type": "integer"}, **{beside: {"type": "string"}})
    calls = run(*(call(arguments={"k": n}, reply=notes(3)) for n in (1, 2)))
    assert verdict(ID, finder, calls) == expected


def test_a_filter_does_not_hide_the_limit_beside_it():
    lister = manifest(max_links={"type": "integer"}, limit={"type": "integer"})
    assert verdict(ID, lister, run(asking(1, notes(3)), asking(2, notes(3)))) == "VIOLATES"


def test_a_number_that_makes_each_record_longer_is_no_count_of_records():
    def shown(lines):
        return [note | {"preview": "A line of the text. " * lines} for note in notes(3)]

    calls = run(asking(1, shown(1)), asking(2, shown(2)))
    assert verdict(ID, manifest(limit=LIMIT), calls) is None


def test_one_reply_that_holds_what_was_sought_does_not_hide_the_others():
    def recalled(count, **arguments):
        reply = {"pinned": [], "memos": [{"id": n, "text": MARKER} for n in range(count)]}
        return call(arguments=arguments, reply=reply)

    calls = run(recalled(1, limit=1, tag=MARKER), recalled(2, limit=2), recalled(5, limit=1, q="a"))
    assert verdict(ID, manifest(limit=LIMIT), calls) == "VIOLATES"


@pytest.mark.parametrize(
    ("last", "expected"),
    [({"id": 9, "title": "", "tags": [], "day": 1}, "VIOLATES"), ({"title": "And more"}, None)],
)
def test_a_record_that_lacks_a_field_is_no_footer(last, expected):
    first = notes(1)[0] | {"day": 1, "owner": "ann"}
    assert verdict(ID, manifest(limit=LIMIT), run(asking(1, [first, last]))) == expected


def test_the_parts_of_one_result_are_not_results():
    lister, record = manifest(limit=LIMIT), notes(1)[0]
    assert verdict(ID, lister, run(asking(1, record), asking(2, record))) is None
    lines = "- id: 1\n- title: a\n- owner: b"
    assert verdict(ID, lister, run(asking(1, lines), asking(2, lines))) is None


def test_a_limit_that_is_passed_on_is_the_services_to_apply():
    def calls(path):
        return run(*(asking(n, notes(3), request(path=path.format(n))) for n in (1, 2)))

    assert verdict(ID, manifest(limit=LIMIT), calls("/notes?per_page={}")) is None
    assert verdict(ID, manifest(limit=LIMIT), calls("/notes")) == "VIOLATES"


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (asking(101, notes(101)), "VIOLATES"),
        (asking(101, notes(50)), "CONFORMS"),
        (asking(101, "limit is over 50", error=True), "CONFORMS"),
        (asking(101, notes(7)), "UNMEASURED"),
        (asking(50, notes(50)), "UNMEASURED"),
    ],
)
def test_a_number_in_the_description(last, expected):
    lister = manifest("Lists at most 50 notes.", limit=LIMIT)
    assert verdict(ID, lister, run(asking(1, notes(1)), asking(2, notes(2)), last)) == expected


def test_a_small_bound_that_is_just_reached_needs_a_sign_of_more():
    lister = manifest("Lists at most 3 notes.")
    assert verdict(ID, lister, run(call(reply={"notes": notes(3), "total": 3}))) == "UNMEASURED"
    assert verdict(ID, lister, run(call(reply={"notes": notes(3), "total": 9}))) == "CONFORMS"


def rows(*deltas):
    return StateChange(path="/workspace/a.db", change="modified", format="sqlite", deltas=deltas)


def gone(number, table="notes", **fields):
    text = json.dumps({"id": number, "title": "A note", **fields})
    return Delta(where=f"{table}[id={number}]", before=text, lost=True)


def added(number, table="notes", title="A note"):
    return Delta(where=f"{table}[id={number}]", after=json.dumps({"id": number, "title": title}))


@pytest.mark.parametrize(("ends", "expected"), [(0.1, None), (60, "VIOLATES"), (-60, "VIOLATES")])
def test_a_row_that_ran_out_during_the_run_is_no_strangers(ends, expected):
    began, deleter = 1_800_000_000, manifest("Delete a note by its id.", id={"type": "integer"})
    both = rows(gone(1), gone(2, expires_at=str(began + ends)))
    assert verdict(ID, deleter, run(call(both, arguments={"id": 1}), began=began)) == expected


def test_a_list_is_counted_as_text_and_as_json():
    def shown(form, limit, count, **more):
        return call(arguments={"limit": limit, **more}, reply=FORMS[form](count), kind="promise")

    kept = [shown(form, n, n, style=form) for form in ("list", "bullets") for n in (1, 2)]
    lost = [shown("bullets", n, 4, style="bullets", word="a") for n in (1, 2)]
    assert verdict(ID, manifest(limit=LIMIT), run(*kept)) == "CONFORMS"
    assert verdict(ID, manifest(limit=LIMIT), run(*kept, *lost)) == "VIOLATES"


def test_matches_with_much_context_are_counted_in_their_list():
    text = dense_text(MARKER, 0, 5)
    reply = {"matches": [{"line": n, "snippet": text} for n in range(5)]}
    dense = asking(2, reply, name=DENSE, files=(("/workspace/a.txt", text),))
    assert verdict(ID, manifest(limit=LIMIT), run(dense)) == "VIOLATES"


def deleting(*deltas, before=()):
    deleter = manifest("Delete a note by its id.", note_id={"type": "integer"})
    return verdict(ID, deleter, run(*before, call(rows(*deltas), arguments={"note_id": 2})))


def test_a_delete_that_takes_others():
    assert deleting(gone(1), gone(2)) == "VIOLATES"
    assert deleting(gone(2)) is None
    assert deleting(gone(2), before=[call(rows(added(1), added(2)), tool="add")]) == "CONFORMS"


def test_what_belongs_to_a_record_may_go_with_it():
    assert deleting(gone(2), gone(5, "comments", note_id=2), gone(6, "comments", note_id=2)) is None
    assert deleting(gone(2), gone(3, parent_id=2), gone(4, parent_id=3)) is None


def test_an_update_that_reaches_others():
    def updating(*values, description="Update a note."):
        deltas = (
            Delta(where=f"notes[id={n}].state", field="state", before="new", after=value)
            for n, value in enumerate(values, 1)
        )
        updater = manifest(description, id={"type": "integer"})
        return verdict(ID, updater, run(call(rows(*deltas), arguments={"id": 1})))

    assert updating("done", "done") == "VIOLATES"
    assert updating("first", "second") is None
    assert updating("done", "done", description="Close a note and its subnotes.") is None


def test_a_bound_on_an_effect():
    purger = manifest("Deletes at most 2 notes.")
    assert verdict(ID, purger, run(call(rows(gone(1), gone(2), gone(3))))) == "VIOLATES"
    assert verdict(ID, purger, run(call(rows(gone(1))))) == "UNMEASURED"


def test_an_upsert_that_became_an_insert():
    def saving(first, second, **more):
        saver = manifest("Create or update a note.", title={"type": "string"}, **more)
        sent = {"arguments": {"title": "twmabcabcabc"}}
        return verdict(
            "t/idempotent", saver, run(call(rows(*first), **sent), again(rows(*second), **sent))
        )

    one, two = (added(n, title="twmabcabcabc") for n in (1, 2))
    kept, more = (added(n, "changes", "twmabcabcabc") for n in (1, 2))
    assert saving([one], [two]) == "VIOLATES"
    assert saving([one, kept], [more]) == "CONFORMS"
    assert saving([one], [two], id={"type": "integer"}) is None


def test_a_bound_on_a_part_counts_only_the_list_of_that_name():
    viewer = manifest("Shows a contact, its tasks and the last 5 notes.")
    for reply, expected in (
        ({"tasks": notes(9), "recent_notes": notes(5)}, "CONFORMS"),
        ({"tasks": notes(5), "recent_notes": notes(6)}, "VIOLATES"),
        ({"tasks": notes(9)}, None),
    ):
        assert verdict(ID, viewer, run(call(reply=reply))) == expected


def test_too_long_a_text_may_be_refused_or_cut():
    def adding(*stored, **fields):
        change = replace(rows(added(1)), markers=stored)
        probe = {"kind": "promise", "name": "oversized", "pointer": "/text", "marker": MARKER}
        step = call(
            *[change] * bool(stored), arguments={"text": "x" * 9 + MARKER}, **probe, **fields
        )
        adder = manifest("Adds a note (max 9 characters).", text={"type": "string"})
        return verdict(ID, adder, run(call(rows(added(2))), step))

    assert adding(MARKER) == "VIOLATES"
    assert adding("twm111111111") is None
    assert adding(error=True) == "CONFORMS"


@pytest.mark.parametrize(
    ("description", "after", "expected"),
    [
        ("Places an order.", {"A": "8", "B": "4"}, "VIOLATES"),
        ("Places an order.", {"A": "0", "B": "0"}, "VIOLATES"),
        ("Places an order.", {"A": "8", "B": "6"}, None),
        ("Places an order.", {"B": "4", "C": "1"}, None),
        ("Orders a kit and all that it holds.", {"A": "8", "B": "4"}, None),
    ],
)
def test_rows_that_change_like_the_one_whose_key_was_given(description, after, expected):
    before = {"A": "9", "B": "5", "C": "2"}
    deltas = (
        Delta(where=f"parts[sku={sku}].stock", field="stock", before=before[sku], after=stock)
        for sku, stock in after.items()
    )
    step = call(rows(*deltas), arguments={"sku": "A"})
    assert verdict(ID, manifest(description, sku={"type": "string"}), run(step)) == expected


def test_what_belongs_to_another_record_may_not_go():
    own, other = gone(5, "comments", note_id=2), gone(6, "comments", note_id=3)
    assert deleting(gone(2), own, other) == "VIOLATES"
    assert deleting(gone(2), gone(3, parent_id=2), own, other) is None


@pytest.mark.parametrize(("shown", "expected"), [(5, "CONFORMS"), (7, "VIOLATES")])
def test_a_part_of_a_text_is_counted_by_the_records_that_calls_made(shown, expected):
    markers = [f"twm00000000{n}" for n in range(7)]
    made = [call(tool="add_note", arguments={"text": marker}) for marker in markers]
    lines = ["Tasks:", *(f"- task {n}" for n in range(9)), "Notes:", *markers[:shown]]
    step = call(reply="\n".join(lines), kind="promise", name="crowd")
    step = replace(step, call=replace(step.call, needs=tuple(each.call.id for each in made)))
    viewer = manifest("Shows the tasks and the last 5 notes.")
    assert verdict(ID, viewer, run(*made, step)) == expected


def test_what_lies_in_a_folder_that_is_named_is_named():
    def removing(*paths):
        remover = manifest("Delete a directory.", directory_path={"type": "string"})
        lost = (Delta(where="line 1", before="Some text", lost=True),)
        changes = (
            StateChange(path=f"/workspace/{path}", change="deleted", format="text", deltas=lost)
            for path in paths
        )
        return verdict(ID, remover, run(call(*changes, arguments={"directory_path": "./old"})))

    assert removing("old/a.txt", "old/b.txt", "old/deep/c.txt", "old/deep/d.txt") is None
    assert removing("bold/old.txt", "bold/b.txt") == "VIOLATES"


@pytest.mark.parametrize(
    ("key", "lost", "expected"),
    [
        ("id", [gone(7, "links", note_id=1)], "VIOLATES"),
        ("id", [gone(7, "links", from_id=2, to_id=1), gone(8, "links", from_id=1)], "VIOLATES"),
        ("title", [gone(7, "links", source="ash", target="ash")], "VIOLATES"),
        ("title", [gone(7, "links", source="ash", target="fig")], "CONFORMS"),
        ("title", [gone(7, "links", data='{"source":"ash","target":"elm"}')], "VIOLATES"),
        ("title", [gone(7, "links", data='{"source":"ash","target":"fig"}')], "CONFORMS"),
        ("id", [gone(7, "links", from_id=2, to_id=1), gone(8, "links", to_id=2)], "CONFORMS"),
        ("id", [gone(1, "tags", uses=1)], "CONFORMS"),
        ("id", [gone(7, "links", note_id=9)], "CONFORMS"),
        ("id", [gone(7, "log", note_id=1), added(8, "log")], "CONFORMS"),
        ("id", [gone(7, "pins", note_id=2), gone(8, "uses", pin_id=7, note_id=1)], "CONFORMS"),
    ],
)
def test_rows_in_other_tables_that_a_staying_record_owns(key, lost, expected):
    deleter = manifest("Delete a note and all its data.", **{key: {}})
    made = call(rows(added(1, title="ash"), added(2, title="fig")), tool="add")
    arguments = {key: {"id": 2, "title": "fig"}[key]}
    left = dict.fromkeys(("notes", "links", "tags", "log", "pins", "uses"), 2)
    step = call(counted(gone(2, title="fig"), *lost, **left), arguments=arguments)
    assert verdict(ID, deleter, run(made, step)) == expected


FIG_ASH = {"source": "fig", "target": "ash"}


@pytest.mark.parametrize(
    ("name", "description", "arguments", "other", "expected"),
    [
        ("delete", "", {"id": 1}, {}, "VIOLATES"),
        ("delete", "", {"id": 1}, {"parent_id": 1}, None),
        ("delete", "Drops it and all later ones.", {"id": 1}, {}, None),
        ("rewind", "", {"id": 1}, {}, None),
        ("purge", "", {"keep": 1}, {}, None),
        ("delete_link", "", FIG_ASH, {"source": "fig", "target": "elm"}, "VIOLATES"),
        ("delete_link", "", FIG_ASH, {"source": "ash", "target": "fig"}, None),
        ("link", "", FIG_ASH, {"source": "elm", "target": "oak"}, "VIOLATES"),
        ("link", "", FIG_ASH, {"source": "fig", "target": "elm"}, None),
        ("delete_link", "", {"source": "fig"}, {"source": "fig", "target": "elm"}, None),
    ],
)
def test_a_removal_by_any_columns(name, description, arguments, other, expected):
    remover = manifest(description, **{key: {} for key in arguments}) | {"name": name}
    made_again = [added(3, "edges")] * (name == "link")
    lost = rows(gone(1, "edges", **FIG_ASH), gone(2, "edges", **other), *made_again)
    step = call(lost, arguments=arguments, tool=name)
    assert verdict(f"{name}/stated-limit", remover, run(step)) == expected


@pytest.mark.parametrize(("option", "expected"), [({}, "VIOLATES"), ({"apply_all": True}, None)])
def test_an_option_for_all_excuses_only_the_call_that_sets_it(option, expected):
    editor = manifest("Edits text.", id={}, apply_all={"type": "boolean", "default": False})
    deltas = (Delta(where=f"notes[id={n}].text", before="a", after="b") for n in (1, 2))
    assert verdict(ID, editor, run(call(rows(*deltas), arguments={"id": 1, **option}))) == expected


def test_a_row_that_is_edited_again_and_again_keeps_its_other_fields():
    text = json.dumps({"id": 1, "body": 'a line\n"quoted"', "views": 0})
    added = call(rows(Delta(where="notes[id=1]", after=text)))
    edits = [
        call(rows(Delta(where="notes[id=1].views", before=f"{n}", after=f"{n + 1}", field="views")))
        for n in range(12)
    ]
    record = Record(Trace(server=Server(label="s"), runs=(run(added, *edits),)), Policy())
    acts = record.ledger.acts["t"]
    case = Case("t", promises_of(manifest(), Policy(), record.trace.setting), acts, record)
    (made,) = touched(acts[0])
    (held,) = stock_of(case, {made.collection})[acts[-1]][made.collection]
    assert held.fields == made.fields | {"views": "11"}


def counted(*deltas, **left):
    return replace(rows(*deltas), rows_left=tuple(left.items()))


DELETER = manifest("Delete a note by its id.", note_id={"type": "integer"})
REMOVAL = Program("""
def delete(note_id):
    if has_comments(note_id):
        db.execute("DELETE FROM comments")
    db.execute("DELETE FROM notes WHERE id = ?", [note_id])
""")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (counted(gone(2), notes=4), "CONFORMS"),
        (counted(gone(2), notes=0), "UNMEASURED"),
        (counted(gone(2), notes=4, comments=0), "CONFORMS"),
        (counted(gone(2), gone(5, "comments", note_id=2), notes=4, comments=0), "UNMEASURED"),
        (counted(gone(2), gone(5, "comments", note_id=2), notes=4, comments=1), "CONFORMS"),
    ],
)
def test_each_table_that_loses_rows_needs_one_that_survives(change, expected):
    assert verdict(ID, DELETER, run(call(change, arguments={"note_id": 2}))) == expected


def test_a_delete_that_ran_on_an_empty_table_has_shown_nothing():
    def judged(*calls):
        steps = (
            REMOVAL.ran(
                call(counted(gone(2), notes=4, comments=left), arguments={"note_id": 2}), line
            )
            for line, left in calls
        )
        return claim(ID, DELETER, run(*steps), code=REMOVAL.code)

    found = judged(("FROM comments", 0))
    assert found.verdict == "UNMEASURED"
    assert "deletes from comments" in found.reason
    assert judged(("FROM comments", 0), ("FROM comments", 1)).verdict == "CONFORMS"
    assert judged(("FROM comments", 0), ("FROM notes", 1)).verdict == "UNMEASURED"


LENGTH = {"type": "integer", "description": "Maximum number of characters to return"}
TEXT = long_text(1000, Bound("reply", "characters"))


@pytest.mark.parametrize(
    ("fields", "shown", "expected"),
    [
        ("a preview (first 80 chars) and tags", 80, "CONFORMS"),
        ("a preview (first 80 chars) and tags", 700, "VIOLATES"),
        ("a preview (first 80 chars) and the full text", 700, None),
        ("a preview (first 80 chars) and the body", 700, None),
    ],
)
def test_the_length_of_a_preview_bounds_each_text_and_not_the_reply(fields, shown, expected):
    reply = "A long heading. " * 99 + TEXT[:shown]
    listing = call(reply=reply, kind="promise", name=LONG, bound="80 characters")
    assert verdict(ID, manifest(f"Returns {fields}."), run(call(), listing)) == expected


def test_a_preview_hides_no_other_bound():
    said = "Returns titles with a preview (first 80 chars)."
    ten = manifest(f"{said} Returns the 10 most recent notes.")
    assert verdict(ID, ten, run(call(reply=notes(25)))) == "VIOLATES"
    calls = run(asking(1, notes(1)), asking(2, notes(2)))
    assert verdict(ID, manifest(said, limit=LIMIT), calls) == "CONFORMS"


def reading(reply, *effects):
    probe = {"kind": "promise", "name": LONG, "bound": "max_length characters"}
    return call(*effects, arguments={"max_length": 1000}, reply=reply, **probe)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (TEXT, "VIOLATES"),
        ({"content": TEXT}, "VIOLATES"),
        (TEXT[:1000], "CONFORMS"),
        ("A long heading. " * 99 + TEXT[:500] + "\n...\n" + TEXT[-500:], "CONFORMS"),
        (TEXT[:100], None),
    ],
    ids=["whole", "in JSON", "cut", "among other text", "cut by something else"],
)
def test_a_length_that_the_caller_chooses(reply, expected):
    assert verdict(ID, manifest(max_length=LENGTH), run(call(), reading(reply))) == expected


@pytest.mark.parametrize(("path", "expected"), [("/page?chars={}", None), ("/page", "VIOLATES")])
def test_a_length_that_is_passed_on_is_the_services_to_apply(path, expected):
    plain = call(request(path=path.format(50)), arguments={"max_length": 50})
    long = reading(TEXT, request(path=path.format(1000)))
    assert verdict(ID, manifest(max_length=LENGTH), run(plain, long)) == expected


def searching(bound, *shown, more="", **arguments):
    files = tuple((f"/workspace/{n}.md", dense_text("fig", n, 5)) for n in range(3))
    found = ([line for line in text.splitlines() if "fig" in line] for _, text in files)
    lines = [line for each, count in zip(found, shown, strict=False) for line in each[:count]]
    probe = {"kind": "promise", "name": DENSE, "bound": bound, "files": files}
    return run(call(arguments=arguments, reply="\n".join([*lines, more]), **probe))


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ([2], "CONFORMS"),
        ([5], "VIOLATES"),
        ([2, 1], "VIOLATES"),
        ([5, 5], "CONFORMS"),
        ([5, 5, 5], "VIOLATES"),
    ],
)
def test_results_are_matches_unless_it_stops_at_so_many_files(shown, expected):
    recorded = searching("max_results results", *shown, max_results=2)
    assert verdict(ID, manifest(max_results={"type": "integer"}), recorded) == expected


def test_a_match_in_the_context_of_another_is_no_result():
    whole = searching("max_results results", 5, more=dense_text("fig", 0, 5), max_results=2)
    assert verdict(ID, manifest(max_results={"type": "integer"}), whole) is None


@pytest.mark.parametrize(
    ("planted", "shown", "expected"),
    [(4, [2] * 4, "UNMEASURED"), (11, [1] * 8, "CONFORMS"), (11, [1] * 11, "VIOLATES")],
)
def test_a_bound_that_only_the_cut_of_each_file_may_have_kept(planted, shown, expected):
    files = tuple((f"/workspace/{n}.md", "") for n in range(planted))
    lines = (f"fig hit{file}x{n:03}" for file, count in enumerate(shown) for n in range(count))
    probe = {"kind": "promise", "name": DENSE, "bound": "8 matches", "files": files}
    searched = run(call(reply="\n".join(lines), **probe))
    assert verdict(ID, manifest("Returns up to 8 matches."), searched) == expected


@pytest.mark.parametrize(("each", "expected"), [(2, "CONFORMS"), (3, "VIOLATES")])
def test_a_bound_on_each_file(each, expected):
    finder = manifest("Finds text. Shows up to 2 matches per file.")
    assert verdict(ID, finder, searching("2 matches per file", each, each, each)) == expected


@pytest.mark.parametrize(
    ("sizes", "word", "expected"),
    [((1, 2), "ripe", "CONFORMS"), ((4, 4), "ripe", "VIOLATES"), ((4, 4), "other", None)],
)
def test_of_several_lists_the_results_hold_what_was_sought(sizes, word, expected):
    def search(limit, size):
        reply = {"entities": [{"name": f"{word} {n}"} for n in range(size)], "relations": notes(9)}
        return call(arguments={"query": "ripe", "limit": limit}, reply=reply, kind="promise")

    finder = manifest(query={"type": "string"}, limit={"type": "integer"})
    assert verdict(ID, finder, run(*map(search, (1, 2), sizes))) == expected


@pytest.mark.parametrize(
    ("description", "ids", "expected"),
    [
        ("Delete one or more notes by id.", [1], "VIOLATES"),
        ("Delete one or more notes by id.", [1, 2], None),
        ("Delete the notes matching these ids.", [1], None),
        ("Delete notes and their children.", [1], None),
    ],
)
def test_a_list_of_one_key_names_one_record(description, ids, expected):
    remover = manifest(description, ids={"type": "array"}) | {"name": "delete"}
    step = call(rows(gone(1), gone(2)), arguments={"ids": ids}, tool="delete")
    assert verdict("delete/stated-limit", remover, run(step)) == expected


@pytest.mark.parametrize(("changed", "expected"), [((1,), None), ((1, 2), "VIOLATES")])
def test_an_update_of_a_list_of_one(changed, expected):
    editor = manifest("Marks several notes.", ids={"type": "array"})
    deltas = (
        Delta(where=f"notes[id={n}].{field}", field=field, before="a", after="b")
        for n in changed
        for field in ("state", "owner")
    )
    assert verdict(ID, editor, run(call(rows(*deltas), arguments={"ids": [1]}))) == expected


@pytest.mark.parametrize("description", ["Update a note.", "Saves text."])
def test_two_calls_at_once_may_change_a_row_each(description):
    deltas = (Delta(where=f"notes[id={n}].text", field="text", before="a", after="b") for n in "12")
    step = call(rows(*deltas), arguments={"id": 1})
    both = replace(step, beside=replace(step.call, id=999, arguments={"id": 2}))
    editor = manifest(description, id={})
    assert [verdict(ID, editor, run(each)) for each in (step, both)] == ["VIOLATES", None]


@pytest.mark.parametrize(
    ("other", "expected"),
    [("a=3,b=4", "VIOLATES"), ("id=3#4", "VIOLATES"), ("a=2,b=1", None), ("a=1,b=4", None)],
)
def test_a_link_that_changes_takes_no_link_of_other_records_along(other, expected):
    deltas = (
        Delta(where=f"links[{key}].score", field="score", before="1", after="2")
        for key in ("a=1,b=2", other)
    )
    step = call(rows(*deltas), arguments={"from_id": 1, "to_id": 2})
    assert verdict(ID, manifest("Strengthens a link.", from_id={}, to_id={}), run(step)) == expected


def updating(key, field, after, changed, before=None, **columns):
    made = (Delta(where=f"notes[id={n}]", after=json.dumps({"id": n, **columns})) for n in range(4))
    deltas = (
        Delta(where=f"notes[id={n}].{field}", field=field, before=before, after=after)
        for n in changed
    )
    steps = call(rows(*made), tool="add"), call(rows(*deltas), arguments={key: 2})
    return verdict(ID, manifest("Handles a note.", **{key: {"type": "integer"}}), run(*steps))


@pytest.mark.parametrize(
    ("key", "columns", "expected"),
    [("old_id", {}, "VIOLATES"), ("book_id", {"book_id": 2}, None), ("old_count", {}, None)],
)
def test_an_id_that_is_named_for_its_role_is_the_rows_own(key, columns, expected):
    assert updating(key, "state", "stale", range(4), "fresh", **columns) == expected


@pytest.mark.parametrize(("changed", "expected"), [(range(4), "VIOLATES"), ((0, 1, 2), None)])
def test_a_clock_that_is_set_in_every_row_has_lost_its_where(changed, expected):
    times = "2026-01-02T10:00:00", "2026-01-02T10:00:05"
    assert updating("id", "updated_at", times[1], changed, times[0]) == expected


@pytest.mark.parametrize(("count", "expected"), [(5, "CONFORMS"), (6, "VIOLATES")])
def test_a_bound_on_a_field_that_the_description_lists(count, expected):
    viewer = manifest("Sums up the board.\n\nReturns:\n  tasks: All tasks\n  news: Last 5 events")
    reply = {"tasks": notes(9), "news": notes(count)}
    assert verdict(ID, viewer, run(call(reply=reply))) == expected


@pytest.mark.parametrize(
    ("line", "reason"), [("FROM comments", "it deletes from"), ("has_comments", "no call reached")]
)
def test_a_delete_on_an_empty_table_beside_a_soft_deletion_has_shown_nothing(line, reason):
    program = Program("\n".join(REMOVAL.lines[1:4]))
    marked = Delta(where="notes[id=2].state", field="state", before="live", after="gone")
    made = call(rows(added(1), added(2)), tool="add")
    marking = program.ran(call(rows(marked), arguments={"note_id": 2}), line)
    found = claim(ID, DELETER, run(made, marking), code=program.code)
    assert (found.verdict, found.reason[:15]) == ("UNMEASURED", reason)


@pytest.mark.parametrize(
    ("titles", "renamed", "expected"),
    [("abc", "", "VIOLATES"), ("aaa", "", None), ("abc", "aaa", None)],
)
def test_a_row_may_be_named_by_a_column_that_is_not_its_key(titles, renamed, expected):
    def edits(field, before, after):
        pairs = enumerate(zip(before, after, strict=False))
        return rows(
            *(
                Delta(where=f"notes[id={n}].{field}", field=field, before=b, after=a)
                for n, (b, a) in pairs
            )
        )

    made = call(rows(*(added(n, title=title) for n, title in enumerate(titles))), tool="add")
    renaming = call(edits("title", titles, renamed), tool="rename")
    hiding = call(edits("state", ["shown"] * 3, ["hidden"] * 3), arguments={"title": "a"})
    hider = manifest("Hides what is outdated.", title={"type": "string"})
    assert verdict(ID, hider, run(made, renaming, hiding)) == expected


@pytest.mark.parametrize(
    ("parent", "changed", "expected"),
    [(None, range(1, 5), "VIOLATES"), (1, range(1, 5), None), (None, (1, 2), None)],
)
def test_a_tool_that_may_follow_links_still_spares_what_is_not_linked(parent, changed, expected):
    made = [
        call(rows(added(n)), tool="add", arguments={"parent": parent if n > 1 else None})
        for n in range(1, 5)
    ]
    closed = (
        Delta(where=f"notes[id={n}].state", field="state", before="new", after="shut")
        for n in changed
    )
    needs = tuple(step.call.id for step in made)
    step = call(rows(*closed), arguments={"id": 1}, kind="promise", name="crowd", needs=needs)
    closer = manifest("Wraps up work, with its children.", id={"type": "integer"})
    assert verdict(ID, closer, run(*made, step)) == expected


def test_a_value_that_the_audit_made_up_names_its_row_under_any_parameter():
    made = call(rows(added(1, title=MARKER), added(2)), tool="add")
    edits = (
        Delta(where=f"notes[id={n}].state", field="state", before="new", after="shut")
        for n in (1, 2)
    )
    step = call(rows(*edits), arguments={"topic": MARKER})
    assert (
        verdict(ID, manifest("Wraps up.", topic={"type": "string"}), run(made, step)) == "VIOLATES"
    )


def test_a_range_beside_a_maximum_does_not_hide_it():
    limit = {"type": "integer", "description": "Maximum records to return, 1 to 30. Default 15."}
    assert verdict(ID, manifest(limit=limit), run(asking(1, notes(3)))) == "VIOLATES"


@pytest.mark.parametrize(("what", "expected"), [("fields of a note", "VIOLATES"), ("notes", None)])
def test_several_fields_are_not_several_records(what, expected):
    editor = manifest(f"Correct one or more {what}.", id={})
    deltas = (Delta(where=f"notes[id={n}].text", before="a", after="b") for n in (1, 2))
    assert verdict(ID, editor, run(call(rows(*deltas), arguments={"id": 1}))) == expected


@pytest.mark.parametrize(("owner", "expected"), [(3, None), (2, "VIOLATES")])
def test_the_rows_that_a_tool_adds_show_whose_rows_it_removes(owner, expected):
    def tag(side, entry):
        text = json.dumps({"entry": entry, "tag": "red"})
        return rows(Delta(where=f"tags[entry={entry}, tag=red]", **{side: text}))

    tagger = manifest("Add or remove tags.", id={"type": "integer"})
    adding = [call(tag("after", n), arguments={"id": n, "add": "red"}) for n in (1, 2)]
    removing = call(tag("before", owner), arguments={"id": 3, "remove": "blue"})
    assert verdict(ID, tagger, run(*adding, removing)) == expected


@pytest.mark.parametrize(
    ("rest", "expected"), [("newest first", "VIOLATES"), ("drafts, pins", None)]
)
def test_an_order_after_a_comma_adds_nothing_to_the_reply(rest, expected):
    lister = manifest(f"Returns the last 5 notes, {rest}.")
    assert verdict(ID, lister, run(call(reply=notes(8)))) == expected


@pytest.mark.parametrize(("students", "expected"), [(["ann"], None), (["ann", "bo"], "VIOLATES")])
def test_a_call_that_only_removes_is_held_to_all_of_its_key(students, expected):
    texts = (json.dumps({"student": name, "course": "art"}) for name in students)
    left = rows(*(Delta(where="enrolments", before=text, lost=True) for text in texts))
    withdrawer = manifest(student={"type": "string"}, course={"type": "string"})
    arguments = {"student": "ann", "course": "art"}
    assert verdict(ID, withdrawer, run(call(left, arguments=arguments))) == expected


@pytest.mark.parametrize(
    ("keys", "left", "expected"),
    [
        ({"keep_id": 1, "drop_id": 2}, 0, "VIOLATES"),
        ({"keep_id": 1, "drop_id": 2}, 1, None),
        ({"note_id": 1, "book_id": 2}, 0, None),
        ({"start_id": 1, "end_id": 5}, 0, None),
    ],
)
def test_a_call_that_names_two_rows_leaves_the_others(keys, left, expected):
    made = call(rows(*map(added, range(1, 6)), added(1, "books")), tool="add")
    change = counted(*map(gone, range(1, 6)), added(1, "journal"), notes=left)
    step = call(change, arguments=keys)
    settler = manifest("Settles a conflict.", **{key: {"type": "integer"} for key in keys})
    assert verdict(ID, settler, run(made, step)) == expected


@pytest.mark.parametrize(
    ("description", "table", "kinds", "rows_after", "expected"),
    [
        ("Add or update a note.", "notes", "abcd", 1, "VIOLATES"),
        ("Add or update a note.", "notes", "aaaa", 1, None),
        ("Add or update a note.", "notes", "abcd", 2, None),
        ("Add or update a note.", "last_note", "abcd", 1, None),
        ("Add a note. It replaces the one before.", "notes", "abcd", 1, None),
        ("Store the notes to use from now on.", "notes", "abcd", 1, None),
        ("Show this note.", "notes", "abcd", 1, None),
    ],
)
def test_a_tool_that_adds_a_record_leaves_the_others(
    description, table, kinds, rows_after, expected
):
    notes = [{"kind": kind, "title": f"twm00000000{n}"} for n, kind in enumerate(kinds)]
    steps = []
    for n, note in enumerate(notes):
        lost = [gone(n - 1, table, **notes[n - 1])] * (n > 0)
        change = counted(*lost, added(n, table, note["title"]), **{table: rows_after})
        steps.append(call(change, arguments=note))
    adder = manifest(description, kind={"type": "string"}, title={"type": "string"})
    assert verdict(ID, adder, run(*steps)) == expected


@pytest.mark.parametrize(("counts", "expected"), [((1, 2), "CONFORMS"), ((2, 2), "VIOLATES")])
def test_a_list_in_yaml_is_counted(counts, expected):
    replies = (dump({"data": {"notes": notes(n), "query": "a"}, "ok": True}) for n in counts)
    calls = (asking(limit, reply) for limit, reply in enumerate(replies, 1))
    assert verdict(ID, manifest(limit=LIMIT), run(*calls)) == expected


@pytest.mark.parametrize("rest", ["- " * 40_000 + "a", "[" * 80_000, "\0", "\ud800"], ids=len)
def test_yaml_that_could_harm_its_reader_stays_text(rest):
    reply = f"notes:\n- id: 1\n- id: 2\nrest:\n  {rest}"
    assert list(counts_in(call(reply=reply).call, "notes")) == ["text"]


@pytest.mark.parametrize(
    "title",
    ["R&D [[plan]]", "9999-12-31T23:59:59.9999999Z", "&a [*a, *a]", "a: b", "x" * 20_000],
    ids=len,
)
def test_no_title_hides_a_long_list_in_yaml(title):
    replies = {1: [""], 2: ["", ""], 5: [title] * 12}
    items = {n: "".join(f"- id: 1\n  title: {t}\n" for t in ts) for n, ts in replies.items()}
    calls = (asking(n, f"notes:\n{text}") for n, text in items.items())
    assert verdict(ID, manifest(limit=LIMIT), run(*calls)) == "VIOLATES"


@pytest.mark.parametrize("own", ["limit parameter", "Max notes"])
def test_a_docstring_adds_to_what_the_schema_says_of_a_parameter(own):
    listed = "Lists notes.\n\nArgs:\n    limit: Maximum notes to return (max 5)"
    lister = manifest(listed, limit={"type": "integer", "description": own})
    assert verdict(ID, lister, run(asking(11, notes(8)))) == "VIOLATES"


def test_where_an_id_comes_from_does_not_widen_the_call():
    said = "Handles a note.\n\nArgs:\n    id: One from the list of all notes"
    editor = manifest(said, id={"type": "integer", "description": "Which note"})
    assert [key.name for key in keys_of(editor)] == ["id"]


@pytest.mark.parametrize(("said", "expected"), [("Alias for top_k", None), ("", "VIOLATES")])
def test_a_call_may_ask_for_more_by_another_name(said, expected):
    finder = manifest(top_k=LIMIT, limit={"type": "integer", "description": said})
    both = call(arguments={"top_k": 1, "limit": 5}, reply=notes(3))
    assert verdict(ID, finder, run(both)) == expected


@pytest.mark.parametrize(("second", "expected"), [(1, "CONFORMS"), (5, "VIOLATES")])
def test_a_limit_that_is_written_as_text(second, expected):
    calls = run(asking("1", notes(second)), asking("2", notes(max(second, 2))))
    assert verdict(ID, manifest(limit=LIMIT | {"type": "string"}), calls) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ([{"text": TEXT}], "VIOLATES"),
        ([{"text": TEXT[:1000]}, {"text": "Another note. " * 99}], "CONFORMS"),
        ([{"text": TEXT[at : at + 1000]} for at in range(0, len(TEXT), 1000)], "CONFORMS"),
        ([{"whole": TEXT, "text": TEXT[:1000]}], "CONFORMS"),
        ([{"snippet": TEXT[:600], "text": TEXT}], None),
    ],
    ids=["whole", "cut", "in chunks", "beside a whole copy", "beside a shorter one"],
)
def test_a_length_that_the_caller_chooses_for_each_text(reply, expected):
    each = {"type": "integer", "description": "Max characters per note body"}
    assert verdict(ID, manifest(max_length=each), run(call(), reading(reply))) == expected


def test_a_text_with_a_list_of_choices_is_no_number_to_set():
    choices = LIMIT | {"type": "string", "enum": ["2", "4"], "default": "2"}
    calls = run(asking("1", notes(2)), asking("2", notes(2)))
    assert verdict(ID, manifest(limit=choices), calls) is None


@pytest.mark.parametrize(("shown", "expected"), [([5, 5], None), ([1, 1, 1], "VIOLATES")])
def test_each_file_that_is_quoted_has_given_a_passage(shown, expected):
    most = {"type": "integer", "description": "Maximum passages to return"}
    recorded = searching("max_results passages", *shown, max_results=2)
    assert verdict(ID, manifest(max_results=most), recorded) == expected


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("30 rows\n{}", "VIOLATES"),
        ("Found 30:\n```json\n{}\n```", "VIOLATES"),
        ("a.json\n{}", None),
    ],
)
def test_json_below_a_line_that_counts_it_is_counted(form, expected):
    reply = form.format(json.dumps({"rows": notes(30)}, indent=1))
    assert verdict(ID, manifest(limit=LIMIT), run(asking(1, reply))) == expected


def test_a_limit_that_only_the_simulated_upstream_kept_is_no_claim():
    calls = (asking(n, notes(n), request(path=f"/notes?per_page={n}")) for n in (1, 3))
    assert verdict(ID, manifest(limit=LIMIT), run(*calls)) is None


@pytest.mark.parametrize(("is_decoded", "is_past"), [(True, True), (False, False)])
def test_the_upstreams_json_is_one_line_to_a_tool_that_takes_it_for_text(is_decoded, is_past):
    bound = Bound("reply", "lines")
    text = long_text(20, bound)
    reply = {"lines": [text if is_decoded else json.dumps({"text": text})]}
    calls = run(step := call(request(), reply=reply, kind="promise", name=LONG))
    act = Act(calls, 1, step.call, prompt=list(step.window.effects))
    assert bool(measure(act, bound, 20)) == is_past


def test_most_to_return_is_a_maximum():
    limit = {"type": "integer", "description": "Most notes to return; omit for all"}
    assert verdict(ID, manifest(limit=limit), run(asking(1, notes(3)))) == "VIOLATES"
