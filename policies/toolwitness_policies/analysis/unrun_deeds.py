"""What the blocks that a tool did not run would do. No general analysis: names and literals."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolwitness_policies.analysis.unreached import Explored
from toolwitness_policies.declared.scope import within
from toolwitness_policies.inside import Block, Deed, Operation, Place
from toolwitness_policies.replies import is_turned_down
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import StateChange

_MAX_DEPTH = 4
_MAX_CONDITIONS = 3
_OWN_CALL = re.compile(r"(?:self\.|this\.)?\w+")
"""The method of any other object may be a library's namesake."""
_VARIABLE = r"(?:self\.|this\.|cls\.)?\w+"
_ENSURES = re.compile(r"CREATE TABLE IF NOT EXISTS (\w+)")
_READS_THE_SCHEMA = re.compile(
    r"table_info|sqlite_master|(?:sqlite|information)_schema|(?:user|schema)_version"
)
_RESHAPES = re.compile(r"\b(?:DROP|RENAME|SELECT)\b", re.I)
_STORES = re.compile(r"\b(?:INSERT|REPLACE|UPDATE \w+ SET)\b", re.I)
_LACK = re.compile(
    rf"not (?P<flag>{_VARIABLE})|!(?P<falsy>{_VARIABLE})"
    rf"|(?P<thing>{_VARIABLE}) (?:is None|===? (?:null|undefined))"
)


@dataclass(frozen=True)
class UnrunDeed:
    place: Place
    operation: Operation
    """Its name is what the line calls. The rest may come from the function that is called."""
    condition: str
    gate: str
    """The id of the block that holds its condition, which the tool did run."""
    after_error: bool = False
    has_run: bool = False
    """It is a statement that ran, and found nothing to change."""


