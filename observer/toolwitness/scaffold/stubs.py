"""The `stubs` of a policy: those that it had, then the replies that the run learnt."""

from collections.abc import Sequence

from toolwitness.scaffold.lines import block, item, remark
from toolwitness.targets.learning.lessons import by_precedence
from toolwitness_policies.trace import JsonObject, Learnt
from toolwitness_policies.urls import normalise_url

_WHY = (
    "Replies with `guess` were made up until the server accepted them. "
    "Put in what the real API answers, and take `guess` away."
)


def stub_lines(learnt: Sequence[Learnt], given: list[JsonObject]) -> list[str]:
    # A later tool starts from an earlier one's reply and adds to it, so the last has it all.
    owners = {(each.method, each.url, each.request_body): each.tool for each in learnt}
    chosen = (e for e in learnt if owners[e.method, e.url, e.request_body] == e.tool)
    new = [_section(each) for each in by_precedence(chosen) if _can_be_written(each)]
    replaced = {_endpoint(section) for section in new}
    kept = [old for old in given if not (old.get("guess") and _endpoint(old) in replaced)]
    lines = block("stubs", map(item, (*kept, *new))) if kept or new else []
    return [*remark(_WHY), *lines] if new else lines


def _section(learnt: Learnt) -> JsonObject:
    optional = {
        "request_body": learnt.request_body,
        "times": learnt.times,
        "headers": dict(learnt.headers),
    }
    return {
        "url": learnt.url,
        "method": learnt.method,
        "guess": True,
        **{key: value for key, value in optional.items() if value},
        **({"json": learnt.json} if learnt.body is None else {"body": learnt.body}),
    }


def _endpoint(section: JsonObject) -> tuple[object, ...]:
    return tuple(section.get(key) for key in ("url", "method", "request_body"))


def _can_be_written(learnt: Learnt) -> bool:
    """A server can send a method or a host that a policy does not take."""
    try:
        normalise_url(learnt.url)
    except ValueError:
        return False
    return learnt.method.isascii() and learnt.method.isalpha()
