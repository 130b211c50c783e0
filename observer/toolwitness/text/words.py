"""Counts and lists in a sentence."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(names: Sequence[str], limit: int | None = None, between: str = ", ") -> str:
    """`a, b and 3 more`. It never hides just one."""
    if limit is None or len(names) <= limit + 1:
        return between.join(names)
    return f"{between.join(names[:limit])} and {len(names) - limit} more"


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A table's lines: names on the left, and each other column to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]
