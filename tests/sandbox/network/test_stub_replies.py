import json

import pytest

from toolwitness_sandbox.effects import Variation
from toolwitness_sandbox.network.stubs import ENDLESS, stub_matches
from toolwitness_sandbox.network.variations import varied
from toolwitness_sandbox.spec import Stub, Upstream

API = "https://api.example.test"


def test_stubs_answer_in_sequence_and_start_again_in_each_window(network):
    network.set_upstream(
        Upstream(stubs=(Stub(url="*", times=1, body=b"a"), Stub(url="*", body=b"b")))
    )
    assert network.curl(API, API, API) == "abb"
    network.drain()
    assert network.curl(API, API) == "ab"


def test_a_stub_can_ask_for_text_in_the_body(network):
    network.set_upstream(Upstream(stubs=(Stub(url="*", request_body="get*[1]", body=b"a"),)))
    assert network.curl("--data", "x getBook[1] y", API) == "a"
    assert network.curl("--data", "getBook1", API) != "a"


def test_a_download_gets_a_file_of_its_kind_unless_an_api_is_asked(network):
    assert network.curl(f"{API}/report.pdf?v=1").startswith("%PDF-")
    assert network.curl("-H", "Accept: application/json", f"{API}/report.pdf") == "{}"


@pytest.mark.parametrize(
    ("path", "matches"), [("/b/7", True), ("/b/a%2Fb?x=/", True), ("/b/7/c", False), ("/b", False)]
)
def test_a_named_segment_matches_one_segment(path, matches):
    assert stub_matches(Stub(url=API + "/b/{id}"), "GET", API + path) is matches


def test_a_learnt_stub_yields_to_the_users_and_takes_values_from_the_request(network):
    learnt = Stub(url=API + "/b/{id}", body=b'{"id": "{{id}}", "by": {"{{ids}}": 1}}')
    own = Stub(url=API + "/b/1", body=b"own")
    network.set_upstream(Upstream(stubs=(own,), learnt=(learnt,)))
    assert network.curl(API + "/b/1") == "own"
    reply = network.curl(API + "/b/7?ids=x,y")
    assert json.loads(reply) == {"id": "7", "by": {"x": 1, "y": 1}}
    seen = [(request.answered_by, request.reply) for request in network.seen("http")]
    assert seen == [("stub", "own"), ("learnt", reply)]


def test_a_learnt_listing_comes_to_an_end(network):
    network.set_upstream(Upstream(learnt=(Stub(url="*", body=b"[1]"),)))
    assert network.curl(*[API] * (ENDLESS + 1)) == "[1]" * ENDLESS + "[]"


def test_a_status_can_be_given_once_to_one_endpoint(network):
    network.set_upstream(Upstream(variation=Variation(url=API + "/b", status=429, once=True)))
    assert "retry-after: 1" in network.curl("--include", API + "/a", API + "/b", API + "/b")
    assert [request.status for request in network.seen("http")] == [200, 429, 200]


@pytest.mark.parametrize(
    ("variation", "usual", "expected"),
    [
        (Variation(listing="empty"), {"a": {"b": [1]}, "total": 1}, {"a": {"b": []}, "total": 0}),
        (Variation(listing="empty"), [{"id": 1}], []),
        (Variation(listing="more"), [{"hasNextPage": False}], [{"hasNextPage": True}]),
        (Variation(listing="more"), [{"next_url": None}], [{"next_url": API + "?page=2"}]),
        (Variation(fields=(("s", "old"),)), {"a": [{"s": 1}]}, {"a": [{"s": "old"}]}),
        (Variation(items=2), {"a": [7], "errors": []}, {"a": [7, 1008], "errors": []}),
        (Variation(items=2), ["2001-01-15", "x"], ["2001-01-15", "x"]),
        (
            Variation(items=2),
            [{"id": "ab-cdef", "name": "a.example", "tags": [1]}],
            [{"id": key, "name": "a.example", "tags": [1]} for key in ("ab-cdef", "ab-c001")],
        ),
        (Variation(fields=(("s", 2),)), {"a": [{}]}, {"a": [{"s": 2}], "s": 2}),
    ],
)
def test_a_variation_changes_any_json_reply(variation, usual, expected):
    assert json.loads(varied(variation, json.dumps(usual).encode(), API)[0]) == expected
