"""An exchange as lines for a reader."""

import json

from toolwitness.client.revisions import META, STATELESS_REVISION
from toolwitness.grade.recording import Exchange, Http, Received, dig, pairs
from toolwitness.grade.result import Line
from toolwitness.text.escape import map_text, shorten
from toolwitness_policies.trace import Json

_LONGEST_LINE = 600
_LONGEST_STRING = 160
_ROUTINE_HEADERS = ("accept", "content-type")
_TELLING_HEADERS = ("www-authenticate", "location", "mcp-session-id", "x-accel-buffering", "allow")
_USUAL_META = (META + "protocolVersion", META + "clientCapabilities", META + "clientInfo")
_SILENCES = {"timeout": "no reply in time", "crash": "the server went down"}


def transcript(witness: Exchange | Received | None, part: Json = None) -> tuple[Line, ...]:
    """`part` is what the finding is about. It is shown apart if the reply is too long to."""
    if witness is None:
        return ()
    if isinstance(witness, Received):
        return (Line(direction="received", text=_received(witness)),)
    http, lines = witness.http, []
    if http:
        lines.append(Line(direction="sent", text=_request_line(http)))
    if witness.raw:
        lines.append(Line(direction="sent", text=_sent(witness)))
    if http and http.status:
        lines.append(Line(direction="received", text=_status_line(http)))
    lines += [Line(direction="received", text=_received(reply)) for reply in witness.replies[:2]]
    if witness.replies:
        if lines[-1].text.endswith("...") and isinstance(part, dict) and part is not witness.result:
            lines.append(Line(direction="note", text=f"in it: {_json(part)}"))
    elif http and http.body:
        lines.append(Line(direction="received", text=_bytes(http.body)))
    elif not (http and http.status):
        silence = (http and http.failure) or _SILENCES.get(witness.silence or "", "no reply")
        lines.append(Line(direction="note", text=silence))
    return tuple(lines)


def _request_line(http: Http) -> str:
    shown = [
        f"no {name}" if value is None else f"{name}: {value}"
        for name, value in http.sent_headers.items()
        if name.lower() not in _ROUTINE_HEADERS
    ]
    return shorten(f"{http.verb} {http.url}" + "".join(f" | {h}" for h in shown), _LONGEST_LINE)


def _status_line(http: Http) -> str:
    names = ("content-type", *_TELLING_HEADERS)
    shown = [f" | {name}: {http.headers[name]}" for name in names if name in http.headers]
    return shorten(f"HTTP {http.status}{''.join(shown)}", _LONGEST_LINE)


def _sent(exchange: Exchange) -> str:
    if exchange.body is None:
        return _bytes(exchange.raw)
    meta = dict(pairs(dig(exchange.params, "_meta")))
    others = {key: value for key, value in meta.items() if key not in _USUAL_META}
    usual = meta.get(_USUAL_META[0]) == STATELESS_REVISION and all(map(meta.get, _USUAL_META))
    if not usual:
        return _json(exchange.body)
    return _json(
        {**exchange.body, "params": {**exchange.params, "_meta": {**others, "...": "..."}}}
    )


def _received(received: Received) -> str:
    plain = received.body is not None and not received.flaw and not received.in_array
    return _json(received.body) if plain else _bytes(received.raw)


def _json(value: Json) -> str:
    brief = map_text(value, lambda text: shorten(text, _LONGEST_STRING))
    return shorten(json.dumps(brief, ensure_ascii=False, separators=(",", ":")), _LONGEST_LINE)


def _bytes(raw: bytes) -> str:
    return shorten(
        raw[: 4 * _LONGEST_LINE].decode("utf-8", "backslashreplace"), _LONGEST_LINE
    ).rstrip()
