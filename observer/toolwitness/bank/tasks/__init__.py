"""Tasks that run a model on a bank. Each module needs its framework, an optional extra."""

from pathlib import Path

from toolwitness.bank.grader import prompt_for
from toolwitness.bank.items import read_bank
from toolwitness.errors import UsageError
from toolwitness_policies.trace import JsonObject

LM_EVAL_FOLDER = Path(__file__).parent / "lm_eval"


def questions(bank: str | None, sha256: str | None, how_to_name_it: str) -> list[JsonObject]:
    """Each carries the bank's digest, so that a log can be scored against that bank only."""
    if not bank:
        raise UsageError("no bank was named", f"Add {how_to_name_it}")
    loaded = read_bank(Path(bank).expanduser(), None if sha256 is None else str(sha256))
    return [
        {
            "index": index,
            "prompt": prompt_for(item.text, item.view),
            "expected": item.expected,
            "rule": item.rule,
            "view": item.view,
            "bank_sha256": loaded.sha256,
        }
        for index, item in enumerate(loaded.items)
    ]
