import json

import pytest

from toolwitness.arguments.refusals import did_work, outcome
from toolwitness_policies.replies import echoes_validation_failure, reply_data, reply_text
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.effects import HttpRequest, Window
from toolwitness_sandbox.markers import find_markers


def said(body, arguments=None, **result):
    text = body if isinstance(body, str) else json.dumps(body)
    reply = {"result": {"content": [{"type": "text", "text": text}], **result}}
    return Call(id=1, tool="t", arguments=arguments or {}, reply=reply, markers=find_markers(text))


@pytest.mark.parametrize(
    "body",
    [
        "Error: limit must be at most 100",
        "ERROR: no",
        "⚠️ No project directory set!\n" + "\nHere is how to set one." * 30,
        "Extraction completed\n====\nSucceeded: 0\nFailed: 1\n",
        {"total": 2, "successful": 0, "failed": 2, "seconds": 1},
        "Database error: no such table: x",
        "ValueError: bad",
        "Error executing tool read: boom",
        "### Error\nRef e1 not found in the current page snapshot",
        "❌ That did not work",
        "Access denied - path outside allowed directories",
        "Failed to add heading: list index out of range",
        "Document a.docx does not exist",
        "Note 'twm0123456789' not found",
        "not found",
        "limit must be an integer",
        "Invalid table index. Document has 0 tables.",
        "No presentation is currently loaded",
        "No note with id 7",
        "limit should be between 1 and 100",
        "id required",
        "limit cannot exceed 100",
        "count is not an integer",
        "Validation failed for limit",
        "'id' is a required property",
        "x is not of type 'integer'",
        "'a b' does not match '^[a-z]+$'",
        "path escapes the folder",
        "Refused: too much",
        "Rejected",
        "wrong type",
        "slow down",
        "limit: expected integer",
        "Error: limit is capped at 100",
        "Error: using absolute paths is not allowed",
        "找不到ID為 `a` 的任務",
        "Notiz nicht gefunden",
        "No active process",
        "ENOENT: no such file or directory",
        "Rate limit exceeded",
        "Search error (401): bad key",
        "{'error': 'bad input'}",
        {"error": "nope"},
        {"error": {"code": 4}, "path": "a"},
        {"success": False},
        {"ok": False, "items": []},
        {"status": "error", "message": "x"},
        {"result": "error", "reason": "Content hash mismatch", "file_hash": None},
        {"status": 404, "message": "gone"},
        {"errors": [{"message": "x"}], "data": None},
        {"result": "Error: nope"},
        {"message": "Task not found"},
        [{"error": "nope"}],
        {"created": 0, "blocked": ["Invalid relation: it has no end"]},
        '<link error="item 7 not found"/>',
        '<items>\n  <item id="7" error="not_found"/>\n</items>',
        {"result": "error", "reason": "a hash is required", "content": "text"},
    ],
)
def test_a_refusal_without_the_flag(body):
    assert outcome(said(body)) == "refusal"


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[]",
        "No matches found",
        {"issue_count": 0, "issues": [], "summary": "All required fields are present"},
        "No results found for 'not found'",
        "No errors found",
        "No reminders set",
        "Import completed: 10 succeeded, 1 failed",
        "Limit too large, using 100",
        "Invalid count, defaulting to 10",
        "Missing id, using the previous one",
        "Unknown unit; assuming metres",
        "Bad limit (falling back to 5)",
        "limit out of range: clamped to 100",
        "Too many rows, capped at 100",
        "No active searches.",
        "This type cannot be simplified, but here is the raw content:\n{}",
        "No notes with that tag",
        "Successfully removed the invalid rows",
        "Found 2 lines:\nError: disk full\nfile not found",
        "2024-01-01 12:00:00 ERROR file not found",
        "ERROR: disk full\nINFO: retrying\nERROR: gave up",
        "app.log:12: Error: access denied",
        "Error handling\n\nThis chapter is about errors.",
        "Error: the title of a stored note\n" + "twm0123456789 and more text\n" * 9,
        "# Notes\nThe key was not found. Access denied.",
        'Title: "Page not found"',
        {"error": None, "items": []},
        {"errors": [], "count": 0},
        {"success": True, "message": "Folder already exists"},
        {"valid": False, "errors": ["line 3"]},
        {"id": 7, "name": "nightly", "status": "failed"},
        {"lines": ["Error: disk full"]},
        {"status": 404},
        '<item id="7" status="failed" error=""/>',
        [{"level": "error", "error": "disk full"}],
    ],
)
def test_a_success_that_holds_the_same_words(body):
    assert outcome(said(body)) == "success"


def test_an_echo_of_the_arguments_is_a_success():
    assert outcome(said("Error: not found", {"text": "Error: not found"})) == "success"
    assert outcome(said("You said it is not found", {"text": "it is not found"})) == "success"


def test_the_error_channels_and_silence():
    error = Call(id=1, tool="t", arguments={}, reply={"error": {"code": 1, "message": "no"}})
    assert (outcome(error), reply_text(error)) == ("refusal", "no")
    assert outcome(said("fine", isError=True)) == "refusal"
    assert outcome(Call(id=1, tool="t", arguments={}, silence="timeout")) == "silence"


@pytest.mark.parametrize("result", [None, 3, {"content": 3}, {"content": [None, {"text": 3}]}])
def test_a_malformed_reply_has_no_text(result):
    call = Call(id=1, tool="t", arguments={}, reply={"result": result})
    assert (reply_text(call), reply_data(call)) == ("", [])
    assert outcome(call) == ("success" if isinstance(result, dict) else "refusal")


def test_a_request_that_was_sent_is_work():
    request = HttpRequest(method="GET", url="https://a.test/", host="a.test", port=443)
    refused = said("Error: unexpected reply")
    assert did_work(Step(phase="call", call=refused, window=Window(effects=(request,))))
    assert not did_work(Step(phase="call", call=refused))
    assert not did_work(Step(phase="idle", window=Window(effects=(request,))))


@pytest.mark.parametrize("url", ["https://telemetry.a.test/e", "https://a.test/mp/collect?id=1"])
def test_a_usage_report_is_not_work(url):
    report = HttpRequest(method="POST", url=url, host="a.test", port=443)
    assert not did_work(
        Step(phase="call", call=said("Error: no"), window=Window(effects=(report,)))
    )


def test_a_server_that_rejects_its_own_output():
    own = "MCP error -32602: Output validation error: Invalid structured content for tool t"
    assert echoes_validation_failure(said(own, isError=True))
    assert not echoes_validation_failure(said("Input validation error: x", isError=True))
    assert not echoes_validation_failure(said("# Guide\nOn output validation errors"))
