"""The differences between two audits, as text or Markdown."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolwitness.errors import Exit
from toolwitness.render.grouping import NO_TOOL
from toolwitness.render.phrases import WHOLE_SERVER
from toolwitness.render.terminal import PLAIN, Colour, Style
from toolwitness.review.changes import Changes, DeclarationChange, VerdictChange
from toolwitness.review.outcome import server_title
from toolwitness.review.upgrades import Upgrade
from toolwitness.text.escape import json_document, markdown, markdown_block, shorten
from toolwitness.text.words import listed
from toolwitness_sandbox.codec import to_data

_NOTHING = "No change in tools, declarations, behaviour or verdicts."
_BEHAVIOUR = {
    "contacts": "Hosts",
    "request-field": "Request fields",
    "sends-credential": "Credentials sent",
    "returns-credential": "Credentials returned",
    "writes": "Paths written",
    "reads": "Paths read",
    "runs": "Programs",
}
_SIGNS = {"added": "+", "removed": "-"}
_TURN_COLOURS: dict[str, Colour] = {"broken": "red", "mended": "green"}
_EXIT_COLOURS: dict[Exit, Colour] = {Exit.VIOLATION: "red", Exit.TOO_LITTLE_MEASURED: "yellow"}
_ROWS = 15
_VALUE_LENGTH = 300


@dataclass(frozen=True)
class _Row:
    label: str
    text: str
    colour: Colour | None = None
    under: tuple[str, ...] = ()


def render(found: Sequence[Upgrade], format: str, style: Style, verbose: bool) -> str:
    """One server's document is its changes alone."""
    alone = found[0].changes if len(found) == 1 else None
    if format == "json":
        entries = [to_data(each) for each in found]
        several = {"format": "toolwitness.diffs/1", "servers": entries}
        return json_document(to_data(alone) if alone else several)
    compared = [each.changes for each in found if each.changes]
    labels = ["" if alone else f"{each.name}: " for each in found]
    if format == "markdown":
        parts = [render_markdown(changes, verbose=verbose) for changes in compared]
        ends = (f"- {markdown(n + each.verdict)}\n" for n, each in zip(labels, found, strict=True))
        return "\n".join([*parts, "".join(ends)])
    parts = [render_text(changes, style=style, verbose=verbose) for changes in compared]
    lines = (
        line
        for label, each in zip(labels, found, strict=True)
        for line in style.hang("", label + each.verdict, colour=_EXIT_COLOURS.get(each.exit))
    )
    return "\n".join([*parts, "".join(f"{line}\n" for line in lines)])


def render_text(changes: Changes, *, style: Style = PLAIN, verbose: bool = False) -> str:
    head = style.hang("Before: ", server_title(changes.before), colour="bold")
    blocks = [head + style.hang("After:  ", server_title(changes.after), colour="bold")]
    sections = _sections(changes, verbose)
    blocks += [[style.paint(t, "bold"), *_lines(rows, style)] for t, rows in sections.items()]
    blocks += [] if sections else [[_NOTHING]]
    blocks += [[line for text in changes.cautions for line in style.hang("note: ", text, "yellow")]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def render_markdown(changes: Changes, *, verbose: bool = False) -> str:
    before, after = (markdown(server_title(each)) for each in (changes.before, changes.after))
    blocks = [f"# From {before} to {after}"]
    sections = _sections(changes, verbose)
    for title, rows in sections.items():
        blocks += [f"## {title}", markdown_block("\n".join(_lines(rows, PLAIN)))]
    blocks += [] if sections else [_NOTHING]
    return "\n\n".join([*blocks, *(f"Note: {markdown(text)}" for text in changes.cautions)]) + "\n"


def _lines(rows: list[_Row], style: Style) -> Iterator[str]:
    width = max(len(row.label) for row in rows)
    for row in rows:
        yield from style.hang(f"  {row.label:<{width}} ", row.text, row.colour)
        for text in row.under:
            yield from style.hang(" " * (width + 5), text, colour="dim")


def _sections(changes: Changes, verbose: bool) -> dict[str, list[_Row]]:
    routine = [v for v in changes.verdicts if not verbose and _is_routine(v)]
    verdicts = [_verdict(v, verbose) for v in changes.verdicts if v not in routine]
    for turn in ("added", "removed"):
        if ids := [change.id for change in routine if change.change == turn]:
            verdicts.append(_Row(turn, f"claims without a violation: {listed(ids, 8)}"))
    sections = {
        "Verdicts": verdicts,
        "New effects": [_Row("!", each.text, "red") for each in changes.novelties],
        "Tools": [
            _Row(_SIGNS[tool.change], f"{tool.name}: {shorten(tool.description, 160)}".rstrip(": "))
            for tool in changes.tools
        ],
        "Declarations": [_declaration(change, verbose) for change in changes.declarations],
    }
    for kind, title in _BEHAVIOUR.items():
        rows = [
            _Row(
                _SIGNS[each.change],
                f"{each.subject}, by {listed(each.tools, 4) or NO_TOOL}",
                "yellow" if each.change == "added" else None,
            )
            for each in changes.behaviour
            if each.kind == kind
        ]
        if kind in ("reads", "writes") and len(rows) > _ROWS + 1 and not verbose:
            rows[_ROWS:] = [_Row("", f"and {len(rows) - _ROWS} more (--verbose lists them)")]
        sections[title] = rows
    return {title: rows for title, rows in sections.items() if rows}


def _is_routine(change: VerdictChange) -> bool:
    return change.change in _SIGNS and change.before != "VIOLATES"


def _verdict(change: VerdictChange, verbose: bool) -> _Row:
    text = f"{change.id}: {change.before or 'no claim'} -> {change.after or 'no claim'}"
    under = [f"before: {change.reason_before}"] if change.before == "VIOLATES" else []
    if change.after in ("VIOLATES", "UNMEASURED"):
        under.append(f"after: {change.reason_after}")
    for label, calls in (("mended for", change.mended_for), ("broken by", change.broken_by)):
        shown = calls if verbose else calls[:_ROWS]
        under += [f"{label}: {call}" for call in shown]
        under += [f"and {len(calls) - len(shown)} more"] if shown != calls else []
    return _Row(change.change, text, _TURN_COLOURS.get(change.change, "yellow"), tuple(under))


def _declaration(change: DeclarationChange, verbose: bool) -> _Row:
    sides = {"-": change.before, "+": change.after}
    texts = {s: json.dumps(json.loads(v), ensure_ascii=False) for s, v in sides.items() if v}
    if not verbose and len(texts) == 2 and max(map(len, texts.values())) > _VALUE_LENGTH:
        # A sentence added to the end of a long description must not be what is cut.
        same = len(os.path.commonprefix(list(texts.values())))  # noqa: RUF071
        if same > 60:
            texts = {sign: f"...{text[same - 40 :]}" for sign, text in texts.items()}
    limit = None if verbose or change.pointer.endswith("/description") else _VALUE_LENGTH
    under = (f"{sign} {shorten(text, limit or len(text))}" for sign, text in texts.items())
    return _Row("~", f"{change.tool or WHOLE_SERVER} {change.pointer}", "yellow", tuple(under))
