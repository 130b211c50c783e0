"""Tools: their results, and the calls that they must refuse."""

import json
from contextlib import suppress

from toolwitness.arguments.refusals import outcome
from toolwitness.grade.recording import Exchange, Recording, dig, members
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import got, refused, yields
from toolwitness.grade.rules.shapes import all_of, having
from toolwitness.grade.rules.sources import CALL_RESULTS, TOOL_BLOCKS, field, of_type, seen, sent
from toolwitness.grade.rules.table import (
    ALL,
    R2506,
    R2511,
    STATELESS,
    Check,
    each,
    given,
    in_context,
    must,
    should,
    since,
)
from toolwitness.grade.rules.tool_listing import OUTPUTS
from toolwitness.grade.scenarios.calling import as_call
from toolwitness_policies.replies import echoes_validation_failure
from toolwitness_policies.trace import Json
from toolwitness_policies.validation import breaches, schema_errors

_PAGE = "server/tools#"
_SECURITY = _PAGE + "security-considerations"
_ERRORS = _PAGE + "error-handling"
_FORBIDDEN = ("no-required", "wrong-type", "broken-limit")
_NOT_THE_TOOLS_FAULT = (a.INVALID_PARAMS, a.METHOD_NOT_FOUND, a.MISSING_CAPABILITY, -32042)

CALLS = sent("{}", "call")
SUCCESSES = CALLS.where(lambda call: call.succeeded, "No tool call succeeded.")
STRUCTURED = SUCCESSES.where(
    lambda call: "structuredContent" in call.result, "No result had `structuredContent`."
)
EMBEDDED = of_type(TOOL_BLOCKS, "resource")
FAILURES = CALLS.where(
    lambda e: e.replies and not e.interim and not e.succeeded, "No valid call failed."
)
UNKNOWN = sent("a call of an unknown tool", "unknown-tool")


def _schema(call: Exchange, recording: Recording, key: str) -> Json:
    return dig(recording.named("tools/list").get(call.params["name"]), key)


def _structured(call: Exchange, recording: Recording) -> object:
    if not isinstance(_schema(call, recording, "outputSchema"), dict):
        return None
    return "structuredContent" in call.result or "gave no `structuredContent`"


def _conforms(call: Exchange, recording: Recording) -> object:
    schema = _schema(call, recording, "outputSchema")
    errors = None if schema is None else schema_errors(schema, call.result["structuredContent"])
    return None if errors is None else not errors or f"broke its output schema: {errors[0]}"


def _text_copy(call: Exchange) -> object:
    for block in members(call.result.get("content")):
        with suppress(ValueError, TypeError, RecursionError):
            if json.loads(dig(block, "text")) == call.result["structuredContent"]:
                return True
    return "gave no text block with the JSON of its `structuredContent`"


def _validates(label: str) -> Check:
    def test(call: Exchange) -> object:
        verdict = outcome(as_call(call))
        if verdict == "silence" or call.interim:
            return None
        return verdict == "refusal" or f"succeeded with forbidden input: {call.about}"

    lack = "No working tool has such a constraint."
    return each(sent("{}", label).where(bool, lack), test)


def _flagged(call: Exchange) -> object:
    if call.interim or outcome(as_call(call)) != "refusal":
        return None
    return dig(call.result, "isError") is True or got(call, "isError")


def _fails_as_result(call: Exchange, recording: Recording) -> object:
    valid = breaches(_schema(call, recording, "inputSchema"), call.params.get("arguments")) == []
    if not valid or call.code in _NOT_THE_TOOLS_FAULT or echoes_validation_failure(as_call(call)):
        return None
    return call.error is None or f"failed and {got(call, 'isError')}"


def _turned_down(call: Exchange) -> object:
    in_words = call.succeeded and outcome(as_call(call)) == "refusal"
    return True if in_words else refused(call)


