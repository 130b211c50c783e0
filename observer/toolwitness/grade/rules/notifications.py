"""Lifecycle: progress, cancellation, logs and subscriptions."""

import json
from itertools import pairwise

from toolwitness.client.revisions import META
from toolwitness.grade.recording import Exchange, Received, Recording, dig, same
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules.answers import got, yields
from toolwitness.grade.rules.shapes import ANYTHING, having, one_of
from toolwitness.grade.rules.sources import (
    MESSAGES,
    advertised,
    exchanges,
    notified,
    received,
    sent,
    show,
)
from toolwitness.grade.rules.table import (
    ALL,
    HANDSHAKE,
    STATELESS,
    Need,
    each,
    given,
    in_context,
    may,
    must,
    should,
)
from toolwitness_policies.trace import Json

_PROGRESS = "basic/patterns/progress#"
_CANCEL = "basic/patterns/cancellation#behavior-requirements"
_LOGGING = "server/utilities/logging#"
_LISTEN = "basic/patterns/subscriptions#"
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
CHANGES = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/updated": "resourceSubscriptions",
}

PROGRESS = notified("progress", "a progress notification")
LOGS = notified("message", "a log message")
WITH_TOKEN = exchanges(lambda e: dig(e.params, "_meta", "progressToken") is not None, PROGRESS.lack)
CANCELLED = sent("{}, once cancelled,", "cancelled").where(
    lambda e: e.about, "No call ran long enough, and reported progress, to be cancelled."
)
LISTENS = sent("a subscription", "listen").where(
    lambda e: e.error is None and e.status < 400, "The server refused `subscriptions/listen`."
)
CHANGE_NOTICES = received(
    lambda m: str(m.method) in CHANGES,
    "a notification",
    "Nothing changed while the grader listened.",
)
ON_SUBSCRIPTIONS = CHANGE_NOTICES + notified("subscriptions/acknowledged", "an acknowledgement")
LOGGING = Need(
    lambda r: r.advertises("logging") or any(r.notifications("message")), "The server does not log."
)


def requester(progress: Received, recording: Recording) -> Exchange | None:
    token = dig(progress.params, "progressToken")
    for exchange in recording.exchanges if token is not None else ():
        if same(dig(exchange.params, "_meta", "progressToken"), token):
            return exchange
    return None


def _known_token(progress: Received, recording: Recording) -> object:
    token = show(dig(progress.params, "progressToken"))
    return requester(progress, recording) or f"has the token {token}, which no request gave"


def _rising(exchange: Exchange, recording: Recording) -> object:
    reports = recording.progress_of(exchange)
    values = [dig(each.params, "progress") for each in reports if each.stream is reports[0].stream]
    for before, after in pairwise(values):
        if not (type(before) in (int, float) and type(after) in (int, float) and after > before):
            return f"reported progress {show(before)}, and then {show(after)}"
    return True if len(values) > 1 else None


def _before_reply(progress: Received, recording: Recording) -> object:
    exchange = requester(progress, recording)
    if not exchange or not exchange.replies or "task" in exchange.params:
        return None
    reply = exchange.replies[0]
    if reply.stream is not progress.stream:
        return None  # Two streams have no common order.
    return progress.order < reply.order or "came after the reply to its request"


def late_progress(cancelled: Exchange, recording: Recording) -> list[Received]:
    return [each for each in recording.progress_of(cancelled) if each.order > cancelled.about]


def _abandoned(cancelled: Exchange, recording: Recording) -> object:
    if not cancelled.succeeded:
        return True
    # A late reply alone may have been under way already.
    return "went on and was answered" if late_progress(cancelled, recording) else None


def _ends_subscription(message: Received, recording: Recording) -> object:
    if message.method != "notifications/cancelled":
        return True
    ended = dig(message.params, "requestId")
    known = any(same(ended, each.id) for each in recording.labelled("listen"))
    return known or f"cancels {show(ended)}, which is no subscription"


def _filters(setting: Exchange, recording: Recording) -> object:
    if not setting.finished:
        return got(setting)
    later = [each for each in recording.labelled("call") if each.order > setting.order]
    floor = _LEVELS.index(setting.params["level"])
    reset = [each.order for each in recording.labelled("log-level") if each.order > setting.order]
    for log in recording.notifications("message") if later and not reset else ():
        level = dig(log.params, "level")
        since = log.connection == setting.connection and log.order > later[0].order
        if since and level in _LEVELS[:floor]:
            return f"to {setting.params['level']} was followed by a log at level {level}"
    return True


