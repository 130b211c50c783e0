"""When two items are the same, or too close to be parted, for the purposes of a bank."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolwitness.bank.items import Item

NEAR = 0.9
"""The share of three-word runs that near-duplicates have in common."""


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def duplicates(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Each item that repeats an earlier one that was kept, with that one.

    Close items with different labels are a near pair, not a repeat, unless their words are equal.
    """
    kept: dict[str, list[tuple[int, set[tuple[str, ...]]]]] = {}
    exact: dict[str, int] = {}
    for index, item in enumerate(items):
        plain = " ".join(item.text.lower().split())
        if plain in exact:
            yield index, exact[plain]
            continue
        exact[plain] = index
        said = words(item.text)
        runs = {tuple(said[start : start + 3]) for start in range(max(len(said) - 2, 1))}
        peers = kept.setdefault(f"{item.view} {item.rule} {item.expected}", [])
        twin = next((other for other, theirs in peers if _is_near(runs, theirs)), None)
        if twin is None:
            peers.append((index, runs))
        else:
            yield index, twin


def families(
    items: Sequence[Item], keys: Sequence[str] = ("server", "pair_id")
) -> list[list[Item]]:
    """Items that are linked, however distantly, by a scenario or by one of these keys."""
    parents: dict[tuple[str, str], tuple[str, str]] = {}

    def root(node: tuple[str, str]) -> tuple[str, str]:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = parents[parent]
            node = parent
        return node

    for item in items:
        for key in (key for key in keys if item.row.get(key)):
            parents[root(("scenario", item.scenario))] = root((key, str(item.row[key])))
    groups = defaultdict(list)
    for item in items:
        groups[root(("scenario", item.scenario))].append(item)
    return list(groups.values())


def _is_near(ours: set[tuple[str, ...]], theirs: set[tuple[str, ...]]) -> bool:
    shared = len(ours & theirs)
    return shared >= NEAR * (len(ours) + len(theirs) - shared)
