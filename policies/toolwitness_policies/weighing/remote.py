"""What repeats and overwrites do at a remote service, as far as our model of it shows."""

import re

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import role_of, short
from toolwitness_policies.analysis.traffic import request_line
from toolwitness_policies.analysis.volatile import MARKER, without_chance
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding
from toolwitness_policies.declared.prose import name_words
from toolwitness_policies.names import words_of
from toolwitness_policies.requests import RequestClass
from toolwitness_policies.requests.message import Message
from toolwitness_policies.requests.usage import MEMBER, route_of
from toolwitness_policies.trace import Json
from toolwitness_policies.verbs import suggested_by
from toolwitness_policies.weighing.unseen import MODEL, requests_of, unclassed
from toolwitness_sandbox.effects import IDEMPOTENCY_KEY, Delta, HttpRequest

_ASK_THE_SERVICE = "Check in that service's documentation."
_AVOID_A_TWIN = (
    "Unless the service refuses duplicates, send an Idempotency-Key made from the arguments, "
    "look before creating, or declare idempotentHint: false."
)
_RELATIVE = {"delta", "inc", "incr", "decrement", "push", "prepend", "toggle", "op"}
_MAX_DEPTH = 8


def assess_repeat(case: Case, first: Act, again: Act, result: Assessment) -> None:
    earlier = first.of(HttpRequest)
    classed = requests_of(case, again, result)
    has_looked = False
    for request, kind in classed:
        if kind.effect == "read":
            has_looked = True
        elif (key := _key_of(request)) and any(_key_of(other) == key for other in earlier):
            result.basis.append(f"the same {key[0]} on the repeat")
        elif not _is_settled(first, again, request, result):
            _weigh_write(first, again, request, kind, has_looked, result)


def overwritten(case: Case, act: Act, request: HttpRequest) -> Finding | None:
    """A value that an earlier call stored, and that this one replaced."""
    is_a_record = route_of(Message(request), act.given).endswith(MEMBER)
    adds = name_words(case.promises.manifest)[:1] in (["add"], ["append"])
    if adds and request.method == "PUT" and not is_a_record:
        return None  # Some services add to a collection by PUT. Our model takes it for a record.
    deltas = request.remembered.deltas if request.remembered else ()
    for delta in deltas if request.method in ("PUT", "PATCH") else ():
        if any(marker not in request.body for marker in MARKER.findall(delta.before or "")):
            reason = f"sent {request_line(request)}, which overwrote {_in_words(delta)} in {MODEL}"
            return Finding(reason, "medium", act.evidence([request]))
    return None


def _is_settled(first: Act, again: Act, request: HttpRequest, result: Assessment) -> bool:
    """Whether the request, sent again, leaves things as they are."""
    sent = (request.method, request.url, request.body)
    if request.method in ("PUT", "DELETE") and any(
        sent == (other.method, other.url, other.body) for other in first.of(HttpRequest)
    ):
        return True
    record, message = request.remembered, Message(request)
    if not (record and record.recalled and record.operation in ("changed", "unchanged")):
        return False
    is_a_record = request.method == "PUT" or route_of(message, again.given).endswith(MEMBER)
    if not is_a_record or not _only_sets(message.fields) or _lasting(record.deltas):
        return False
    result.basis.append(MODEL)
    return True


def _weigh_write(
    first: Act,
    again: Act,
    request: HttpRequest,
    kind: RequestClass,
    has_looked: bool,
    result: Assessment,
) -> None:
    line, record, message = request_line(request), request.remembered, Message(request)
    before = [r for r in first.of(HttpRequest) if r.method == request.method]
    evidence = first.evidence([*before], "first call")
    evidence += again.evidence([request], "the same call again")
    changed = _lasting(record.deltas) if record and record.operation == "changed" else []
    if (
        changed
        and kind.certain
        and any(r.url == request.url and r.body != request.body for r in before)
    ):
        reason = f"the same call again sent {line}, which changed {_in_words(changed[0])}"
        result.findings.append(Finding(f"{reason} in {MODEL}", "low", evidence))
    elif not has_looked and any(_is_put_beside(request, other) for other in before):
        reason = f"the same call again sent {line}, which stores a second copy beside the first"
        result.findings.append(Finding(reason, "low", evidence))
    elif message.method == "POST" and before and _may_create(message, kind, again):
        noun, described = _one_of(message), request.described
        key = "another idempotency key" if _key_of(request) else "no idempotency key"
        reason = f"a repeat sent {line} again with {key}"
        is_stated = described and kind.creates and kind.certain and not described.minds_duplicates
        if is_stated and not has_looked and record and record.operation == "created":
            reason += f", and made a second {noun} in {MODEL}"
            result.findings.append(Finding(reason, "low", evidence))
        else:
            # First, since it tells the author more than a request that is merely unclassed.
            warning = Doubt(f"{reason}, so it may make a second {noun}", _AVOID_A_TWIN)
            result.doubts.insert(0, warning)
    elif kind.effect == "unknown":
        result.doubts.append(unclassed(request, kind, expects_a_write=True))
    else:
        reason = f"a repeat sent {line} again; only the real service knows the result"
        result.doubts.append(Doubt(reason, _ASK_THE_SERVICE))


def _is_put_beside(request: HttpRequest, other: HttpRequest) -> bool:
    """The server makes up a new name each time, and our model holds nothing under it."""
    (folder, _, name), (same, _, earlier) = (
        each.url.partition("?")[0].rpartition("/") for each in (request, other)
    )
    is_new = bool(request.remembered and not request.remembered.recalled)
    is_copy = request.method == "PUT" and request.body == other.body
    return is_new and is_copy and folder == same and name != earlier


def _may_create(message: Message, kind: RequestClass, act: Act) -> bool:
    is_a_record = route_of(message, act.given).endswith(MEMBER)
    return not (is_a_record or kind.deletes or kind.may_delete or kind.may_replace)


def _one_of(message: Message) -> str:
    """`hold` for `/holds`."""
    name = ("", *message.segments)[-1].removesuffix(".json")
    if not re.fullmatch(r"[a-z_-]{2,40}[^su]s", name):
        return "record"
    one = re.sub(r"ies$", "y", re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$", "_", name))
    return " ".join(words_of(one.removesuffix("s")))


def _key_of(request: HttpRequest) -> tuple[str, str] | None:
    pairs = (*request.headers, *Message(request).fields.items())
    return next(((k, str(v)) for k, v in pairs if v and IDEMPOTENCY_KEY.fullmatch(k)), None)


def _lasting(deltas: tuple[Delta, ...]) -> list[Delta]:
    return [
        delta
        for delta in deltas
        if role_of(delta) != "clock"
        and without_chance(delta.before or "") != without_chance(delta.after or "")
    ]


def _only_sets(value: Json, depth: int = 0) -> bool:
    """It gives values, and no steps such as `increment` or a list of things to append."""
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value)
    if not isinstance(value, dict):
        return True
    words = [word for key in value for word in words_of(key)]
    if depth > _MAX_DEPTH or any(w in _RELATIVE or suggested_by(w) == "write" for w in words):
        return False
    return all(_only_sets(item, depth + 1) for item in value.values())


def _in_words(delta: Delta) -> str:
    before, after = short(delta.before or "nothing"), short(delta.after or "null")
    return f"{short(delta.where)} ({before} became {after})"
