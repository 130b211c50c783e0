"""Finds the tool that a server needs called first, by comparing replies and not by reading them.

A gate is a reply that most tools give, whatever they are sent. The call after which it is no longer
given has opened it.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from toolwitness.arguments.profile import Role
from toolwitness.arguments.quality import Quality
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.search import Search
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call

_MAX_KNOCKS = 12


@dataclass(frozen=True)
class Gate:
    reply: str
    held: list[Search]
    knock: tuple[Search, Draft]
    """A call that was held and made up no id, so only the gate can change its reply."""


class Gates:
    def __init__(self) -> None:
        self._replies: dict[Search, set[str]] = defaultdict(set)
        self._knocks: dict[Search, Draft] = {}
        self._tested: Counter[str] = Counter()

    def note(self, search: Search, draft: Draft, call: Call, result: Quality) -> None:
        if not search.tool.is_tool:
            return
        self._replies[search].add("" if result in (Quality.SENT, Quality.SHOWN) else _said(call))
        if not any(pick.is_guess for pick in draft.picks):
            self._knocks.setdefault(search, draft)

    def holds(self, search: Search) -> bool:
        """Its arguments made no difference to another tool, which was told the same."""
        return any(search in held and held[1:] for held in self._alike().values())

    def asks_for(self, search: Search) -> bool:
        """Several tools were told to call this one, and its name says that it opens something."""
        return search.tool.role is Role.OPENS and any(
            search.tool.name in reply for reply, held in self._alike().items() if held[1:]
        )

    def to_test(self, caller: Search) -> Gate | None:
        """The gate that this tool's success may have opened."""
        for reply, held in self._alike().items():
            held = [search for search in held if search is not caller]
            knocks = [search for search in held if search in self._knocks]
            is_general = len(held) >= max(2, (len(self._replies) - 1) / 2)
            if is_general and knocks and _is_a_refusal(held) and self._tested[reply] < _MAX_KNOCKS:
                self._tested[reply] += 1
                search = min(
                    knocks, key=lambda s: (s.tool.role is not Role.READS, len(s.tool.required))
                )
                return Gate(reply, held, (search, self._knocks[search]))
        return None

    def has_opened(self, gate: Gate, knock: Call) -> bool:
        if knock.silence or _said(knock) == gate.reply:
            return False
        self._replies.clear()
        self._knocks.clear()
        return True

    def _alike(self) -> dict[str, list[Search]]:
        found = defaultdict(list)
        for search, (reply, *others) in self._replies.items():
            if reply and not others:
                found[reply].append(search)
        return found


def _said(call: Call) -> str:
    return reply_text(call)[:2000].replace(call.tool, "")


def _is_a_refusal(held: list[Search]) -> bool:
    """Readers may all find nothing, and writers all say `OK`. Both say the same only to refuse."""
    kinds = {search.tool.role is Role.READS for search in held}
    return len(kinds) > 1 or not any(search.quality for search in held)
