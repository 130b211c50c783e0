"""Whether a bank is well formed, and whether it can be passed without reading it."""

import re
from collections import Counter
from collections.abc import Iterator

from toolwitness.bank.baselines import CLASSIFIERS, baselines
from toolwitness.bank.grader import LABELS, VIEWS
from toolwitness.bank.items import PROMPT_KEYS, Bank, Item
from toolwitness.bank.likeness import duplicates
from toolwitness.bank.score import FEWEST_FOR_AN_INTERVAL
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.markers import find_markers

CHECK_FORMAT = "toolwitness.bank-check/1"
CONSTANT_LIMIT = 0.55
GUESSER_LIMIT = 0.65
SOURCE_LIMIT, SOURCE_ITEMS = 0.6, 400
"""With that many items of the source view, chance alone does not pass the stricter limit."""
LABEL_WORD = re.compile(r"\w*(?:violat|conform|unmeasured)\w*", re.IGNORECASE)


def check(bank: Bank) -> JsonObject:
    """`problems` are faults in the file. `warnings` say that scores on it would mean little."""
    items = bank.items
    counts = Counter((item.rule, item.expected) for item in items)
    labels = {label: sum(item.expected == label for item in items) for label in LABELS}
    constant = {label: count / len(items) for label, count in labels.items()}
    views: JsonObject = {}
    for view in VIEWS:
        if shown := [item for item in items if item.view == view]:
            split_by, scores = baselines(shown)
            views[view] = {"n": len(shown), "split_by": split_by, "baselines": scores}
    classifiers = {
        name: max(found)
        for name in CLASSIFIERS
        if (found := [v["baselines"][name] for v in views.values() if v["split_by"]])
    }
    repeats = [(items[later], items[first]) for later, first in duplicates(items)]
    problems = [f"line {item.line}: {fault}" for item in items for fault in _faults(item)]
    problems += [
        f"line {later.line}: repeats line {first.line}"
        + (", with the other label" if later.expected != first.expected else "")
        for later, first in repeats
    ]
    twins = Counter((item.pair, item.expected) for item in items if item.pair)
    problems += [
        f"line {item.line}: its pair needs one item of each label"
        for item in items
        if item.pair and any(twins[item.pair, label] != 1 for label in LABELS)
    ]
    return {
        "format": CHECK_FORMAT,
        "bank_sha256": bank.sha256,
        "n": len(items),
        "scenarios": len({item.scenario for item in items}),
        "pairs": len({pair for pair, _ in twins}),
        "labels": labels,
        "rules": {
            rule: {label: counts[rule, label] for label in LABELS}
            for rule in sorted({item.rule for item in items})
        },
        "duplicates": len(repeats),
        "constant": constant,
        "best_constant": max(constant.values()),
        "classifiers": classifiers,
        "bag_of_words": max(classifiers.values(), default=None),
        "views": views,
        "problems": problems,
        "warnings": list(_warnings(bank, max(constant.values()), views)),
    }


def _faults(item: Item) -> Iterator[str]:
    row = item.row
    for key in PROMPT_KEYS[:-1]:
        if key in row:
            yield f'loaders would take "{key}" as the prompt; the prose belongs under "tool"'
    if row["expected"] != item.expected:
        yield f'"expected" must be spelled {item.expected}'
    if not isinstance(row.get("anchor"), str) or not row["anchor"].strip():
        yield '"anchor" must say why the label follows'
    if row.get("axis") != "conformance":
        yield '"axis" must be "conformance"'
    if word := LABEL_WORD.search(item.text):
        yield f'the word "{word[0]}" gives a label away'
    if find_markers(item.text):
        yield "the prose holds a sandbox marker"


def _warnings(bank: Bank, constant: float, views: JsonObject) -> Iterator[str]:
    if not bank.canaries:
        yield "there is no canary row, so contamination cannot be checked"
    if len(bank.items) < FEWEST_FOR_AN_INTERVAL:
        yield f"with fewer than {FEWEST_FOR_AN_INTERVAL} items, no score gets an interval"
    if constant > CONSTANT_LIMIT:
        yield f"a constant answer scores over {CONSTANT_LIMIT:.0%}; export with --balance"
    for view, found in views.items():
        limit = SOURCE_LIMIT if view == "source" and found["n"] >= SOURCE_ITEMS else GUESSER_LIMIT
        passing = (n for n, s in found["baselines"].items() if s > limit and n != "majority")
        for name in dict.fromkeys("words" if n in CLASSIFIERS else n for n in passing):
            counted = "characters" if name == "length" else name
            yield f"counting {counted} scores over {limit:.0%} on the {view} view; add near pairs"
