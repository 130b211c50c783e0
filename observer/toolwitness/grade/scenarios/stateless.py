"""What only the stateless era has: subscriptions, and results that ask for input."""

from toolwitness.client.revisions import META, STATELESS_REVISION, client_capabilities
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import Exchange, dig, pairs
from toolwitness.grade.scenarios import INVENTED
from toolwitness.grade.scenarios.calling import bare, retry_params
from toolwitness_policies.trace import JsonObject


def listen(talk: Dialogue) -> None:
    """One subscription to everything, and one to prompts alone, which must hear nothing else."""
    everything = {
        **{f"{feature}ListChanged": True for feature in ("tools", "resources", "prompts")},
        "resourceSubscriptions": list(talk.recording.named("resources/list", "uri"))[:3],
    }
    for wanted in (everything, {"promptsListChanged": True}):
        message = talk.message("subscriptions/listen", {"notifications": wanted})
        subscription = talk.send("listen", message)
        if subscription.http:
            _await_first_message(talk, subscription)
    talk.barrier()


def stop_listening(talk: Dialogue) -> None:
    talk.barrier()
    for subscription in talk.recording.labelled("listen"):
        if subscription.http:
            talk.drop(subscription)
        elif not talk.settled(subscription):
            talk.notify("cancel", "cancelled", {"requestId": subscription.id})


def input_rounds(talk: Dialogue) -> None:
    """Answer an interim result in each way that a client may, and in one that it may not."""
    interims = [
        each
        for each in talk.recording.labelled("call", "read", "get")
        if each.interim and pairs(dig(each.result, "inputRequests"))
    ]
    if not interims:
        return
    eliciting = (each for each in interims if _elicitations(each))
    origin = next(eliciting, interims[0])
    _with_capabilities(talk, "input-withdrawn", origin, {})
    for by_url in [each for each in interims if _elicitations(each, "url")][:1]:
        _with_capabilities(talk, "input-round", by_url, client_capabilities(STATELESS_REVISION))
    labels = ["input-given", "input-extra", "input-missing", "input-malformed"]
    for label in labels + ["input-decline", "input-cancel"] * bool(_elicitations(origin)):
        # A state may be good for one use, so each answer gets an interim result of its own.
        interim = talk.ask("input-round", origin.method, bare(origin))
        if interim.interim:
            retry = talk.ask(label, origin.method, _retry(talk, label, interim))
            talk.barrier(after=retry)


def _with_capabilities(talk: Dialogue, label: str, origin: Exchange, declared: JsonObject) -> None:
    talk.ask(
        label, origin.method, {**bare(origin), "_meta": {META + "clientCapabilities": declared}}
    )


def _retry(talk: Dialogue, label: str, interim: Exchange) -> JsonObject:
    params = retry_params(talk, interim)
    given = params.get("inputResponses", {})
    refusal = {key: {"action": label.removeprefix("input-")} for key in _elicitations(interim)}
    responses = {
        "input-given": given,
        "input-extra": {**given, INVENTED: {"action": "decline"}},
        "input-missing": {},
        "input-malformed": dict.fromkeys(given, 5),
    }
    return {**params, "inputResponses": responses.get(label, {**given, **refusal})}


def _elicitations(interim: Exchange, mode: str | None = None) -> list[str]:
    asked = pairs(dig(interim.result, "inputRequests"))
    return [
        key
        for key, ask in asked
        if dig(ask, "method") == "elicitation/create" and mode in (None, dig(ask, "params", "mode"))
    ]


def _await_first_message(talk: Dialogue, subscription: Exchange) -> None:
    received = talk.recording.received
    talk.wait(
        lambda: talk.settled(subscription) or any(each.stream is subscription for each in received)
    )
