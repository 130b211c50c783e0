"""Tests of how a request was answered."""

from toolwitness.grade.recording import Exchange, dig
from toolwitness.grade.rules.sources import show
from toolwitness.grade.rules.table import Test

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022


def answer_of(exchange: Exchange) -> str:
    """`error -32602`, `isError`, `a result`, `no reply`."""
    if exchange.error is not None:
        return f"error {show(exchange.code)}"
    if exchange.reply is not None:
        return "isError" if dig(exchange.result, "isError") is True else "a result"
    if exchange.silence == "crash":
        return "no reply, as the server went down"
    return f"HTTP {exchange.status} without a reply" if exchange.status else "no reply"


def got(exchange: Exchange, wanted: str = "") -> str:
    return f"got {answer_of(exchange)}" + (f", not {wanted}" if wanted else "")


def yields(*codes: int) -> Test:
    """The first code is the one that the specification names; the others are tolerated."""
    return lambda exchange: exchange.code in codes or got(exchange, f"error {codes[0]}")


def served(exchange: Exchange) -> object:
    return isinstance(exchange.result, dict) or got(exchange)


def refused(exchange: Exchange) -> object:
    """By either error channel. Silence is another rule's business."""
    if exchange.reply is None:
        return exchange.status >= 400 or None
    return None if exchange.interim else not exchange.succeeded or "succeeded"


def has_status(status: int, code: int | None = None) -> Test:
    def test(exchange: Exchange) -> object:
        if exchange.status == status and code in (None, exchange.code):
            return True
        if code is None or not exchange.status:
            found = f"HTTP {exchange.status}" if exchange.status else answer_of(exchange)
            return f"got {found}, not HTTP {status}"
        detail = f" with {answer_of(exchange)}" if exchange.reply else ""
        return f"got HTTP {exchange.status}{detail}, not HTTP {status} with error {code}"

    return test
