"""One try at a call or a start, and the replies that it was given."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from toolwitness.targets.learning.demands import Demand, Path, demands_in
from toolwitness.targets.learning.routes import Route, is_rpc, route_of
from toolwitness.targets.learning.trees import ABSENT, MAX_DEPTH, at, paths_in, put
from toolwitness_policies.analysis.made_up import SAMPLE
from toolwitness_policies.inside import Comparison, Inside, Wanted
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.markers import PATTERN
from toolwitness_sandbox.network.stubs import request_values

Place = tuple[Route, Path]

_MAX_ROUTES = 8
_MAX_PLACES = 3000
_FILE_ERROR = re.compile(r"\bE(?:NOTDIR|ISDIR|NOENT|EXIST)\b|\[Errno \d+\]")
_OURS = re.compile(rf"{SAMPLE}|2024-01-15")


@dataclass(frozen=True)
class Text:
    """A reply that is not JSON."""

    body: str
    kind: str


@dataclass(frozen=True)
class Draft:
    replies: Mapping[Route, Json] = field(default_factory=dict)
    changed: tuple[Place, ...] = ()
    """The latest first."""
    open: frozenset[Place] = frozenset()
    """Values that are objects only so that the tracer can show what is wanted of them."""
    once: frozenset[Route] = frozenset()
    """Listings that are read until they are empty."""

    def at(self, place: Place) -> Json:
        return at(self.replies.get(place[0]), place[1])

    def put(self, place: Place, value: Json, *, is_open: bool = False) -> "Draft":
        route, path = place
        if len(path) > MAX_DEPTH or (value is ABSENT and not path):
            return self
        settled = {(r, p) for r, p in self.open if r == route and p[: len(path)] == path[: len(p)]}
        inner = (*path, 0) if isinstance(value, list) else path
        is_open = is_open and isinstance(at(value, inner[len(path) :]), dict)
        return replace(
            self,
            replies={**self.replies, route: put(self.replies.get(route), path, value)},
            changed=(place, *(other for other in self.changed if other != place)),
            open=(self.open - settled) | ({(route, inner)} if is_open else set()),
        )


@dataclass(frozen=True, kw_only=True)
class Round:
    accepted: bool
    said: str
    """The reply, or else all that the server printed."""
    requests: tuple[HttpRequest, ...]
    arguments: JsonObject = field(default_factory=dict)
    logged: str = ""
    inside: Inside | None = None
    compared: tuple[Comparison, ...] = ()
    """The constants in the functions that ran."""
    picks: tuple[Comparison, ...] = ()
    """What they pick items from a list by."""
    source: str = ""
    """The text of those functions."""
    is_last: bool = False
    """It cost too much for another to follow."""
    _echoes: dict[Route, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def routes(self) -> dict[Route, HttpRequest]:
        """Those that we are free to answer, the latest first."""
        found: dict[Route, HttpRequest] = {}
        for request in reversed(self.requests):
            if request.answered_by not in ("stub", "fault") and len(found) < _MAX_ROUTES:
                is_plain = request.status in range(200, 300) and request.method != "OPTIONS"
                if is_plain or request.answered_by == "learnt":
                    found.setdefault(route_of(request, self.arguments), request)
        return found

    @cached_property
    def demands(self) -> list[Demand]:
        return [] if self.accepted else demands_in(self.said) or demands_in(self.logged)

    @property
    def read_last(self) -> list[Wanted]:
        """The field that the code found, if it looked for none after that."""
        return [want for want in self.inside.wanted[-1:] if want.found] if self.inside else []

    def holders_of(self, field: str) -> list[str]:
        """The fields of which the code reads this one: `addr`, from `provider.addr.display`."""
        found = re.findall(rf"\.(\w+)\.{re.escape(field)}\b", self.source)
        return list(dict.fromkeys(found))

    @property
    def shows_data(self) -> bool:
        return bool(_OURS.search(self.said))

    @property
    def blames_a_path(self) -> bool:
        """It got as far as a file that an argument names. No other reply would mend that."""
        paths = (text for text in strings_in(self.arguments) if "/" in text)
        is_named = not self.accepted and any(path in self.said for path in paths)
        return is_named and bool(_FILE_ERROR.search(self.said))

    @cached_property
    def signature(self) -> object:
        """The same for two rounds that ended in the same way."""
        words = re.sub(r"\d{2,}|[0-9a-f-]{16,}", "0", PATTERN.sub("", self.said[-3000:]))
        # An error may quote the whole reply.
        said = tuple(self.demands) or re.sub(r"[{\[].*", "", words, flags=re.S)
        said = words if self.accepted else said
        inside = self.inside or Inside()
        wanted = frozenset((want.path, want.type, want.found) for want in inside.wanted)
        return said, frozenset(self.routes), wanted, frozenset(inside.blocks)

    def echoes(self, route: Route) -> dict[str, str]:
        """For each value that the call put in its request, the key that follows it in a stub."""
        request, given = self.routes[route], set(strings_in(self.arguments))
        values = request_values(route.url, request.url, request.body.encode("utf-8", "replace"))
        return {
            part: f"{{{{{name}}}}}"
            for name, value in values.items()
            for part in str(value).split(",")
            if re.fullmatch(r"[\w.-]+", name)
            and (part in given or PATTERN.search(part) or name.lower().endswith("ids"))
        }

    def path_for(self, route: Route, path: Path) -> Path:
        if route not in self._echoes:
            self._echoes[route] = self.echoes(route)
        echoes = self._echoes[route]
        return tuple(0 if isinstance(part, int) else echoes.get(part, part) for part in path)

    def meant_by(self, want: Wanted) -> list[Route]:
        """The replies that the tracer may speak of, the likeliest first."""
        length, before = want.reply
        alike = [route_of(r, self.arguments) for r in self.requests[:99] if len(r.reply) == length]
        ordered = dict.fromkeys([*alike[before : before + 1], *reversed(alike)] or self.routes)
        return [route for route in ordered if route in self.routes]

    def answered(self, draft: Draft) -> Draft:
        """The draft, with the replies that came from elsewhere."""
        given = {r: _parsed(q.reply) for r, q in self.routes.items() if r not in draft.replies}
        return replace(draft, replies={**given, **draft.replies})

    def places(self, draft: Draft) -> Iterator[Place]:
        """All that there are, the likeliest cause of an error first."""
        last = [w for w in reversed(self.inside.wanted) if w.found] if self.inside else []
        read = [(route, self.path_for(route, w.path)) for w in last for route in self.meant_by(w)]
        roots: list[Place] = [(route, ()) for route in self.routes]
        changed = [
            (route, inner)
            for route, path in draft.changed
            for inner in (
                (path, (*path, 0)) if isinstance(draft.at((route, path)), list) else [path]
            )
        ]
        rest = [(route, path) for route in self.routes for path in paths_in(draft.replies[route])]
        # The envelope of JSON-RPC is fixed.
        known = {p for p in rest if p[1][:1] == ("result",) or not is_rpc(self.routes[p[0]])}
        places = dict.fromkeys([*read, *changed, *roots, *rest[:_MAX_PLACES]])
        return (place for place in places if place in known)


def _parsed(reply: str) -> Json:
    try:
        return json.loads(PATTERN.sub(f"{SAMPLE}text", reply))
    except (ValueError, RecursionError):
        return Text(reply, "")