class UnrunDeeds:
    def __init__(self, explored: Explored, steps: Sequence[Step]) -> None:
        self._explored = explored
        self._blocks = blocks = explored.blocks
        self._seen: dict[str, set[Deed]] = defaultdict(set)
        """What each function was seen to cause."""
        self._known: dict[tuple[str, int], list[Operation]] = {}
        self._of: dict[str, list[UnrunDeed]] = {}
        self._working: set[str] = set()
        """The functions through which a call changed something, and was not then refused."""
        starting = (s for s in steps if s.phase == "start-up")
        self._at_start = {d.where for s in starting for c in s.of(StateChange) for d in c.deltas}
        caused = {
            (site.deed, frame, bool(step.call and is_turned_down(step.call)))
            for step in steps
            for site in (step.inside.sites if step.inside else ())
            # A temporary file leaves nothing that a sensor sees.
            if site.deed and (not within(site.subject, ["/tmp"]) or step.of(StateChange))
            for frame in site.stack
        }
        for deed, frame, is_refused in caused:
            place = blocks.place_of(frame)
            if place and (block := blocks.at(place)):
                self._seen[block.function].add(deed)
                if deed in ("writes", "deletes") and not is_refused:
                    self._working.add(block.function)

    def of(self, tool: str) -> list[UnrunDeed]:
        if tool not in self._of:
            self._of[tool] = list(dict.fromkeys(self._find(tool)))
        return self._of[tool]

    def was_seen_to_change(self, block_id: str) -> bool:
        """Whether the function of that block does a writer's work."""
        block = self._blocks.by_id.get(block_id)
        return bool(block and block.function in self._working)

    def reads_the_schema(self, block_id: str) -> bool:
        """Whether the function of that block does."""
        block = self._blocks.by_id.get(block_id)
        function = block and self._blocks.by_id.get(block.function)
        return bool(function and _READS_THE_SCHEMA.search(self._text(function)))

    def _find(self, tool: str) -> Iterator[UnrunDeed]:
        explored, ran = self._explored, self._explored.ran(tool)
        for way in self._ways(tool):
            block = way[-1]
            if block.id in explored.outside_calls and block.id not in explored.runners:
                continue  # It ran late, and the sensors saw what it did.
            if self._has_run_once(way[0]):
                continue
            conditions = [each.condition for each in way if each.condition][:_MAX_CONDITIONS]
            gate = way[0].parent or way[0].within
            after_error = any(each.kind == "handler" for each in way)
            for place, found in self._placed(self._beyond_migration(block), block, ran):
                yield UnrunDeed(place, found, ", and ".join(conditions), gate, after_error)
        for block in (block for block in explored.possible(tool) if block.id in ran):
            skipped = (each for each in block.operations if self._was_skipped(each, block))
            for place, found in self._placed(skipped, block, ran):
                yield UnrunDeed(place, found, "", gate=block.id)

    def _has_run_once(self, block: Block) -> bool:
        """Only it fills the lasting variable that was found filled. So it ran at start-up."""
        lines, lack = self._blocks.lines(block.place.file), _LACK.fullmatch(block.condition)
        function, head = self._blocks.by_id.get(block.function), lines[block.head - 1 : block.head]
        if not (function and lack and "".join(head).lstrip().startswith("if")):
            return False
        name = rf"(?<![\w.]){re.escape(lack['flag'] or lack['thing'] or lack['falsy'])}\b"
        fills = re.compile(rf"{name}(?::[^=\n]*)? = (?!None|False|null|undefined|false)(\w*)")
        before = "\n".join(lines[function.head - 1 : block.head - 1])
        values = fills.findall(self._blocks.text(block, block.place.line))
        # `not x` also holds of a list that a call has emptied.
        is_once = values == ["True"] if lack["flag"] else bool(values)
        is_local = re.search(rf"(?<!global ){name}", before)
        return is_once and not is_local and values == fills.findall("\n".join(lines))

    def _was_skipped(self, operation: Operation, block: Block) -> bool:
        """A block counts as run though an error ended it. The functions that it calls tell."""
        if operation.deed or not _OWN_CALL.fullmatch(operation.name):
            return False
        explored = self._explored
        called = {function.id for function in self._blocks.called(operation.name, block)}
        return not (called & explored.outside_calls or any(map(explored.runners.get, called)))

    def _placed(
        self, operations: Iterable[Operation], block: Block, ran: set[str]
    ) -> Iterator[tuple[Place, Operation]]:
        for operation in operations:
            place = Place(file=block.place.file, line=operation.line)
            for found in self._deeds(operation, block, ran):
                yield place, replace(found, name=operation.name, line=operation.line)

    def _ways(self, tool: str) -> Iterator[tuple[Block, ...]]:
        """For each block that did not run, those from the first that did not run down to it."""
        ran, blocks = self._explored.ran(tool), self._blocks
        ways: dict[str, tuple[Block, ...]] = {}
        waiting = list(self._explored.possible(tool))
        for block in waiting:
            if block.id not in ran:
                ways[block.id] = (*ways.get(block.parent or block.within, ()), block)
                yield ways[block.id]
            # A callback is a branch of the code that passes it: `old.forEach((loan) => ...)`.
            for inner in blocks.defined_in.get(block.id, ()):
                if inner.id not in ran and (inner.condition or block.id not in ran):
                    waiting += blocks.of_function[inner.id]

    def _deeds(self, operation: Operation, block: Block, ran: set[str]) -> Iterator[Operation]:
        if operation.deed:
            yield operation
            return
        for function in self._blocks.called(operation.name, block):
            # What the tool did through a function has been judged. Another method is new.
            if function.id not in ran or operation.method:
                caused = self._caused(function, 1)
                if caused and self._made_the_tables(function):
                    caused = [found for found in caused if found.deed != "writes"]
                yield from (_through(operation, found) for found in caused)

    def _made_the_tables(self, function: Block) -> bool:
        """It takes no data and stores none, and its tables were seen to be made at start-up."""
        text = self._text(function)
        is_plain = "," not in text.partition(")")[0] and not _STORES.search(text)
        tables = _ENSURES.findall(text) if is_plain else []
        return bool(tables) and all(f"table {name}" in self._at_start for name in tables)

    def _beyond_migration(self, block: Block) -> Iterable[Operation]:
        """Without what adds and fills the tables and columns that an older store would lack."""
        adding = {o for o in block.operations if o.name.upper().startswith(("CREATE ", "ALTER "))}
        if not (adding and self.reads_the_schema(block.id)) or _RESHAPES.search(self._text(block)):
            return block.operations
        altered = {"".join(each.name.split()[2:]) for each in adding}
        fills = {f"UPDATE {table} SET" for table in altered}
        return [each for each in block.operations if each not in adding and each.name not in fills]

    def _text(self, block: Block) -> str:
        return self._blocks.text(block, block.head)

    def _caused(self, function: Block, depth: int) -> list[Operation]:
        if (function.id, depth) not in self._known:
            found = list(dict.fromkeys(self._read(function, depth)))
            seen = sorted(self._seen.get(function.id, set()) - {each.deed for each in found})
            found += (Operation(name="", line=0, deed=deed) for deed in seen)
            self._known[function.id, depth] = found[:12]
        return self._known[function.id, depth]

    def _read(self, function: Block, depth: int) -> Iterator[Operation]:
        """Its main path. If nothing shows which that is, all but its handling of errors."""
        is_known = function.id in self._explored.runners
        skipped = ("handler", "branch") if is_known else ("handler",)
        for block in self._blocks.of_function[function.id]:
            if any(outer.kind in skipped for outer in self._blocks.outwards(block)):
                continue
            for each in self._beyond_migration(block):
                if each.deed:
                    yield replace(each, name="", line=0)
                elif depth < _MAX_DEPTH:
                    for inner in self._blocks.called(each.name, block):
                        yield from (_through(each, o) for o in self._caused(inner, depth + 1))
            for inner in self._blocks.defined_in.get(block.id, ()):
                if depth < _MAX_DEPTH and not (inner.name and is_known):
                    yield from self._caused(inner, depth + 1)


def _through(call: Operation, deed: Operation) -> Operation:
    """`api("DELETE", path)` says more than the request in `api` does."""
    if deed.deed != "sends":
        return deed
    return replace(deed, method=call.method or deed.method, host=call.host or deed.host)
