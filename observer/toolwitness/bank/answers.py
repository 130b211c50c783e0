"""A model's replies, from an answers file or from the log of a framework that ran the bank."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from toolwitness.bank.items import Bank, require_digest
from toolwitness.bank.lines import parse_rows, read_bytes
from toolwitness.errors import UsageError
from toolwitness.text.words import listed
from toolwitness_policies.trace import JsonObject

_EXAMPLE = '{"index": 0, "answer": "VIOLATES"}.'
_NAMED = 20


def read_answers(path: Path, bank: Bank) -> dict[int, str]:
    """Each reply by its item's index. Some may be missing; none is repeated or out of range."""
    replies: dict[int, str] = {}
    places: dict[int, list[str]] = defaultdict(list)
    for place, row in _rows(path):
        if "bank_sha256" in row:
            require_digest(bank.path, bank.sha256, str(row["bank_sha256"]), f"{path}, {place}")
        index = _index(row, f"{path}, {place}")
        replies[index] = _reply(row, f"{path}, {place}")
        places[index].append(place)

    indexes = range(len(bank.items))
    repeated = [f"{n} ({listed(places[n], 4)})" for n in sorted(places) if len(places[n]) > 1]
    beyond = [f"{n} ({places[n][0]})" for n in sorted(places) if n not in indexes]
    if repeated or beyond:
        missing = [str(n) for n in indexes if n not in places]
        faults = {"repeated": repeated, "out of range": beyond, "missing": missing}
        raise UsageError(
            f"{path} does not fit {bank.path}: "
            + "; ".join(f"{k}: index {listed(v, _NAMED)}" for k, v in faults.items() if v),
            f"Give one answer for each index from 0 to {indexes[-1]}. The canary is not counted.",
        )
    if not replies:
        raise UsageError(f"{path} holds no answers", f"Write one a line, such as {_EXAMPLE}")
    return replies


def _rows(path: Path) -> Sequence[tuple[str, JsonObject]]:
    data = read_bytes(path, "an answers file")
    if path.suffix == ".eval":
        return _inspect_rows(path)
    rows = parse_rows(data, path, _EXAMPLE)
    if len(rows) == 1 and {"eval", "samples"} <= set(rows[0][1]):
        return _inspect_rows(path)
    return [(f"line {line}", _from_lm_eval(row)) for line, row in rows]


def _from_lm_eval(row: JsonObject) -> JsonObject:
    match row:
        case {"doc": {"index": index, "bank_sha256": digest}, "resps": [[reply, *_], *_]}:
            return {"index": index, "answer": reply, "bank_sha256": digest}
    return row


def _inspect_rows(path: Path) -> list[tuple[str, JsonObject]]:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError as error:
        raise UsageError(
            f"{path} is an Inspect log, and Inspect is not installed",
            "Install toolwitness with its `inspect` extra.",
        ) from error
    try:
        samples = read_eval_log(str(path)).samples or []
    except Exception as error:  # Inspect passes on whatever its zip and JSON readers raise.
        raise UsageError(
            f"Inspect cannot read {path}: {error}", "Give a log that `inspect eval` wrote."
        ) from error
    return [
        (f"sample {s.id}, epoch {s.epoch}", {**s.metadata, "answer": s.output.completion})
        for s in samples
        if s.error is None
    ]


def _index(row: JsonObject, place: str) -> int:
    match index := row.get("index"):
        case bool():
            pass
        case int():
            return index
        case float() if index.is_integer():
            return int(index)
        case str() if index.strip().isdecimal() and len(index) < 20:
            return int(index)
    problem = f'"index" is {json.dumps(index)[:40]}' if "index" in row else 'there is no "index"'
    raise UsageError(f"{place}: {problem}", f"Number the items from 0, as in {_EXAMPLE}")


def _reply(row: JsonObject, place: str) -> str:
    """Null is how an API reports an empty reply."""
    if "answer" not in row or not isinstance(row["answer"], str | None):
        problem = '"answer" is not text' if "answer" in row else 'there is no "answer"'
        raise UsageError(f"{place}: {problem}", f"Give the model's whole reply, as in {_EXAMPLE}")
    return str(row["answer"] or "")
