"""Streamable HTTP: headers, sessions and streams."""

from toolwitness.client.answers import filled_in
from toolwitness.client.headers import SESSION_HEADER, VERSION_HEADER, in_base64, mirror_headers
from toolwitness.client.revisions import META, initialize_params
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.line import Headers
from toolwitness.grade.recording import dig, members, pairs
from toolwitness.grade.scenarios import INVENTED, UNKNOWN_VERSION
from toolwitness.grade.scenarios.tools import Working
from toolwitness_policies.trace import JsonObject

_FOREIGN = {"Origin": "https://elsewhere.example"}


def _post(talk: Dialogue, label: str, headers: Headers, body: JsonObject | None = None) -> None:
    talk.provoke(label, body or talk.plain(), "irregular", headers)


def foreign_origin(talk: Dialogue) -> None:
    if talk.recording.transport == "sse":
        talk.drop(talk.open("foreign-origin", "GET", _FOREIGN))
    else:
        _post(talk, "foreign-origin", _FOREIGN)


def sessions(talk: Dialogue) -> None:
    if talk.recording.revision >= "2025-06-18":
        _post(talk, "bad-version-header", {VERSION_HEADER: UNKNOWN_VERSION})
        _post(talk, "no-version-header", {VERSION_HEADER: None})
    if not talk.session:
        return
    _post(talk, "no-session", {SESSION_HEADER: None})
    hello: JsonObject = initialize_params(talk.recording.revision) | {"capabilities": {}}
    for _ in range(2):
        body = talk.message("initialize", hello)
        session = talk.provoke("other-session", body, "irregular", {SESSION_HEADER: None}).session
        if session and session != talk.session:
            deleted = talk.open("delete", "DELETE", {SESSION_HEADER: session})
            if 200 <= deleted.status < 300:
                _post(talk, "ended-session", {SESSION_HEADER: session})


def resume(talk: Dialogue) -> None:
    """Resume an early stream from its first event. Later streams must stay out of the replay."""
    for exchange in talk.recording.labelled("list-again", "list", "ping"):
        events = exchange.http.events if exchange.http else []
        if events and events[0].id and exchange.connection == talk.connection.number:
            last = {"Last-Event-ID": events[0].id}
            resumed = talk.send(
                "replay", None, "irregular", headers=last, about=exchange, verb="GET"
            )
            talk.await_stream(resumed)
            talk.barrier()
            talk.barrier()
            talk.drop(resumed)
            return


def standard_headers(talk: Dialogue) -> None:
    method = talk.plain_method
    future = talk.plain({META + "protocolVersion": UNKNOWN_VERSION})
    _post(talk, "other-version-header", {VERSION_HEADER: talk.recording.revision}, future)
    _post(talk, "no-version-header", {VERSION_HEADER: None})
    _post(talk, "missing-header", {"Mcp-Method": None})
    _post(talk, "wrong-header", {"Mcp-Method": "prompts/get"})
    _post(talk, "header-value-case", {"Mcp-Method": method.upper()})
    swapped = {"mcp-METHOD": method, VERSION_HEADER.swapcase(): talk.recording.revision}
    _post(talk, "header-name-case", swapped)
    _post(talk, "old-headers", {SESSION_HEADER: INVENTED, "Last-Event-ID": "1"})
    for verb in ("GET", "DELETE"):
        talk.drop(talk.open("old-verb", verb))


def name_header(talk: Dialogue, harmless: Working | None) -> None:
    served = [each for each in talk.recording.labelled("read", "get") if each.finished]
    if served:
        method, params = served[0].method, served[0].params
    elif harmless:
        method, params = "tools/call", harmless.params
    else:
        return
    name = params.get("name", params.get("uri"))
    for label, value in (
        ("missing-header", None),
        ("wrong-header", INVENTED),
        ("wrapped-header", in_base64(name)),
    ):
        _post(talk, label, {"Mcp-Name": value}, talk.message(method, params))


def parameter_headers(talk: Dialogue, working: list[Working]) -> None:
    tools = talk.recording.named("tools/list")
    mirroring = [
        (each, key, field)
        for each in working
        for key, field in pairs(dig(tools.get(each.tool), "inputSchema", "properties"))
        if each.repeatable and isinstance(dig(field, "x-mcp-header"), str)
    ]
    for each, key, field in mirroring[:4]:
        required = members(dig(tools[each.tool], "inputSchema", "required"))
        others = {name: value for name, value in each.arguments.items() if name != key}
        if key not in required:
            _call(talk, "absent-parameter", each.tool, others, {})
        alone = {"properties": {key: field}}
        value = {**filled_in(alone), **each.arguments}.get(key)
        arguments = {**others, key: value}
        sole = mirror_headers("", {"arguments": {key: value}}, alone)
        for header, text in [pair for pair in sole.items() if pair[0] != "Mcp-Method"]:
            for wrong in (None, "987654321", "=?base64?%%%?="):
                _call(talk, "wrong-parameter-header", each.tool, arguments, {header: wrong})
            if isinstance(value, str):
                _call(talk, "wrapped-header", each.tool, arguments, {header: in_base64(value)})
            elif not isinstance(value, bool) and text.lstrip("-").isdecimal():
                _call(talk, "decimal-header", each.tool, arguments, {header: f"{text}.0"})


def _call(talk: Dialogue, label: str, tool: str, arguments: JsonObject, headers: Headers) -> None:
    _post(talk, label, headers, talk.message("tools/call", {"name": tool, "arguments": arguments}))
