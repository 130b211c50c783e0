"""Transports: stdio, HTTP+SSE, and the responses and streams of Streamable HTTP."""

from collections.abc import Iterator

from toolwitness.grade.recording import Exchange, Received, Recording, dig
from toolwitness.grade.rules.answers import got, has_status
from toolwitness.grade.rules.notifications import CANCELLED, CHANGES, late_progress, requester
from toolwitness.grade.rules.sources import (
    MESSAGES,
    ON_STDIO,
    REQUESTS,
    STREAMABLE,
    exchanges,
    received,
    seen,
    sent,
    show,
    whole,
)
from toolwitness.grade.rules.table import (
    ALL,
    R2411,
    R2503,
    R2511,
    STATELESS,
    Item,
    Need,
    Source,
    each,
    given,
    in_context,
    may,
    must,
    only,
    should,
    since,
)

_STDIO = "basic/transports/stdio"
_HTTP = "basic/transports/streamable-http#"
_OLD = "basic/transports#"
_SENDING = _OLD + "sending-messages-to-the-server"
_LISTENING = _OLD + "listening-for-messages-from-the-server"
_RESUMING = _OLD + "resumability-and-redelivery"
SESSION_ERA = (R2503, R2511)
_FLAWS = {
    "split": "is spread over several lines",
    "joined": "shares its line with another",
    "unterminated": "has no newline at its end",
}

OUTPUT = received(lambda _: True, "the server", "The server sent nothing.")
POSTS = REQUESTS.where(lambda e: e.status, REQUESTS.lack)
STREAMS = POSTS.where(lambda e: e.http.streams, "The server answers with JSON, never a stream.")
CALL_STREAMS = STREAMS.where(lambda e: e.label not in ("listen", "cancelled"), STREAMS.lack)
ON_STREAMS = MESSAGES.where(lambda m: m.stream and m.stream.raw and m.event, STREAMS.lack)
GETS = sent("GET", "listening").where(lambda e: e.status, "GET got no response in time.")
GET_STREAMS = GETS.where(lambda e: e.http.streams, "The server offers no GET stream.")
NUMBERED = exchanges(
    lambda e: e.http and any(event.id for event in e.http.events), "No event has an id."
)
REPLAYS = sent("a resumed stream", "replay").where(
    lambda e: e.http.streams, "No stream could be resumed."
)
OLD_TRANSPORT = Need(lambda r: r.transport == "sse", "The server does not use HTTP+SSE.")


def _utf8(output: Received) -> object:
    try:
        output.raw.decode()
    except UnicodeDecodeError as error:
        return f"sent the byte 0x{output.raw[error.start]:02x}, which is not UTF-8 there"
    return True


def _protocol_only(output: Received) -> object:
    text = show(output.raw.decode("utf-8", "replace").strip())
    return output.flaw != "noise" or f"wrote {text} to stdout"


def _silent(cancelled: Exchange, recording: Recording) -> object:
    if late_progress(cancelled, recording):
        return "went on reporting progress"
    return got(cancelled) if cancelled.replies else True


def _announces_endpoint(stream: Exchange) -> object:
    events = stream.http.events if stream.http else []
    return any(event.name == "endpoint" for event in events) or "sent no `endpoint` event"


def _in_message_event(output: Received) -> object:
    if output.event is None:
        return "sent a message in the body of a POST's response"
    if output.body is None:
        return None if output.event != "message" else "sent a `message` event that is not JSON-RPC"
    return output.event == "message" or f"sent a message in the event {show(output.event)}"


def _same_endpoint(post: Exchange) -> object:
    elsewhere = not post.replies and (300 <= post.status < 400 or post.status in (404, 405))
    return not elsewhere or f"got HTTP {post.status}"


def _media_type(post: Exchange) -> object:
    assert post.http is not None
    if post.status >= 300 or post.label == "cancelled":
        return None
    if post.http.content_type == "application/json":
        return bool(post.replies) or "got `application/json` with no JSON-RPC reply in it"
    return post.http.streams or f"got HTTP {post.status} as {show(post.http.content_type)}"


