"""One file that runs, as blocks and as the sources that its author sees."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from toolwitness.source import javascript, python
from toolwitness.source.maps import SourceMap, split_inline
from toolwitness.source.outline import Draft, Position, Unreadable
from toolwitness_policies.inside import Block, Code, Place

MAX_TEXT = 2_000_000
_LONG_LINE = 1000
_FRAME = re.compile(r"(.+):(\d{1,9}):(\d{1,9})")


@dataclass(frozen=True, kw_only=True)
class Source:
    file: str
    blocks: tuple[Block, ...] = ()
    ends: dict[str, Position] = field(default_factory=dict)
    """Where each block ends in the file that runs, by its id."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each file that a place names."""
    rebuilt: tuple[str, ...] = ()
    absent: str = ""
    """Why it has no blocks, for a reader."""
    map: SourceMap | None = None


def read_source(
    file: str,
    text: str,
    source_map: str | None = None,
    read: Callable[[str], str | None] = lambda file: None,
) -> Source:
    """`read` gives an original that the map names and does not hold. An inline map is found.

    In ids, lines count from 1. Columns count as the runtime does: bytes in Python, and UTF-16
    units in JavaScript.
    """
    in_python = is_python(file, text)
    text, inline = (text, None) if in_python else split_inline(text)
    if len(text) > MAX_TEXT:
        return Source(file=file, absent=f"{file} has more than {MAX_TEXT:,} characters")
    try:
        drafts = (python if in_python else javascript).outline(text)
    except Unreadable as problem:
        return Source(file=file, absent=f"{file} {problem}")
    except (RecursionError, MemoryError):
        return Source(file=file, absent=f"{file} is nested too deeply to read")
    mapped = None if in_python else SourceMap.parse(file, source_map or inline or "")
    if not (in_python or mapped) and _is_minified(text):
        mapped = SourceMap.unfolding(file, text)
    blocks: dict[Draft, Block] = {}
    for draft in drafts:
        if block := _finish(draft, file, mapped, blocks):
            blocks[draft] = block
    sources, rebuilt = {file: text if in_python else javascript.own_lines(text)}, []
    if mapped:
        sources = {}
        for name in dict.fromkeys(block.place.file for block in blocks.values()):
            original = mapped.contents.get(name) or read(name)
            if original is None or len(original) > MAX_TEXT:
                original = mapped.rebuild(name, text)
                rebuilt.append(name)
            sources[name] = original
    return Source(
        file=file,
        blocks=tuple(blocks.values()),
        ends={block.id: draft.end for draft, block in blocks.items()},
        sources=sources,
        rebuilt=tuple(rebuilt),
        map=mapped,
    )


def code_of(files: Iterable[Source], frames: Iterable[str] = ()) -> Code:
    """`frames` are those of all sites' stacks, which are followed through the source maps."""
    by_name = {source.file: source for source in files}
    places = {}
    for frame in frames:
        found = _FRAME.fullmatch(frame)
        mapped = by_name[found[1]].map if found and found[1] in by_name else None
        if found and mapped and (place := mapped.place((int(found[2]), int(found[3])))):
            places[frame] = place
    read = by_name.values()
    blocks = tuple(block for source in read for block in source.blocks)
    unread = tuple(source.absent for source in read if source.absent)
    return Code(
        blocks=blocks,
        sources={name: text for source in read for name, text in source.sources.items()},
        places=places,
        rebuilt=tuple(name for source in read for name in source.rebuilt),
        unread=unread,
        absent="" if blocks else next(iter(unread), ""),
    )


def is_python(file: str, text: str) -> bool:
    if file.endswith((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")):
        return False
    return file.endswith(".py") or "node" not in text[:200].partition("\n")[0]


def _is_minified(text: str) -> bool:
    """Most of its statements are on very long lines. One long line of data does not count."""
    crowded = sum(_marks(line) for line in text.split("\n") if len(line) > _LONG_LINE)
    return crowded > 20 and 2 * crowded > _marks(text)


def _marks(text: str) -> int:
    return text.count(";") + text.count("(")


def _finish(
    draft: Draft, file: str, mapped: SourceMap | None, done: dict[Draft, Block]
) -> Block | None:
    """None for code that the map gives to a dependency, or to no source at all."""
    place: Place | None = Place(file=file, line=draft.start[0])
    if mapped:
        place = mapped.place(mapped.first_mapped(draft.start, draft.end))
    around = done.get(draft.around) if draft.around else None
    parent = None if draft.kind == "function" else around
    if place is None or (parent is None and draft.kind != "function"):
        return None

    def line_of(position: Position) -> int:
        found = mapped.place(position) if mapped else Place(file=file, line=position[0])
        return found.line if found and found.file == place.file else place.line

    name = f"{file}:{draft.start[0]}:{draft.start[1]}"
    return Block(
        id=name,
        place=place,
        last_line=max(place.line, line_of((draft.end[0], max(draft.end[1] - 1, 0)))),
        function=parent.function if parent else name,
        parent=parent.id if parent else "",
        condition=draft.condition.text,
        compared=draft.condition.compared,
        kind=draft.kind,
        head=min(line_of(draft.head), place.line),
        name=draft.name,
        within=around.id if around and not parent else "",
        operations=tuple(replace(found, line=line_of(at)) for found, at in draft.operations),
        picks=draft.picks,
    )
