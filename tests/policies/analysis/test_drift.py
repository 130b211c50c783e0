import pytest

from tests.support.traces import again, call, run, tool, verdict

READER = tool(readOnlyHint=True)
CODES = [17, 42, 93, 108, 111, 250, 251, 300, 377, 401, 480, 555, 610, 777]


def series(replies):
    return run(call(reply=replies[0]), *(again(reply=reply) for reply in replies[1:]))


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["Ada", "Ben", "Cy", *["empty"] * 11], "UNMEASURED"),
        (["one unread", *["none"] * 13], "UNMEASURED"),
        (["Ada", "Ben", "Ada", *["empty"] * 11], "UNMEASURED"),
        (list("abcdefghijklmn"), "UNMEASURED"),
        (list("abcabcabcabcab"), "UNMEASURED"),
        (list("abbacbcaabcbba"), "CONFORMS"),
        ([f"took {n} ms" for n in (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7)], "CONFORMS"),
        ([f"it is 12:00:{n:02}" for n in range(14)], "CONFORMS"),
    ],
)
def test_equal_calls_with_different_replies(replies, expected):
    assert verdict("t/read-only", READER, series(replies)) == expected


@pytest.mark.parametrize(("elsewhere", "expected"), [(17, "UNMEASURED"), (18, "CONFORMS")])
def test_ever_new_numbers_are_chance_only_if_they_start_differently(elsewhere, expected):
    runs = series([f"ticket {elsewhere}"]), series([f"ticket {code}" for code in CODES])
    assert verdict("t/read-only", READER, *runs) == expected


@pytest.mark.parametrize(
    ("replies", "expected"),
    [(["made", "exists", "exists"], "CONFORMS"), (["Ada", "Ben", "Cy"], "UNMEASURED")],
)
def test_an_idempotent_tool_may_differ_in_its_first_reply_alone(replies, expected):
    assert verdict("t/idempotent", tool(idempotentHint=True), series(replies)) == expected
