"""A tool's source for a reader: which lines ran, and the effects that each one had."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from toolwitness.render.phrases import describe_effect
from toolwitness_policies.analysis.sites import own_frame, stack_of
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.assessment import explored_in
from toolwitness_policies.inside import Block, Place
from toolwitness_policies.report import ToolResult
from toolwitness_policies.trace import Step, Trace
from toolwitness_sandbox.effects import Connection, DnsQuery, Effect, FileAccess

_MAX_LINES = 300
"""For a tool. Its own functions come first."""
_EFFECTS_A_STEP = 30
_EFFECTS_A_LINE = 2


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    state: Literal["run", "partly", "unrun"]
    effects: tuple[str, ...]
    opens: str
    """What it would do, if it is open code."""
    follows_a_gap: bool


@dataclass(frozen=True)
class Function:
    file: str
    name: str
    is_shared: bool
    is_rebuilt: bool
    lines: list[Line]


@dataclass(frozen=True)
class Listing:
    functions: list[Function]
    left_out: int


class Listings:
    def __init__(self, trace: Trace) -> None:
        self._explored = explored_in(trace)
        self._blocks = self._explored.blocks
        self._steps: dict[str, list[Step]] = defaultdict(list)
        for step in (step for run in trace.runs for step in run.steps):
            if step.call and step.inside:
                self._steps[step.call.tool].append(step)

    def of(self, tool: ToolResult) -> Listing:
        explored, effects = self._explored, self._effects(tool.name)
        possible = explored.possible(tool.name)
        ran = (block for block in possible if block.id in explored.ran(tool.name))
        own = {block.function for block in ran if not explored.is_shared(block, tool.name)}
        bodies = [block for block in possible if not block.parent]
        entered = {body.id for body in bodies}
        bodies = [body for body in bodies if not self._is_inside(body, entered)]
        acting = {block.function for place in effects if (block := self._blocks.at(place))}
        bodies.sort(key=lambda body: (body.id not in own, body.id not in acting))
        functions, room = [], _MAX_LINES
        for body in bodies:
            if room <= 0:
                break
            lines = list(self._lines(body, tool, {block.id for block in possible}, effects))
            file, is_shared = body.place.file, explored.is_shared(body, tool.name)
            is_rebuilt = file in self._blocks.code.rebuilt
            functions.append(Function(file, body.name, is_shared, is_rebuilt, lines[:_MAX_LINES]))
            room -= len(lines)
        return Listing(functions, len(bodies) - len(functions))

    def _is_inside(self, body: Block, entered: set[str]) -> bool:
        around = self._blocks.by_id.get(body.within)
        return around is not None and around.function in entered

    def _effects(self, tool: str) -> dict[Place, dict[str, str]]:
        """Only what the sensors saw, and one example of each kind."""
        found: dict[Place, dict[str, str]] = defaultdict(dict)
        for step in self._steps[tool]:
            for effect in filter(_is_telling, step.window.effects[:_EFFECTS_A_STEP]):
                if stack := stack_of(effect, step, self._blocks):
                    text = describe_effect(effect)
                    kind = shape(text if effect.kind == "state" else " ".join(text.split()[:2]))
                    for place in (stack[0], own_frame(stack, tool, self._explored)):
                        found[place].setdefault(kind, text)
        return found

    def _lines(
        self,
        body: Block,
        tool: ToolResult,
        possible: set[str],
        effects: dict[Place, dict[str, str]],
    ) -> Iterator[Line]:
        file, ran = body.place.file, self._explored.ran(tool.name)
        opens = {line.line: line.effect for line in tool.open_code if line.file == file}
        others = (b for b in self._blocks.of_function[body.id] if b.id not in possible)
        hidden = {b.head for b in others if b.kind != "rest" and b.condition}
        hidden -= {self._blocks.by_id[name].head for name in possible}
        first = last = max(body.head, 1)
        for number, text in enumerate(self._blocks.lines(file)[first - 1 : body.last_line], first):
            place = Place(file=file, line=number)
            block = (self._blocks.at(place) if number >= body.place.line else None) or body
            is_anothers = block.function in ran and block.id not in possible
            if is_anothers or number in hidden or not text.strip():
                last += last == number - 1 and not text.strip()
                continue
            shares_a_line = block.head == number and (block.parent or block.within) in ran
            yield Line(
                number,
                text,
                "run" if block.id in ran else "partly" if shares_a_line else "unrun",
                tuple(effects.get(place, {}).values())[:_EFFECTS_A_LINE],
                opens.get(number, ""),
                follows_a_gap=number > last + 1,
            )
            last = number


def _is_telling(effect: Effect) -> bool:
    """A request says all that its look-up does, and a change all that opening its file does."""
    if isinstance(effect, FileAccess):
        return effect.existed and effect.operation in ("read", "list")
    return not isinstance(effect, DnsQuery) and not (
        isinstance(effect, Connection) and not effect.refused
    )