def _asked_for(log: Received, recording: Recording) -> object:
    def running(exchange: Exchange) -> bool:
        ended = exchange.replies[0].order if exchange.replies else float("inf")
        return exchange.order < log.order < ended

    candidates = [log.stream] if log.stream else filter(running, recording.exchanges)
    asked = any(dig(each.params, "_meta", META + "logLevel") for each in candidates)
    return asked or "was sent for no request that set a log level"


def _discreet(log: Received, recording: Recording) -> object:
    text = json.dumps(log.params, ensure_ascii=False)
    if not recording.secrets:
        return None
    leaks = any(secret in text for secret in recording.secrets)
    return not leaks or "holds a credential that the server was given"


def _subscription_id(message: Received) -> Json:
    return dig(message.params, "_meta", META + "subscriptionId")


def subscription_of(message: Received, recording: Recording) -> Exchange | None:
    for listen in recording.labelled("listen"):
        if message.stream is listen or (
            not message.stream and same(_subscription_id(message), listen.id)
        ):
            return listen
    return None


def _acknowledged(listen: Exchange, recording: Recording) -> object:
    heard = [m for m in recording.received if m.method and subscription_of(m, recording) is listen]
    if not heard:
        return "was never acknowledged"
    return heard[0].method == _ACKNOWLEDGED or f"began with {show(heard[0].method)}"


def _wanted(notice: Received, recording: Recording) -> object:
    listen = subscription_of(notice, recording)
    wanted = listen and dig(listen.params, "notifications", CHANGES[notice.method])
    return bool(wanted) or f"of type {notice.method} came without a subscription to it"


def _tagged(notice: Received, recording: Recording) -> object:
    listen, tag = subscription_of(notice, recording), _subscription_id(notice)
    if notice.stream and not listen:
        return None
    return (listen and same(tag, listen.id)) or f"has the subscription id {show(tag)}"


# fmt: off
RULES = [
    may("progress-optional", ALL, _PROGRESS + "behavior-requirements",
        "The server can report the progress of a request that gives a token.",
        PROGRESS),
    must("progress-token", ALL, _PROGRESS + "behavior-requirements",
         "Progress is reported only under a token that a request gave.",
         in_context(PROGRESS, _known_token)),
    must("progress-increases", ALL, _PROGRESS + "progress-flow",
         "Each progress value is greater than the one before.",
         in_context(WITH_TOKEN, _rising, "No request reported progress twice.")),
    must("progress-stops", ALL, _PROGRESS + "implementation-notes",
         "Progress ends with the request.",
         in_context(PROGRESS, _before_reply)),
    should("cancel-honoured", ALL, _CANCEL,
           "A cancelled request is given up, and gets no result.",
           in_context(CANCELLED, _abandoned)),
    must("server-cancel-scope", STATELESS, _CANCEL,
         "The server cancels nothing but subscriptions.",
         in_context(MESSAGES, _ends_subscription)),
    *given(LOGGING,
        must("logging-declared", ALL, _LOGGING + "capabilities",
             "A server that sends log messages advertises `logging`.",
             in_context(LOGS, lambda _, r: r.advertises("logging")
                        or "was sent, though `logging` is not advertised")),
        must("log-shape", ALL, _LOGGING + "log-levels",
             "A log message has `data` and one of the eight levels.",
             each(LOGS, lambda m: having({"level": one_of(*_LEVELS), "data": ANYTHING})(m.params))),
        must("log-opt-in", STATELESS, _LOGGING + "per-request-log-level",
             "Log messages go only to a request that set a level.",
             in_context(LOGS, _asked_for)),
        must("log-no-secrets", ALL, _LOGGING + "security",
             "Log messages hold no credentials.",
             in_context(LOGS, _discreet, "The server was given no credential to look for."))),
    *given(advertised("logging"),
        should("log-set-level", HANDSHAKE, _LOGGING + "setting-log-level",
               "`logging/setLevel` is served, and lower levels are no longer sent.",
               in_context(sent("{}", "log-level"), _filters)),
        should("log-bad-level", ALL, _LOGGING + "error-handling",
               "An unknown log level gets error -32602.",
               each(sent("an unknown log level", "bad-log-level"), yields(a.INVALID_PARAMS)))),
    must("listen-ack-first", STATELESS, _LISTEN + "acknowledgment",
         "The first message of a subscription is its acknowledgement.",
         in_context(LISTENS, _acknowledged)),
    must("listen-filter", STATELESS, _LISTEN + "opening-a-stream",
         "A subscription delivers only the notifications that it asked for.",
         in_context(CHANGE_NOTICES, _wanted)),
    must("listen-id", STATELESS, "basic#meta",
         "Each notification of a subscription carries that subscription's id.",
         in_context(ON_SUBSCRIPTIONS, _tagged)),
]
# fmt: on
