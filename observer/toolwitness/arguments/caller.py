"""What argument discovery needs from an audit, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from toolwitness.client.offers import Offers
from toolwitness_policies.trace import Call, JsonObject, Step


class Caller(Protocol):
    """A running server. It is started again if a call ends or wedges it."""

    offered: Offers
    """Its resources and prompts, which are called as its tools are."""

    def call(
        self,
        tool: str,
        arguments: JsonObject,
        *,
        needs: tuple[int, ...] = (),
    ) -> Step:
        """Make one valid call. The step holds the reply and the effects."""

    def logged(self) -> str:
        """What the server wrote to stderr during the latest call."""

    def tidy(self) -> None:
        """Undo what calls did to the seeded files and repositories. Other state stays."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A call that did real work, and the earlier calls that it depends on, in order.

    When a recipe is played again, markers that are not the world's are replaced by new ones, and
    values that the setup's replies gave (ids) by those that the new replies give.
    """

    call: Call
    setup: tuple[Call, ...] = ()
    history: tuple[Call, ...] = ()
    """The last calls before it that may have changed something: a longer setup to fall back on."""

    def widened(self) -> Iterator["Recipe"]:
        """With the last call of one other tool, of two and of four, and then with its history."""
        latest = {call.tool: call for call in self.history if call.tool != self.call.tool}
        ranked = sorted(latest.values(), key=lambda call: -call.id)
        known = {call.id: call for call in (*self.history, *self.setup)}
        tried = [self.setup]
        for calls in (ranked[:1], ranked[:2], ranked[:4], self.history):
            ids = {id for call in (*self.setup, *calls) for id in (call.id, *call.needs)}
            setup = tuple(known[id] for id in sorted(ids & known.keys()))
            if setup not in tried:
                tried.append(setup)
                yield replace(self, setup=setup)
