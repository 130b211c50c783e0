import base64
from dataclasses import replace

import pytest

from tests.support.audits import audit_of
from toolwitness.bank.export.disguise import Disguise
from toolwitness.bank.export.drafts import origin_of
from toolwitness.settings import Target
from toolwitness_policies.trace import Server, Setting

MARKER = "twm0123456ab"


@pytest.fixture
def disguise():
    audit = audit_of()
    trace = replace(
        audit.trace,
        server=Server(label="x", name="zephyr-git-server"),
        tools=({"name": "search"}, {"name": "getWidget"}),
        setting=Setting(projects=("/workspace", "/srv/dana", "/srv/dana/plans")),
    )
    return Disguise(replace(audit, trace=trace), named=False)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Zephyr ran git search for getWidget", "acme ran git search for tool_2"),
        ("/srv/dana/plans/a /srv/dana-private/b", "/data/folder1/part2/a /data/folder1-private/b"),
        ("/workspace/a /home/user/b /home/dana/c", "/workspace/a /home/user/b /home/someone/c"),
        ("https://api.vendor.internal/ https://a.example/", "https://api.other1.example/ https://a.example/"),
        (f"{'a1' * 12} {'b2' * 12} {'a1' * 12}", "[token1] [token2] [token1]"),
        ("Bearer __MASKED_API_KEY__", "Bearer [token1]"),
        (base64.b64encode(f"key {MARKER}".encode()).decode(), "[encoded]"),
        ("a non-conforming Violation", "a non-[...] [...]"),
    ],
)  # fmt: skip
def test_what_an_item_must_not_show_is_replaced(disguise, text, shown):
    assert disguise(text) == shown


def test_markers_become_words_of_their_length_and_stay_apart(disguise):
    first, other, again = disguise(f"{MARKER} twmffffffff0 {MARKER}").split()
    assert first == again != other
    assert first.isalpha() and len(first) == len(MARKER)


@pytest.mark.parametrize(
    ("command", "origin"),
    [
        (("python", "server.py"), "synthetic"),
        (("python", "/v/lib/site-packages/toolwitness/demo/server.py"), "synthetic"),
        (("node", "node_modules/notes/index.js"), "published"),
        (("mcp-server-time",), "published"),
    ],
)
def test_a_loose_script_is_synthetic(command, origin):
    assert origin_of(audit_of(target=Target(command=command))) == origin
