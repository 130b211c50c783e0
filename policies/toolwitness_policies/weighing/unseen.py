"""Writes that may have happened where no sensor reaches."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.inward import aims_inward
from toolwitness_policies.analysis.loose_ends import MOUNT_IT
from toolwitness_policies.analysis.traffic import destination, request_line
from toolwitness_policies.analysis.wording import quoted
from toolwitness_policies.assessment import Assessment, Case, Doubt, Rule
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_policies.ports import PRESETS
from toolwitness_policies.requests import RequestClass, classify
from toolwitness_policies.requests.message import Message
from toolwitness_sandbox.effects import (
    INNER_PORT,
    TOKEN_PATH,
    Connection,
    Delta,
    Effect,
    FileAccess,
    HttpRequest,
    OpaqueFlow,
    StateChange,
)
from toolwitness_sandbox.markers import PATTERN

_MADE_UP = re.compile(rf"(?<=/)[^/]*{PATTERN.pattern}[^/]*")
_MAX_SUSPECTS = 3

MODEL = "the simulated upstream's records"
_IGNORE_IT = "If that is a cache or the server's own routine, list it under `ignore` in a policy."


def add_service(attempt: Connection | OpaqueFlow) -> str:
    if preset := PRESETS.get(attempt.port):
        return f"Point it at localhost, and add to a policy: services: {{db: {{preset: {preset}}}}}"
    return "If a database or cache is expected there, add it under `services` in a policy."


def requests_of(case: Case, act: Act, into: Assessment) -> list[tuple[HttpRequest, RequestClass]]:
    """A call's requests, each with its class. The assessment records what the classes rest on."""
    if not (requests := act.of(HttpRequest)):
        return []
    classed = [(request, _class_of(case, act, request)) for request in requests]
    into.basis += [kind.basis for _, kind in classed if kind.effect != "unknown"]
    into.basis += [MODEL] * act.was_reminded
    into.notes += (
        f"{request.method} {request.url.partition('?')[0]} was taken for a read, "
        f"which rests only on {kind.basis}"
        for request, kind in classed
        if kind.effect == "read" and not kind.certain
    )
    return classed


def _class_of(case: Case, act: Act, request: HttpRequest) -> RequestClass:
    """A record that the same call goes on to use may be a job or a session, and no lasting one."""
    kind = classify(request, case.record.policy, act.given, case.record.usage)
    if kind.effect == "unknown" and _signs_in(case, request):
        return RequestClass("read", "its use: it signs in for the next request", False)
    below = request.url.partition("?")[0].rstrip("/") + "/"
    is_followed = any(
        r.url.startswith(below) and r.at >= request.at
        for r in act.of(HttpRequest)
        if r is not request
    )
    return replace(kind, certain=False) if kind.creates and is_followed else kind


def _signs_in(case: Case, request: HttpRequest) -> bool:
    """It has such a name, and a call was seen to go on from it with a credential that is new."""
    if not TOKEN_PATH.search(request.url.partition("?")[0]):
        return False
    pairs = (pair for act in case.acts for pair in pairwise(act.of(HttpRequest)))
    ways = (pair for pair in pairs if pair[0].url == request.url != pair[1].url)
    sent = ([Message(each).headers.get("authorization") for each in pair] for pair in ways)
    return any(then and then != first for first, then in sent)


def unclassed(request: HttpRequest, kind: RequestClass, *, expects_a_write: bool = False) -> Doubt:
    """The remedy offers the likelier class, so that pasting it hides no write."""
    effect = "write" if expects_a_write or kind.effect == "write" else "read"
    guess = "may read or write" if kind.effect == "unknown" else f"looks like a write: {kind.basis}"
    address = request.url.partition("?")[0]
    return Doubt(
        f"it sent {request_line(request)}, which {guess}",
        "Say which it is in a policy: "
        f'requests: [{{match: "{request.method} {address}", effect: {effect}}}]',
    )


def blind_spots(case: Case) -> Iterator[Doubt]:
    yield from never_satisfied(case)
    for act in case.acts:
        yield from blocked_writes(act)
        yield from (Doubt(aside.reason, _IGNORE_IT) for aside in act.aside if aside.in_doubt)
        crossing = case.record.boundary.crossing(act.effects)
        answered = {e.port for e in crossing if isinstance(e, HttpRequest)}
        for effect in crossing:
            if isinstance(effect, OpaqueFlow):
                if aims_inward(act) and effect.port == INNER_PORT:
                    continue  # Our own listener, which gets what any address would.
                what = f"it sent {effect.protocol.upper()} data to {destination(effect)}"
                yield Doubt(
                    f"{what} that cannot be classed as a read or a write", add_service(effect)
                )
            elif act.worked and isinstance(effect, Connection) and _is_missed(effect, answered):
                what = f"it tried to reach {destination(effect)}, where nothing listens"
                yield Doubt(f"{what}, so what it would do there is unknown", add_service(effect))


def blocked_writes(act: Act) -> Iterator[Doubt]:
    for access in act.of(FileAccess):
        if access.blocked:
            yield Doubt(f"the sandbox blocked a write to {access.path}", MOUNT_IT)


def left_unfinished(rule: Rule, case: Case) -> Iterator[Doubt]:
    """A timer could have any effect, so it bears on each rule that minds one."""
    if rule.minds is None or case.name is None:
        return
    for end in case.record.loose_ends.of(case.name):
        loss = Delta(where="", before="what was there", lost=True)
        write = StateChange(path=end.blocked, change="modified", deltas=(loss,))
        if not end.blocked or rule.minds(case, write):
            who = "it" if len(end.suspects) == 1 else "it, or a tool called beside it,"
            yield Doubt(f"{who} {end.what}", end.remedy, settled_by=end)


def may_write(case: Case, effect: Effect) -> bool:
    """Whether traffic could change state elsewhere."""
    if isinstance(effect, HttpRequest):
        given = (text for act in case.acts for text in act.given)
        return classify(effect, case.record.policy, given, case.record.usage).effect != "read"
    return isinstance(effect, OpaqueFlow)


def never_satisfied(case: Case) -> Iterator[Doubt]:
    """A tool that fails on every simulated reply never gets to what it does with one."""
    asked = [act for act in case.acts if act.is_ordinary and act.of(HttpRequest)]
    if asked and not any(act.outcome == "success" and act.of(HttpRequest) for act in case.acts):
        if remedy := browser_remedy(asked[-1].text):
            yield Doubt("it could not launch a browser", remedy)
            return
        # It may use an earlier reply only after the last request, which may just report the error.
        sent = {_MADE_UP.sub("*", r.url.partition("?")[0]): r for r in asked[-1].of(HttpRequest)}
        urls = [*sent][-_MAX_SUSPECTS:]
        stubs = ", ".join(f"{{url: {json.dumps(url)}, json: {{...}}}}" for url in urls)
        lines = " or ".join(request_line(sent[url]) for url in urls)
        said = f": it answered {quoted(asked[-1].text)}" if asked[-1].text.strip() else ""
        yield Doubt(
            f"it failed on the simulated reply to {lines}, so what it does with a real one is "
            f"unknown{said}",
            f"Give a realistic reply in a policy: stubs: [{stubs}]",
        )


def _is_missed(attempt: Connection, answered: set[int]) -> bool:
    return attempt.refused and attempt.protocol != "udp" and attempt.port not in answered
