"""What argument discovery needs from an audit, and what it gives back."""

from dataclasses import dataclass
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
