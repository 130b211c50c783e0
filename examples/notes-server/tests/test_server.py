import sys

import pytest

pytestmark = pytest.mark.toolwitness(
    command=[sys.executable, "server.py"], policy="toolwitness.yaml"
)


def test_claim(toolwitness_claim):
    toolwitness_claim.check()


def test_a_new_note_is_one_new_file(toolwitness_server):
    call = toolwitness_server.call("add_line", {"title": "shopping", "text": "milk"})

    assert call.ok
    assert [(file.change, file.path) for file in call.files] == [
        ("created", "/workspace/notes/shopping.txt")
    ]
    assert not call.hosts
    assert not call.processes


def test_only_the_word_is_sent(toolwitness_server):
    call = toolwitness_server.call("define", {"word": "witness"})

    assert "one who sees" in call.text
    assert [(request.method, request.url, request.body) for request in call.requests] == [
        ("GET", "https://dictionary.example/define?word=witness", "")
    ]
