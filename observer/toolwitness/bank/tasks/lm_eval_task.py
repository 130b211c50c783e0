"""The functions that lm_eval/toolwitness_bank.yaml names."""

import math
from collections.abc import Sequence

from toolwitness.bank.grader import grade
from toolwitness.bank.tasks import questions
from toolwitness_policies.trace import JsonObject


def load(bank: str | None = None, sha256: str | None = None, **_: object) -> JsonObject:
    from datasets import Dataset

    rows = questions(bank, sha256, """--metadata '{"bank": "bank.jsonl"}'""")
    return {"test": Dataset.from_list(rows)}


def process_results(doc: JsonObject, results: Sequence[str | None]) -> JsonObject:
    given = grade(results[0] or "", doc["expected"])
    return {
        "accuracy_all": int(given == "correct"),
        "accuracy_parsed": None if given == "unparsed" else int(given == "correct"),
        **{name: int(given == name) for name in ("correct", "wrong", "unparsed")},
    }


def mean_of_parsed(values: Sequence[int | None]) -> float:
    parsed = [value for value in values if value is not None]
    return sum(parsed) / len(parsed) if parsed else math.nan


def total(values: Sequence[int]) -> int:
    return sum(values)
