"""The search for replies that a server accepts: depth first, for as long as its answers change."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from toolwitness.targets.learning.moves import after_a_failure, after_a_success
from toolwitness.targets.learning.rounds import Draft, Round

_MAX_SIZE = 60_000


@dataclass(frozen=True)
class Try:
    draft: Draft
    seen: Round

    def moves(self) -> Iterator[Draft]:
        move = after_a_success if self.seen.accepted else after_a_failure
        return move(self.draft, self.seen) if self.seen.routes else iter(())

    def is_better_than(self, other: "Try") -> bool:
        new, old = self.seen, other.seen
        if new.accepted != old.accepted:
            return new.accepted
        if not new.accepted:
            return _progress(new) > _progress(old)
        if new.shows_data != old.shows_data:
            return new.shows_data
        is_shorter = 2 * len(new.said) < len(old.said) and len(new.routes) <= len(old.routes)
        return new.signature != old.signature and not (is_shorter and new.shows_data)


def search(
    start: Draft, first: Round, attempt: Callable[[Draft], Round], rounds: int, patience: int
) -> Try:
    """The best try, after at most `rounds` more, or `patience` in a row that show nothing new."""
    best = Try(first.answered(start), first)
    pending = [best.moves()]
    tried, endings = {_key(best.draft)}, {first.signature}
    fruitless = 0
    while pending and rounds > 0 and fruitless < patience:
        if (draft := next(pending[-1], None)) is None:
            pending.pop()
            continue
        if (key := _key(draft)) in tried or len(key) > _MAX_SIZE:
            continue
        tried.add(key)
        rounds -= 1
        seen = attempt(draft)
        latest = Try(seen.answered(draft), seen)
        if seen.blames_a_path:  # Discovery goes on from here, with another path.
            return latest
        tried.add(_key(latest.draft))
        is_new = seen.signature not in endings
        endings.add(seen.signature)
        fruitless = 0 if is_new else fruitless + 1
        if latest.is_better_than(best) and (is_new or not best.seen.accepted):
            best = latest
            if seen.accepted:
                pending.clear()
        if seen.is_last:
            break
        if is_new and (best is latest or not seen.accepted):
            pending.append(latest.moves())
    return best


def _progress(seen: Round) -> tuple[int, int]:
    return len(seen.routes), len(seen.inside.blocks) if seen.inside else 0


def _key(draft: Draft) -> str:
    replies = sorted((repr(route), reply) for route, reply in draft.replies.items())
    return json.dumps([replies, sorted(map(repr, draft.once))], sort_keys=True, default=repr)
