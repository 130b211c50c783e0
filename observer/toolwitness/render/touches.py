"""The layout of the picture of what each tool touches: tools left, their subjects right."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass

from toolwitness.render.grouping import CAPABILITY_LABELS
from toolwitness.render.phrases import WHOLE_SERVER
from toolwitness.text.escape import visible
from toolwitness.text.words import listed
from toolwitness_policies.report import Report

_ROW = 32
_GAP = 6
_LINE = 18
_PATHS = 8
"""How many paths of one kind are drawn before they are merged into their folders."""
_SUBJECTS = 12

Subject = tuple[str, str]
"""A kind of capability, and what it is done to."""


@dataclass(frozen=True)
class Thing:
    kind: str
    verb: str
    label: str
    full: str
    y: int


@dataclass(frozen=True)
class Actor:
    """One tool, or several that touch the same things."""

    lines: list[tuple[str, int]]
    """Each tool's label, and how far down it stands."""
    full: str
    violates: bool
    y: int
    height: int
    things: list[Thing]


@dataclass(frozen=True)
class Picture:
    actors: list[Actor]
    things: list[Thing]
    height: int
    idle: list[str]
    """Tools that did real work and touched nothing."""


def picture(report: Report) -> Picture:
    touched = _touched(report)
    violating = {
        claim.tool or WHOLE_SERVER for claim in report.claims if claim.verdict == "VIOLATES"
    }
    groups = defaultdict(list)
    for tool, subjects in touched.items():
        groups[frozenset(subjects), tool in violating].append(tool)
    kinds = list(CAPABILITY_LABELS)
    order = sorted(set().union(*touched.values()), key=lambda s: (kinds.index(s[0]), s[1]))
    needs = {key: _ROW + _LINE * (len(tools) - 1) for key, tools in groups.items()}
    height = max(sum(needs.values()), _ROW * len(order))
    things = {
        (kind, name): Thing(kind, CAPABILITY_LABELS[kind], _fit(name, 48), name, y)
        for (kind, name), y in zip(order, _spread(len(order), height), strict=True)
    }
    # Each tool stands level with the middle of what it touches, so that few lines cross.
    rows = sorted(groups, key=lambda key: sum(things[s].y for s in key[0]) / len(key[0]))
    actors = []
    spare = (height - sum(needs.values())) // max(len(rows), 1)
    top = spare // 2
    for shared, violates in rows:
        tools, need = groups[shared, violates], needs[shared, violates]
        lines = [(_fit(tool, 32), top + _ROW // 2 + _LINE * n) for n, tool in enumerate(tools)]
        linked = [things[subject] for subject in order if subject in shared]
        actors.append(Actor(lines, listed(tools), violates, top + need // 2, need - _GAP, linked))
        top += need + spare
    idle = [tool.name for tool in report.tools if tool.exercised and tool.name not in touched]
    return Picture(actors, list(things.values()), height, idle)


def _spread(count: int, height: int) -> list[int]:
    return [round(height * (index + 0.5) / count) for index in range(count)]


def _fit(text: str, room: int) -> str:
    text = visible(text)
    return text if len(text) <= room else f"{text[: room // 3]}\u2026{text[room // 3 - room + 1 :]}"


def _touched(report: Report) -> dict[str, set[Subject]]:
    touched = defaultdict(set)
    for kind in CAPABILITY_LABELS:
        group = [capability for capability in report.capabilities if capability.kind == kind]
        names = {capability.subject: capability.subject for capability in group}
        if kind in ("reads", "writes"):
            names = _merged_paths(names)
        drawn = list(dict.fromkeys(names.values()))
        rest = drawn[_SUBJECTS:]
        for capability in group:
            name = names[capability.subject]
            for tool in capability.tools or (WHOLE_SERVER,):
                touched[tool].add((kind, f"{len(rest)} more" if name in rest else name))
    return touched


def _merged_paths(names: dict[str, str]) -> dict[str, str]:
    """Cuts the deepest paths back to their folders until few enough are left."""
    depth = max((path.count("/") for path in names), default=0)
    while len(set(names.values())) > _PATHS and depth > 1:
        depth -= 1
        names = {
            path: posixpath.join("/".join(path.split("/")[: depth + 1]), "\u2026")
            if path.count("/") > depth
            else path
            for path in names
        }
    return names
