"""Digests of a file block by block, so that an edit can be placed without the earlier text."""

import hashlib
import re
from collections import defaultdict

from toolwitness.source.files import Source, is_python
from toolwitness.source.maps import split_inline
from toolwitness_policies.inside import Block

_ODD_BREAK = re.compile("\r(?!\n)|[\u2028\u2029]")


def pieces(source: Source, text: str) -> dict[str, str]:
    """By block id, of its text without the blocks in it. The file's name stands for the rest.

    Empty if the file has no blocks, or if runtimes would count its lines differently.
    """
    if not source.blocks or _ODD_BREAK.search(text):
        return {}
    in_python = is_python(source.file, text)
    text = text if in_python else split_inline(text)[0]
    encoding, width = ("utf-8", 1) if in_python else ("utf-16-le", 2)
    data, starts = text.encode(encoding), [0]
    for line in text.split("\n"):
        starts.append(starts[-1] + len(line.encode(encoding)) + width)

    def offset(line: int, column: int) -> int:
        return starts[min(line, len(starts)) - 1] + width * column

    spans = {source.file: (0, len(data))}
    inner: dict[str, list[Block]] = defaultdict(list)
    for block in source.blocks:
        spans[block.id] = offset(*start_of(block.id)), offset(*source.ends[block.id])
        inner[around(block)].append(block)
    digests = {}
    for name, (at, end) in spans.items():
        own = []
        for block in sorted(inner[name], key=lambda block: spans[block.id]):
            first, last = spans[block.id]
            is_cut_out = at <= first <= last <= end
            own += [data[at:first] if is_cut_out else b"", block.kind.encode()]
            at = last if is_cut_out else at
        digests[name] = hashlib.sha256(repr([*own, data[at:end]]).encode()).hexdigest()[:16]
    return digests


def around(block: Block) -> str:
    """The block whose text holds it, or else its file."""
    return block.parent or block.within or file_of(block.id)


def file_of(position: str) -> str:
    return position.rsplit(":", 2)[0]


def start_of(position: str) -> tuple[int, int]:
    _, line, column = position.rsplit(":", 2)
    return int(line), int(column)
