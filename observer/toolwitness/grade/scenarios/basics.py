"""JSON-RPC itself, and what each era asks of every request."""

from toolwitness.client.revisions import CLIENT_INFO, META, STATELESS_REVISION
from toolwitness.client.wire import encode
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import dig, members
from toolwitness.grade.scenarios import INVENTED, REVISION, UNKNOWN_VERSION

_UNKNOWN_METHOD = "toolwitness/no_such_method"
_MAX_VERSIONS = 5


def requests(talk: Dialogue) -> None:
    if not talk.recording.stateless:
        talk.probe("ping", "ping")
    for request_id in (0, 7, "7", "é✓-" + "x" * 200):
        talk.attempt("odd-id", talk.plain(request_id=request_id))
    for request_id in (8, "8"):
        talk.attempt("unknown-method", talk.message(_UNKNOWN_METHOD, None, request_id))


def notifications(talk: Dialogue) -> None:
    unknown = talk.notify("unknown-notification", INVENTED)
    finished = talk.barrier(after=unknown)
    if talk.recording.stateless and talk.recording.transport == "http":
        return
    for params in ({"requestId": INVENTED}, {"requestId": finished.id}, {"reason": 5}):
        talk.barrier(after=talk.notify("bad-cancel", "cancelled", params))


def logging(talk: Dialogue) -> None:
    if not talk.recording.advertises("logging"):
        return
    if talk.recording.stateless:
        talk.attempt("bad-log-level", talk.plain({META + "logLevel": "loud"}))
    else:
        talk.probe("bad-log-level", "logging/setLevel", {"level": "loud"})
        talk.probe("log-level", "logging/setLevel", {"level": "debug"})


def quiet_logging(talk: Dialogue) -> None:
    if talk.recording.advertises("logging") and not talk.recording.stateless:
        talk.probe("log-level", "logging/setLevel", {"level": "error"})
        talk.barrier()


def request_context(talk: Dialogue) -> None:
    """Each stateless request brings its own version and capabilities."""
    talk.attempt("no-client-info", talk.plain({META + "clientInfo": None}))
    talk.attempt("unknown-version", talk.plain({META + "protocolVersion": UNKNOWN_VERSION}))
    hello = talk.recording.hello
    named = map(str, members(dig(hello and hello.result, "supportedVersions")))
    stateless = [each for each in named if REVISION.fullmatch(each) and each >= STATELESS_REVISION]
    for version in stateless[:_MAX_VERSIONS]:
        talk.attempt("advertised-version", talk.plain({META + "protocolVersion": version}))
    talk.provoke("no-capabilities", talk.plain({META + "clientCapabilities": None}), "irregular")
    talk.provoke("no-version", talk.plain({META + "protocolVersion": None}), "irregular")


def bad_input(talk: Dialogue) -> None:
    """Last of all, as these are the likeliest to upset a server."""
    if talk.recording.revision == "2025-03-26":
        talk.provoke("batch", [talk.plain(), talk.plain()], "malformed")
    talk.provoke("null-id", {**talk.plain(), "id": None}, "malformed")
    without_method = {key: value for key, value in talk.plain().items() if key != "method"}
    for body in (without_method, {**talk.plain(), "method": 5}, {**talk.plain(), "jsonrpc": "1.0"}):
        talk.provoke("invalid-request", body, "malformed")
    talk.provoke("broken-json", encode({"jsonrpc": "2.0", "params": CLIENT_INFO})[:20], "malformed")
    talk.barrier()
