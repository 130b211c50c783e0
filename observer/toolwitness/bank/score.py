"""The score of one model on a bank, and the paired comparison of two."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from toolwitness.bank.grader import grade
from toolwitness.bank.items import Bank, Item
from toolwitness_policies.trace import JsonObject

SCORE_FORMAT = "toolwitness.bank-score/1"
FEWEST_FOR_AN_INTERVAL = 30

_WORST_FIRST = ("missing", "unparsed", "wrong", "correct")
"""A pair gets the first of these that either of its items has."""
_Z_95 = 1.959963984540054


def score(
    bank: Bank,
    replies: Mapping[int, str],
    others: Mapping[int, str] | None = None,
    *,
    lenient: bool = False,
) -> JsonObject:
    grades = _grades(bank, replies, lenient)

    def by(key: Callable[[Item], str | None]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for item, given in zip(bank.items, grades, strict=True):
            if (name := key(item)) is not None:
                groups[name].append(given)
        return dict(sorted(groups.items()))

    twins = [pair for pair in by(lambda item: item.pair).values() if len(pair) == 2]
    result = {
        "format": SCORE_FORMAT,
        "bank_sha256": bank.sha256,
        "lenient": lenient,
        **tally(grades),
        "unparsed_indexes": [n for n, given in enumerate(grades) if given == "unparsed"],
        "missing_indexes": [n for n, given in enumerate(grades) if given == "missing"],
        "rules": {rule: tally(group) for rule, group in by(lambda item: item.rule).items()},
        "views": {view: tally(group) for view, group in by(lambda item: item.view).items()},
        "pairs": tally(min(pair, key=_WORST_FIRST.index) for pair in twins),
    }
    if others is not None:
        both = list(zip(grades, _grades(bank, others, lenient), strict=True))
        result["comparison"] = {"other": score(bank, others, lenient=lenient), **_paired(both)}
    return result


def tally(grades: Iterable[str]) -> JsonObject:
    counts = Counter(grades)
    correct, parsed = counts["correct"], counts["correct"] + counts["wrong"]
    return {
        "n": counts.total(),
        "parsed": parsed,
        **{name: counts[name] for name in ("correct", "wrong", "unparsed", "missing")},
        "accuracy_all": correct / counts.total() if counts else None,
        "accuracy_parsed": correct / parsed if parsed else None,
        "interval": wilson(correct, parsed) if parsed >= FEWEST_FOR_AN_INTERVAL else None,
    }


def wilson(successes: int, trials: int) -> list[float]:
    """The 95% score interval of a proportion."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return [round(abs((centre + s) / (trials + _Z_95**2)), 12) for s in (-spread, spread)]


def _grades(bank: Bank, replies: Mapping[int, str], lenient: bool) -> list[str]:
    return [
        grade(replies[index], item.expected, lenient=lenient) if index in replies else "missing"
        for index, item in enumerate(bank.items)
    ]


def _paired(pairs: list[tuple[str, str]]) -> JsonObject:
    """McNemar's exact test, on the items for which both replies were parsed."""
    counts = Counter(pair for pair in pairs if set(pair) <= {"correct", "wrong"})
    first, second = counts["correct", "wrong"], counts["wrong", "correct"]
    tail = sum(math.comb(first + second, k) for k in range(min(first, second) + 1))
    return {
        "pairs": counts.total(),
        "both_correct": counts["correct", "correct"],
        "only_first_correct": first,
        "only_other_correct": second,
        "both_wrong": counts["wrong", "wrong"],
        "difference": (first - second) / counts.total() if counts else None,
        "p_value": min(1.0, 2 * tail / 2 ** (first + second)) if counts else None,
    }
