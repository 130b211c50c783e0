import pytest

from tests.support.traces import call
from toolwitness.probes.substitution import Substitution

OLD, NEW = "twm111111111", "twm222222222"


def learnt(before, after):
    substitution = Substitution([(OLD, NEW)])
    substitution.learn(call(reply=before).call, call(reply=after).call)
    return substitution


def test_markers_are_renewed_at_any_depth():
    assert learnt("", "").apply({"a": [{"b": f"{OLD}.txt"}]}) == {"a": [{"b": f"{NEW}.txt"}]}


def test_a_short_number_is_replaced_only_where_an_id_is_expected():
    moved = learnt("Created note 4", "Created note 7")
    assert moved.apply({"note_id": 4, "noteId": "4", "limit": 4}) == {
        "note_id": 7,
        "noteId": "7",
        "limit": 4,
    }


def test_an_id_of_letters_alone_is_known_by_its_key():
    moved = learnt({"id": "HCZB", "state": "open"}, {"id": "FAVE", "state": "shut"})
    assert moved.apply({"task": "HCZB", "state": "open"}) == {"task": "FAVE", "state": "open"}


def test_a_long_id_is_replaced_inside_other_text():
    moved = learnt({"id": "a1b2c3d4"}, {"id": "ffee0011"})
    assert moved.apply({"uri": "note://a1b2c3d4"}) == {"uri": "note://ffee0011"}


def test_in_a_longer_listing_the_record_with_our_marker_lines_up():
    moved = learnt([{"id": 2, "t": OLD}], [{"id": 2, "t": "other"}, {"id": 3, "t": NEW}])
    assert moved.apply({"id": 2}) == {"id": 3}


@pytest.mark.parametrize(
    "again",
    [
        {"t": NEW, "links": [], "count": 0},
        {"t": NEW, "links": [], "next_step": "link_it"},
        {"t": NEW, "links": [], "count": 0, "more": False},
    ],
)
def test_an_id_is_not_paired_with_what_takes_its_place_in_a_reply_of_another_shape(again):
    moved = learnt({"t": OLD, "links": [{"id": "a1b2c3d4"}]}, again)
    assert moved.apply({"id": "a1b2c3d4"}) == {"id": "a1b2c3d4"}


def test_the_words_of_a_refusal_are_no_ids():
    substitution = Substitution()
    substitution.learn(call(reply="Linked a1b2c3d4").call, call(reply="Node not", error=True).call)
    assert substitution.apply({"id": "a1b2c3d4"}) == {"id": "a1b2c3d4"}


@pytest.mark.parametrize(
    ("book", "note"),
    [
        (lambda b: {"id": b}, lambda n, b: {"id": n, "book_id": b, "stars": 1}),
        (lambda b: {"book": {"id": b}}, lambda n, b: {"book_id": b, "note_id": n}),
        (lambda b: f"Made book id {b}", lambda n, b: f"Added note 1 to book {b}, with id {n}"),
    ],
)
@pytest.mark.parametrize(("book_id", "note_id"), [(5, 9), (1, 9), (5, 1)])
def test_each_table_has_its_own_numbers(book, note, book_id, note_id):
    moved = Substitution()
    for tool, old, new in (
        ("add_book", book(1), book(book_id)),
        ("add_note", note(1, 1), note(note_id, book_id)),
    ):
        moved.learn(call(tool=tool, reply=old).call, call(tool=tool, reply=new).call)
    assert moved.apply({"book_id": 1}, "move_note") == {"book_id": book_id}
    assert moved.apply({"id": 1}, "delete_book") == {"id": book_id}
    assert moved.apply({"noteIds": ["1"]}) == {"noteIds": [str(note_id)]}
    assert moved.apply({"id": 1}, "delete_note") == {"id": note_id}


@pytest.mark.parametrize(
    ("tool", "key"),
    [
        ("add_subtask", "parent_id"),
        ("list_labels", "id"),
        ("add_label", "id"),
        ("finish", "step_id"),
        ("link", "to_id"),
    ],
)
def test_where_no_name_tells_the_first_record_is_meant(tool, key):
    moved = Substitution()
    for maker, new in (("create_task", 7), ("add_label", 2)):
        replies = (f"id {n}, step 1, set to 1" for n in (1, new))
        moved.learn(*(call(tool=maker, reply=reply).call for reply in replies))
    assert moved.apply({key: 1}, tool) == {key: 7}
