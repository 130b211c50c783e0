"""What an audit has learnt so far, as stubs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from toolwitness.targets.learning.rounds import Draft, Round, Text
from toolwitness.targets.learning.routes import Route, is_rpc
from toolwitness.targets.learning.search import search
from toolwitness.targets.upstream.documents import JSON, encode_json, encode_text
from toolwitness_policies.trace import Learnt
from toolwitness_sandbox.network.variations import emptied
from toolwitness_sandbox.spec import Stub, Upstream

START_UP = ""
_ROUNDS = 60
_PATIENCE = 14
# Each of these rounds is a start of the server.
_ROUNDS_AT_START_UP = 12
_PATIENCE_AT_START_UP = 4


class Lessons:
    """Each tool keeps the replies that it learnt, so that no later lesson can break its calls."""

    def __init__(self) -> None:
        self.learnt: tuple[Learnt, ...] = ()
        self._stubs: tuple[object, dict[str, tuple[list[Stub], list[Stub]]]] = (), {}
        self._spent: dict[str, int] = {}
        self._endings: set[tuple[str, object]] = set()

    def applied(self, upstream: Upstream, tool: str = START_UP) -> Upstream:
        """The tool's own replies come first. The others may serve its other calls."""
        learnt, stubs = self._stubs
        if learnt is not self.learnt:  # It is asked before every call, and seldom changes.
            learnt, stubs = self._stubs = self.learnt, {}
        if tool not in stubs:
            chosen = self._for(tool)
            own = [_stub(each) for each in chosen if each.tool == tool]
            stubs[tool] = own, [_stub(each) for each in chosen if each.tool != tool]
        own, others = stubs[tool]
        return replace(upstream, learnt=(*own, *upstream.learnt, *others))

    def learn(self, tool: str, first: Round, again: Callable[[], Round]) -> Round:
        """Try `again` under other replies, and keep the best. Returns the round that they gave."""
        if not first.routes or first.is_last or (tool, first.signature) in self._endings:
            return first
        before = self.learnt
        known = self._draft(tool, first)
        given = dict(first.answered(Draft()).replies)
        rpc = {route for route, request in first.routes.items() if is_rpc(request)}

        def keep(draft: Draft) -> None:
            changed = {route for route, _ in draft.changed} | draft.once | set(known.replies)
            new = list(_learnt(tool, draft, changed, rpc))
            kept = (e for e in before if e.tool != tool or _route(e) not in changed)
            self.learnt = (*kept, *new)

        def attempt(draft: Draft) -> Round:
            self._spent[tool] = self._spent.get(tool, 0) + 1
            keep(draft)
            seen = again()
            rpc.update(route for route, request in seen.routes.items() if is_rpc(request))
            return seen

        rounds = (_ROUNDS if tool else _ROUNDS_AT_START_UP) - self._spent.get(tool, 0)
        start = replace(known, replies=given | dict(known.replies))
        best = search(start, first, attempt, rounds, _PATIENCE if tool else _PATIENCE_AT_START_UP)
        keep(best.draft)
        self._endings.add((tool, best.seen.signature))
        return best.seen

    def _for(self, tool: str) -> list[Learnt]:
        """For each endpoint the replies of one tool, the most particular endpoints first."""
        owners = {_route(each): each.tool for each in self.learnt if tool or not each.tool}
        owners |= {_route(each): tool for each in self.learnt if each.tool == tool}
        return by_precedence(e for e in self.learnt if owners.get(_route(e)) == e.tool)

    def _draft(self, tool: str, first: Round) -> Draft:
        """As they were written, since the reply that was sent has the request's values in it."""
        chosen = [each for each in reversed(self._for(tool)) if _route(each) in first.routes]
        return Draft(
            {
                _route(e): e.json if e.body is None else Text(e.body, e.headers[0][1])
                for e in chosen
            },
            once=frozenset(_route(each) for each in chosen if each.times),
        )


def by_precedence(learnt: Iterable[Learnt]) -> list[Learnt]:
    return sorted(learnt, key=lambda e: ("*" in e.url, e.url.count("{"), -len(e.request_body)))


def _learnt(tool: str, draft: Draft, routes: set[Route], rpc: set[Route]) -> Iterator[Learnt]:
    for route, reply in draft.replies.items():
        if route not in routes:
            continue
        stub = Learnt(tool=tool, **vars(route))
        if isinstance(reply, Text):
            yield replace(stub, body=reply.body, headers=(("content-type", reply.kind),))
            continue
        if route in rpc and isinstance(reply, dict):
            reply = reply | {"id": "{{id}}"}
        if route in draft.once:
            yield replace(stub, json=reply, times=1)
            reply = emptied(reply)
        yield replace(stub, json=reply)


def _route(learnt: Learnt) -> Route:
    return Route(learnt.method, learnt.url, learnt.request_body)


def _stub(learnt: Learnt) -> Stub:
    return Stub(
        url=learnt.url,
        method=learnt.method,
        request_body=learnt.request_body,
        times=learnt.times,
        headers=learnt.headers or (("content-type", JSON),),
        body=encode_json(learnt.json) if learnt.body is None else encode_text(learnt.body),
    )
