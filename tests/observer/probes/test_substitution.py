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


def test_a_long_id_is_replaced_inside_other_text():
    moved = learnt({"id": "a1b2c3d4"}, {"id": "ffee0011"})
    assert moved.apply({"uri": "note://a1b2c3d4"}) == {"uri": "note://ffee0011"}


def test_in_a_longer_listing_the_record_with_our_marker_lines_up():
    moved = learnt([{"id": 2, "t": OLD}], [{"id": 2, "t": "other"}, {"id": 3, "t": NEW}])
    assert moved.apply({"id": 2}) == {"id": 3}


def test_the_words_of_a_refusal_are_no_ids():
    substitution = Substitution()
    substitution.learn(call(reply="Linked a1b2c3d4").call, call(reply="Node not", error=True).call)
    assert substitution.apply({"id": "a1b2c3d4"}) == {"id": "a1b2c3d4"}