# fmt: off
RULES = [
    must("call-result-shape", ALL, _PAGE + "tool-result",
         "A result has a `content` array, and `isError` is a boolean.",
         each(CALL_RESULTS, having({"content": s.ARRAY}, isError=s.BOOLEAN))),
    must("content-types", ALL, _PAGE + "tool-result",
         "Each block of content is of a type that the revision has.",
         in_context(TOOL_BLOCKS, s.known_block)),
    must("content-binary", ALL, _PAGE + "image-content",
         "Images and audio have base64 `data` and a MIME type.",
         each(of_type(TOOL_BLOCKS, "image", "audio"), s.MEDIA)),
    must("content-resource-link", since(R2506), _PAGE + "resource-links",
         "A link to a resource has a `uri` and a `name`.",
         each(of_type(TOOL_BLOCKS, "resource_link"), all_of(s.NAMED, having({"uri": s.STRING})))),
    must("content-embedded", ALL, _PAGE + "embedded-resources",
         "An embedded resource has a `uri`, and `text` or a `blob`.",
         each(EMBEDDED, having({"resource": s.CONTENTS}))),
    should("embedded-capability", since(R2506), _PAGE + "embedded-resources",
           "A server that embeds resources advertises `resources`.",
           in_context(EMBEDDED, lambda _, r: r.advertises("resources")
                      or "embeds a resource, though `resources` is not advertised")),
    *given(seen(OUTPUTS),
        must("structured-present", since(R2506), _PAGE + "output-schema",
             "A tool with an output schema gives `structuredContent` when it succeeds.",
             in_context(SUCCESSES, _structured)),
        must("structured-conforms", since(R2506), _PAGE + "output-schema",
             "`structuredContent` matches the output schema.",
             in_context(STRUCTURED, _conforms))),
    must("structured-object", (R2506, R2511), _PAGE + "structured-content",
         "`structuredContent` is an object.",
         each(field(CALL_RESULTS, "structuredContent"), s.OBJECT)),
    should("structured-text-copy", since(R2506), _PAGE + "structured-content",
           "`structuredContent` is also given as JSON in a text block.",
           each(STRUCTURED, _text_copy)),
    must("unknown-tool-refused", ALL, _SECURITY,
         "A call of an unknown tool does not succeed.",
         each(UNKNOWN, _turned_down)),
    should("unknown-tool-protocol-error", ALL, _ERRORS,
           "A call of an unknown tool gets a JSON-RPC error.",
           each(UNKNOWN, lambda e: e.error is not None or got(e, "a JSON-RPC error"))),
    should("name-case", since(R2511), _PAGE + "tool-names",
           "Names that differ in case are different names.",
           each(sent("{}", "other-case"), _turned_down)),
    should("malformed-call", ALL, _ERRORS,
           "A call without a proper `name` or `arguments` gets error -32602.",
           each(sent("a malformed call", "malformed-call"),
                yields(a.INVALID_PARAMS, a.INVALID_REQUEST, a.HEADER_MISMATCH))),
    must("validates-required", ALL, _SECURITY,
         "A call that lacks a required argument is refused.",
         _validates("no-required")),
    must("validates-types", ALL, _SECURITY,
         "An argument of the wrong type is refused.",
         _validates("wrong-type")),
    must("validates-constraints", ALL, _SECURITY,
         "An argument outside its enum, range, length or pattern, or a forbidden one, is refused.",
         _validates("broken-limit")),
    should("validation-channel", since(R2511), _ERRORS,
           "Bad arguments get a result with `isError: true`.",
           each(sent("{} with a bad argument", *_FORBIDDEN), _flagged)),
    should("execution-error-channel", ALL, "schema#calltoolresult",
           "A tool that fails gives a result with `isError: true`.",
           in_context(FAILURES, _fails_as_result)),
    must("task-extension-opt-in", STATELESS, "basic/versioning#extension-negotiation",
         "A task is returned only to a request that declared the tasks extension.",
         each(CALLS, lambda e: dig(e.result, "resultType") != "task" or "returned a task")),
]
# fmt: on
