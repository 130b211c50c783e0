"""Which blocks each tool ran, and which of the rest it could have run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.volatile import remembered
from toolwitness_policies.inside import Block, Code
from toolwitness_policies.names import words_of
from toolwitness_policies.subjects import SUPERSEDED
from toolwitness_policies.trace import Step

_CHOOSES = ("==", "in")
_EXCLUDES = ("!=", "not in")


def unreached(tool: str, step: Step, explored: "Explored") -> list[Block]:
    """The blocks that a tool could run and in this step has not, for aiming calls at.

    First come those that do something, or lead to one that does; then those just beyond what ran.
    What other tools have `explored`, and their names, tell a dispatcher's branches apart.
    """
    blocks = explored.blocks
    ran = blocks.around(step.inside.blocks if step.inside else ())
    left = [block for block in explored.open_to(tool, ran) if block.id not in ran]
    acting = (block for block in left if explored.may_act(block))
    leading = {outer.id for block in acting for outer in blocks.outwards(block)}
    return sorted(left, key=lambda block: (block.id not in leading, block.parent not in ran))


class Explored:
    def __init__(self, steps: Iterable[Step], code: Code, listed: Iterable[str] = ()) -> None:
        self.blocks = Blocks(code)
        self.outside_calls: set[str] = set()
        self.runners: dict[str, Counter[str]] = defaultdict(Counter)
        """For each block, how many calls of each tool ran it."""
        self._ran: dict[str, set[str]] = defaultdict(set)
        self._possible: dict[str, list[Block]] = {}
        traced = ((s.call.tool if s.call else None, s.inside.blocks) for s in steps if s.inside)
        # A tool that is audited again would else seem to share its code with its former self.
        alike = Counter(pair for pair in traced if not (pair[0] or "").startswith(SUPERSEDED))
        for (tool, ids), calls in alike.items():
            ran = self.blocks.around(ids)
            (self.outside_calls if tool is None else self._ran[tool]).update(ran)
            for block_id in ran if tool is not None else ():
                self.runners[block_id][tool or ""] += calls
        self._tools = {*listed, *self._ran}
        self._spellings = {_spelt(name) for name in self._tools}

    def ran(self, tool: str) -> set[str]:
        return self._ran.get(tool, set())

    def is_shared(self, block: Block, tool: str) -> bool:
        return any(other != tool for other in self.runners.get(block.id, ()))

    def possible(self, tool: str) -> list[Block]:
        if tool not in self._possible:
            self._possible[tool] = self.open_to(tool, self.ran(tool))
        return self._possible[tool]

    def open_to(self, tool: str, ran: set[str]) -> list[Block]:
        """The blocks of the functions that it entered, without those that are other tools'."""
        entered = (blocks for name, blocks in self.blocks.of_function.items() if name in ran)
        return [block for blocks in entered for block in self._open_in(blocks, tool, ran)]

    def may_act(self, block: Block) -> bool:
        """It has a deed, or calls an own function that has one."""
        called = (f for each in block.operations for f in self.blocks.called(each.name, block))
        bodies = (*called, *self.blocks.defined_in.get(block.id, ()))
        inner = (b for body in bodies for b in self.blocks.of_function.get(body.id, ()))
        return any(each.deed for b in (block, *inner) for each in b.operations)

    def _open_in(self, function: list[Block], tool: str, ran: set[str]) -> Iterator[Block]:
        closed = set()
        selectors = {c.name for block in function for c in block.compared if c.value == tool}
        by_words = any(b.id in ran and _spelt(tool) in _spelt(b.condition) for b in function)
        for block in function:
            if block.id in ran or not (
                block.parent in closed
                or self._is_ruled_out(block, tool, selectors)
                or (by_words and self._names_another(block, tool))
                or self._is_another_tools_way(block, tool)
            ):
                yield block
            else:
                closed.add(block.id)

    def _is_ruled_out(self, block: Block, tool: str, selectors: set[str]) -> bool:
        """Its condition is about the tool's name: `case "other"`, or the `else` after them all."""
        tests = [c for c in block.compared if c.name in selectors]
        if chosen := {c.value for c in tests if c.operator in _CHOOSES}:
            return tool not in chosen
        if not any(c.operator in _EXCLUDES and c.value in self._tools for c in tests):
            return False
        # In `name != "other" and loan.old`, it is not the name that kept the tool out.
        return len(tests) == len(block.compared) or any(c.value == tool for c in tests)

    def _names_another(self, block: Block, tool: str) -> bool:
        """For names that come from another file: `case Tools.GET_LOAN`."""
        words = _spelt(block.condition)
        named = [name for name in self._spellings if name in words]
        is_a_choice = "==" in block.condition or " matches " in block.condition
        is_unresolved = is_a_choice and not block.compared
        return is_unresolved and bool(named) and max(named, key=len) != _spelt(tool)

    def _is_another_tools_way(self, block: Block, tool: str) -> bool:
        """Another tool runs it as a rule, so the tool decides. In a loop, the data does."""
        if any(outer.kind == "loop" for outer in self.blocks.outwards(block)):
            return False
        entries = self.runners.get(block.function, Counter())
        runs = self.runners.get(block.id, Counter())
        return any(2 * calls > entries[other] for other, calls in runs.items() if other != tool)


@remembered
def _spelt(text: str) -> str:
    return f" {' '.join(words_of(text, numbers=True)) or text} "