def _accepted(post: Exchange) -> object:
    assert post.http is not None
    if not post.status or post.status >= 400:
        return bool(post.status) or None
    return (
        "got a body with its 202"
        if post.status == 202 and post.http.body
        else has_status(202)(post)
    )


def _dropped_early(post: Exchange) -> bool:
    assert post.http is not None
    return post.http.resumed or (post.http.ended and not (post.replies or post.silence))


def _delivers(post: Exchange) -> object:
    if post.replies or post.silence:
        return bool(post.replies) or None
    return "got a stream that ended without the reply"


def _related(message: Received, recording: Recording) -> object:
    stream = message.stream
    assert stream is not None
    if message.is_reply:
        owner = next((e for e in recording.exchanges if message in e.replies), stream)
    else:
        owner = requester(message, recording) or stream
    if recording.stateless and str(message.method) in CHANGES and stream.label != "listen":
        return f"of type {message.method} came on the stream of {stream.method}"
    return owner is stream or f"about request {show(owner.id)} came on the stream of another"


def _unbuffered(post: Exchange) -> object:
    value = post.http.headers.get("x-accel-buffering", "") if post.http else ""
    return value.lower() == "no" or "got a stream without `X-Accel-Buffering: no`"


def _no_replies(get: Exchange, recording: Recording) -> object:
    carried = any(each.stream is get and each.is_reply for each in recording.received)
    return not carried or "got a stream that carried a reply"


def _copies(recording: Recording) -> Iterator[Item]:
    """Only messages with an id or a token can be told from an equal one that was sent later."""
    first: dict[tuple[int, bytes], Received] = {}
    for message in recording.received:
        identified = dig(message.body, "id") or dig(message.params, "progressToken")
        if identified and message.event and message.stream and message.stream.label != "replay":
            original = first.setdefault((message.connection, message.raw), message)
            yield Item(original.stream is not message.stream, message, "a message")


def _primed(post: Exchange) -> object:
    events = post.http.events if post.http else []
    if not events or post.method == "initialize":
        return None
    return (events[0].id and not events[0].data) or "got a stream that opens with no such event"


def _unique_ids(stream: Exchange, recording: Recording) -> object:
    if stream.label in ("replay", "other-session", "no-token") or not stream.http:
        return None
    ids = [
        event.id
        for other in recording.exchanges
        if other.http and other.connection == stream.connection and other.label != "replay"
        if other is stream or other.kind == "request"
        for event in other.http.events
    ]
    repeated = [each.id for each in stream.http.events if each.id and ids.count(each.id) > 1]
    return not repeated or f"got the event id {show(repeated[0])}, which is used twice"


def _own_replay(replay: Exchange, recording: Recording) -> object:
    replies = [each for each in recording.received if each.stream is replay and each.is_reply]
    foreign = [id_ for each in replies if (id_ := each.id) != replay.about.id]
    return not foreign or f"replayed the reply to request {show(foreign[0])}, of another stream"


_RELATED = in_context(ON_STREAMS, _related)

