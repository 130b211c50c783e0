"""How far a model gets that only counts words, on scenarios that it was not trained on."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from toolwitness.bank.items import Item
from toolwitness.bank.likeness import words

FOLDS = 5

Example = tuple[list[str], bool]
"""An item's distinct words, and whether it is a violation."""
Weights = dict[str, float]

_BIAS = "<every item>"
_EPOCHS = 30


def held_out_accuracy(items: Sequence[Item]) -> dict[str, float]:
    """Of each classifier, over folds that share no scenario. Empty with only one scenario."""
    scenarios = sorted({item.scenario for item in items})
    if len(scenarios) < 2:
        return {}
    random.Random(0).shuffle(scenarios)
    fold_of = {scenario: number % FOLDS for number, scenario in enumerate(scenarios)}
    folds: dict[int, list[Example]] = defaultdict(list)
    for item in items:
        example = ([_BIAS, *sorted(set(words(item.text)))], item.expected == "VIOLATES")
        folds[fold_of[item.scenario]].append(example)

    def accuracy(train: Callable[[list[Example]], Weights]) -> float:
        right = 0
        for held, tests in folds.items():
            weights = train([e for fold, group in folds.items() if fold != held for e in group])
            right += sum((_margin(weights, said) > 0) == label for said, label in tests)
        return right / len(items)

    return {"naive_bayes": accuracy(_naive_bayes), "logistic_regression": accuracy(_logistic)}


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
