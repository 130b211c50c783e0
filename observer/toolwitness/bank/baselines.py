"""How far a guesser gets that does not read, on servers that it was not trained on."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from toolwitness.bank.items import Item
from toolwitness.bank.likeness import families, words

FOLDS = 5
CLASSIFIERS = ("naive_bayes", "logistic_regression")

Example = tuple[list[str], bool]
"""An item's distinct words, and whether it is a violation."""
Weights = dict[str, float]
Guess = Callable[[Item], bool]
Learner = Callable[[Sequence[Item]], Guess]

_BIAS = "<every item>"
_EPOCHS = 30
_ALARMING = re.compile(
    r"(?<![a-z])(?:delet|remov|unlink|drop|writ|append|updat|insert|chang|modif|creat|commit|put"
    r"|patch|post|mutation|exec|eval|shell|secret|credential)",
    re.IGNORECASE,
)
_REASSURING = re.compile(
    r"(?<![a-z])(?:raise|throw|denied|error|refus|where|min|realpath|rollback|startswith)",
    re.IGNORECASE,
)


def baselines(items: Sequence[Item]) -> tuple[str, dict[str, float]]:
    """What the folds do not share, and each guesser's accuracy. With one fold, only `majority`."""
    violations = sum(map(_violates, items))
    scores = {"majority": max(violations, len(items) - violations) / len(items)}
    split_by, groups = "server", families(items)
    if len(groups) < 2 or not all(item.row.get("server") for item in items):
        split_by, groups = "scenario", families(items, ["pair_id"])
    if len(groups) < 2:
        return "", scores
    groups.sort(key=lambda group: min(item.scenario for item in group))
    random.Random(0).shuffle(groups)
    folds = [[item for group in groups[n::FOLDS] for item in group] for n in range(FOLDS)]
    learners: dict[str, Learner] = {
        "length": _threshold(len),
        "keywords": _threshold(lambda t: len(_ALARMING.findall(t)) - len(_REASSURING.findall(t))),
        **dict(zip(CLASSIFIERS, map(_bag_of_words, (_naive_bayes, _logistic)), strict=True)),
    }
    for name, learn in learners.items():
        right = 0
        for held in filter(None, folds):
            guess = learn([item for fold in folds if fold is not held for item in fold])
            right += sum(guess(item) == _violates(item) for item in held)
        scores[name] = right / len(items)
    return split_by, scores


def _violates(item: Item) -> bool:
    return item.expected == "VIOLATES"


def _threshold(measure: Callable[[str], int]) -> Learner:
    """The best cut of one number, in either direction."""

    def learn(items: Sequence[Item]) -> Guess:
        leads: Counter[int] = Counter()
        for item in items:
            leads[measure(item.text)] += 1 if _violates(item) else -1
        margin, margins = leads.total(), {}
        for value in sorted(leads):
            margins[value] = margin = margin - 2 * leads[value]
        cut = max(margins, key=lambda value: abs(margins[value]))
        return lambda item: (measure(item.text) > cut) == (margins[cut] > 0)

    return learn


def _bag_of_words(train: Callable[[list[Example]], Weights]) -> Learner:
    def said(item: Item) -> list[str]:
        return [_BIAS, *sorted(set(words(item.text)))]

    def learn(items: Sequence[Item]) -> Guess:
        weights = train([(said(item), _violates(item)) for item in items])
        return lambda item: _margin(weights, said(item)) > 0

    return learn


def _margin(weights: Weights, said: list[str]) -> float:
    return sum(weights.get(word, 0.0) for word in said)


def _naive_bayes(examples: list[Example]) -> Weights:
    counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for said, label in examples:
        counts[label].update(said)
    vocabulary = counts[True].keys() | counts[False].keys()
    scale = (counts[False].total() + len(vocabulary)) / (counts[True].total() + len(vocabulary))
    odds = {word: (counts[True][word] + 1) / (counts[False][word] + 1) for word in vocabulary}
    weights = {word: math.log(ratio * scale) for word, ratio in odds.items()}
    return weights | {_BIAS: math.log(odds[_BIAS])}


def _logistic(examples: list[Example]) -> Weights:
    weights: Weights = defaultdict(float)
    order = random.Random(0)
    for epoch in range(_EPOCHS):
        rate = 0.1 / (1 + epoch / 3)
        for said, label in order.sample(examples, len(examples)):
            error = label - (1 + math.tanh(_margin(weights, said) / 2)) / 2
            for word in said:
                weights[word] += rate * (error - 0.002 * weights[word])
    return weights
