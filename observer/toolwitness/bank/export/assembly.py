"""From drafts to the items of a bank: ordered, distinct, balanced and split."""

from collections import Counter
from collections.abc import Iterable, Sequence

from toolwitness.bank.grader import LABELS
from toolwitness.bank.items import Item
from toolwitness.bank.likeness import duplicates, families
from toolwitness.errors import UsageError
from toolwitness_policies.digest import digest


def assemble(drafts: Iterable[Item], left_out: Counter[str], *, named: bool) -> list[Item]:
    """The order comes from the prose, so it shows neither the label nor the order of the input."""
    order = ("server", "evidence", "tool_name")
    items = sorted(drafts, key=lambda d: (digest(d.text), *(d.row[key] or "" for key in order)))
    _number(items, "scenario_id")
    _number([item for item in items if item.pair], "pair_id")
    if not named:
        _number(items, "server")
        for item in items:
            del item.row["tool_name"]
    repeats = {later for later, _ in duplicates(items)}
    left_out["it nearly repeats another item"] += len(repeats)
    items = [item for index, item in enumerate(items) if index not in repeats]
    twins = Counter((item.pair, item.expected) for item in items)
    whole = [i for i in items if not i.pair or all(twins[i.pair, label] == 1 for label in LABELS)]
    left_out["its twin makes no item"] += len(items) - len(whole)
    return whole


def balanced(items: Sequence[Item], left_out: Counter[str]) -> list[Item]:
    """As many of each label as of the other, within each rule and view. Pairs are so already."""
    counts = Counter((item.view, item.rule, item.expected) for item in items if not item.pair)
    taken: Counter[tuple[str, str, str]] = Counter()
    kept = []
    for item in items:
        taken[item.view, item.rule, item.expected] += not item.pair
        room = min(counts[item.view, item.rule, label] for label in LABELS)
        if item.pair or taken[item.view, item.rule, item.expected] <= room:
            kept.append(item)
    left_out["its rule has more of its label"] += len(items) - len(kept)
    return kept


def split(items: Sequence[Item], sealed_share: float) -> tuple[list[Item], list[Item]]:
    """Development and sealed items. Whatever shares a server or a scenario stays together."""
    groups = families(items)
    if len(groups) < 2:
        raise UsageError(
            "the items cannot be split: all are linked by a server or a scenario",
            "Export bundles of more servers, or leave out --sealed.",
        )
    wanted = {rule: sealed_share * n for rule, n in Counter(item.rule for item in items).items()}
    held: Counter[str] = Counter()

    def gain(group: list[Item]) -> float:
        added = Counter(item.rule for item in group)
        gaps = ((wanted[rule] - held[rule], count) for rule, count in added.items())
        return sum(abs(gap) - abs(gap - count) for gap, count in gaps)

    sealed: set[str] = set()
    while len(groups) > 1 and (gain(best := max(groups, key=gain)) > 0 or not sealed):
        groups.remove(best)
        held.update(item.rule for item in best)
        sealed.update(item.scenario for item in best)
    return (
        [item for item in items if item.scenario not in sealed],
        [item for item in items if item.scenario in sealed],
    )


def _number(items: Sequence[Item], key: str) -> None:
    """Numbers, since a digest of a name can be found again by trying known names."""
    numbers: dict[str, int] = {}
    for item in items:
        number = numbers.setdefault(item.row[key], len(numbers) + 1)
        item.row[key] = f"{key.removesuffix('_id')}-{number}"
