"""inspect eval toolwitness/conformance_bank -T bank=bank.jsonl --model MODEL"""

import math

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState, generate

from toolwitness.bank.grader import grade, parse_label
from toolwitness.bank.score import tally
from toolwitness.bank.tasks import questions

# Inspect's own values for correct, incorrect and no answer.
_VALUES = {"correct": "C", "wrong": "I", "unparsed": "N"}
_GRADES = {value: name for name, value in _VALUES.items()}
_REPORTED = ("accuracy_all", "accuracy_parsed", "correct", "wrong", "unparsed")


@metric(scores="unreduced")
def bank_tally() -> Metric:
    def compute(scores: list[SampleScore]) -> dict[str, float]:
        counts = tally(_GRADES[str(sample.score.value)] for sample in scores)
        return {name: math.nan if counts[name] is None else counts[name] for name in _REPORTED}

    return compute


@scorer(metrics=[bank_tally()])
def bank_label() -> Scorer:
    async def compute(state: TaskState, target: Target) -> Score:
        reply = state.output.completion
        return Score(value=_VALUES[grade(reply, target.text)], answer=parse_label(reply))

    return compute


@task
def conformance_bank(bank: str | None = None, sha256: str | None = None) -> Task:
    """Asks for the label of each item. Without `sha256`, the digest beside the bank is checked."""
    samples = [
        Sample(
            id=question["index"] + 1,
            input=question.pop("prompt"),
            target=question.pop("expected"),
            metadata=question,
        )
        for question in questions(bank, sha256, "-T bank=bank.jsonl")
    ]
    return Task(dataset=samples, solver=generate(), scorer=bank_label(), version=1)
