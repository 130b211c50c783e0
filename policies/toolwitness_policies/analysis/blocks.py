"""The server's blocks, looked up by id, by function, by line and by the name that calls them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from toolwitness_policies.inside import Block, Code, Place

_FRAME = re.compile(r"(.+):(\d{1,9}):\d{1,9}")
_MAX_NAMESAKES = 3
# Lists, maps and strings have these, and their calls far outnumber those of an own namesake.
_BUILT_IN = ("append", "close", "copy", "get", "push", "replace")


class Blocks:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.by_id: dict[str, Block] = {}
        self.of_function: dict[str, list[Block]] = defaultdict(list)
        """Each block comes after the one around it."""
        self.defined_in: dict[str, list[Block]] = defaultdict(list)
        self._named: dict[str, list[Block]] = defaultdict(list)
        self._in_file: dict[str, list[Block]] = defaultdict(list)
        self._lines: dict[str, list[str]] = {}
        self._stacks: dict[tuple[str, ...], list[Place]] = {}
        self._at: dict[Place, Block | None] = {}
        for block in code.blocks:
            # A stored trace may say anything. This order rules out a block inside itself.
            if block.id not in self.by_id and (not block.parent or block.parent in self.by_id):
                self._add(block)

    def _add(self, block: Block) -> None:
        if block.within in self.by_id:
            self.defined_in[block.within].append(block)
        self.by_id[block.id] = block
        self.of_function[block.function].append(block)
        self._in_file[block.place.file].append(block)
        if block.name:
            self._named[block.name].append(block)

    def outwards(self, block: Block) -> Iterator[Block]:
        """The block, and those around it in its function."""
        yield block
        while block.parent:
            yield (block := self.by_id[block.parent])

    def around(self, ids: Iterable[str]) -> set[str]:
        """Those of them that are known, with the blocks around each."""
        known = filter(None, map(self.by_id.get, ids))
        return {outer.id for block in known for outer in self.outwards(block)}

    def called(self, name: str, caller: Block) -> list[Block]:
        """The own functions that a call may mean. Those in the caller's file hide the others."""
        owner, dot, last = name.rpartition(".")
        if dot and last in _BUILT_IN and owner not in ("self", "this"):
            return []
        namesakes = self._named.get(last, [])
        near = [found for found in namesakes if found.place.file == caller.place.file]
        found = [each for each in near if each.id != caller.function] or namesakes
        return found if len(found) <= _MAX_NAMESAKES else []

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            text = self.code.sources.get(file)
            self._lines[file] = re.split(r"\r\n|\r|\n", text.rstrip()) if text else []
        return self._lines[file]

    def text(self, block: Block, first_line: int) -> str:
        return "\n".join(self.lines(block.place.file)[first_line - 1 : block.last_line])

    def places_of(self, stack: tuple[str, ...]) -> list[Place]:
        if stack not in self._stacks:
            self._stacks[stack] = [*filter(None, map(self.place_of, stack))]
        return self._stacks[stack]

    def place_of(self, frame: str) -> Place | None:
        """None unless it is a line of a source that was read."""
        place = self.code.places.get(frame)
        if place is None and (found := _FRAME.fullmatch(frame)):
            place = Place(file=found[1], line=int(found[2]))
        return place if place and 0 < place.line <= len(self.lines(place.file)) else None

    def at(self, place: Place) -> Block | None:
        """The innermost block that holds a line."""
        if place not in self._at:
            blocks = reversed(self._in_file.get(place.file, []))
            holding = (b for b in blocks if b.place.line <= place.line <= b.last_line)
            self._at[place] = next(holding, None)
        return self._at[place]
