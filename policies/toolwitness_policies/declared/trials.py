"""A safe hint that a tool did not give, tried as if it had. It makes no claim, only advice."""

from collections.abc import Iterable
from dataclasses import replace

from toolwitness_policies.declared.promises import Hint, Promises
from toolwitness_policies.declared.statement import Statement

TRIAL: Hint = Statement(True, "a hint on trial", "a trial")


def on_trial(promises: Promises, rules: Iterable[str]) -> Promises:
    rules = set(rules)
    return replace(
        promises,
        read_only=TRIAL if "read-only" in rules else promises.read_only,
        non_destructive=TRIAL if "non-destructive" in rules else promises.non_destructive,
        closed_world=TRIAL if "closed-world" in rules else promises.closed_world,
    )