# fmt: off
RULES = [
    must("utf8", since(R2503), _OLD + "messages",
         "Messages are encoded in UTF-8.",
         each(OUTPUT, _utf8)),
    *given(ON_STDIO,
        must("stdout-clean", ALL, _STDIO,
             "Nothing but messages is written to stdout.",
             each(OUTPUT, _protocol_only)),
        must("stdio-one-line", ALL, _STDIO,
             "Each message is one line.",
             each(MESSAGES, lambda m: _FLAWS.get(m.flaw, True))),
        may("stderr-logging", ALL, _STDIO,
            "The server can log to stderr.",
            whole(lambda r: r.wrote_stderr or None, "The server wrote nothing to stderr.")),
        should("stdio-exit-on-eof", STATELESS, _STDIO + "#shutdown",
               "The server exits soon after its stdin is closed.",
               each(whole(lambda r: r.exited_on_eof, "The server had already gone."),
                    lambda exited: exited or "went on running after its stdin was closed")),
        must("stdio-silent-after-cancel", STATELESS, _STDIO + "#cancellation",
             "Nothing more is sent about a cancelled request.",
             in_context(CANCELLED, _silent))),
    *given(OLD_TRANSPORT,
        must("sse-endpoint-event", only(R2411), _OLD + "http-with-sse",
             "The stream names the address to post to in an `endpoint` event.",
             each(sent("the stream", "sse"), _announces_endpoint)),
        must("sse-message-events", only(R2411), _OLD + "http-with-sse",
             "Messages come as JSON in `message` events.",
             each(OUTPUT.where(lambda m: m.stream.status < 300, OUTPUT.lack), _in_message_event))),
    *given(STREAMABLE,
        must("http-single-endpoint", since(R2503), _HTTP.rstrip("#"),
             "Every message can be posted to the one endpoint.",
             each(POSTS, _same_endpoint)),
        must("http-content-type", since(R2503), _HTTP + "sending-messages",
             "A request is answered as `application/json` or `text/event-stream`.",
             each(POSTS, _media_type)),
        must("http-notification-202", since(R2503), _HTTP + "sending-messages",
             "A notification gets 202 with no body, or an error status.",
             each(exchanges(lambda e: e.kind == "notification", REQUESTS.lack), _accepted)),
        must("http-response-202", SESSION_ERA, _SENDING,
             "A client's response gets 202 with no body, or an error status.",
             each(sent("a response", "answer").where(bool, "The server made no request."),
                  _accepted)),
        must("http-get", SESSION_ERA, _LISTENING,
             "GET gets an event stream, or 405.",
             each(GETS, lambda e: e.http.streams or has_status(405)(e))),
        *given(seen(GET_STREAMS),
            must("http-get-no-replies", SESSION_ERA, _LISTENING,
                 "A GET stream that resumes nothing carries no replies.",
                 in_context(GET_STREAMS, _no_replies))),
        *given(seen(STREAMS),
            should("http-stream-replies", SESSION_ERA, _SENDING,
                   "The stream of a request delivers its reply.",
                   each(CALL_STREAMS, _delivers)),
            should("http-stream-ends", since(R2503), _HTTP + "receiving-messages",
                   "The stream of a request ends after its reply.",
                   each(CALL_STREAMS.where(lambda e: e.replies, CALL_STREAMS.lack),
                        lambda e: e.http.ended or "got a stream that stayed open")),
            should("http-stream-related-legacy", SESSION_ERA, _SENDING,
                   "The messages on a request's stream concern that request.", _RELATED),
            must("http-stream-related", STATELESS, _HTTP + "receiving-messages",
                 "A request's stream carries only its own notifications and reply.", _RELATED),
            should("http-no-buffering", STATELESS, _HTTP + "receiving-messages",
                   "A stream has the header `X-Accel-Buffering: no`.",
                   each(STREAMS, _unbuffered)),
            must("http-no-broadcast", SESSION_ERA, _OLD + "multiple-connections",
                 "Each message is sent on one stream only.",
                 each(Source(_copies, STREAMS.lack),
                      lambda copy: not copy or "came on two streams")),
            should("http-priming-event", only(R2511), _SENDING,
                   "A request's stream opens with an event that has an id and no data.",
                   each(CALL_STREAMS, _primed)),
            should("http-retry-hint", only(R2511), _SENDING,
                   "A stream that is closed before its reply first gives a `retry` delay.",
                   each(CALL_STREAMS.where(_dropped_early,
                                           "No stream was closed before its reply."),
                        lambda e: any(event.retry for event in e.http.events)
                        or "got a stream that was closed early, with no `retry`"))),
        may("http-resumable", SESSION_ERA, _RESUMING,
            "A stream can be resumable.",
            REPLAYS),
        *given(seen(NUMBERED),
            must("http-event-ids", SESSION_ERA, _RESUMING,
                 "An event id is used once in a session.",
                 in_context(NUMBERED, _unique_ids)),
            must("http-replay-scope", SESSION_ERA, _RESUMING,
                 "A resumed stream replays only its own messages.",
                 in_context(REPLAYS, _own_replay)))),
]
# fmt: on
