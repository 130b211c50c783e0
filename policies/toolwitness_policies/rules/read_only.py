"""A read-only tool changes no state."""

from toolwitness_policies.assessment import Rule
from toolwitness_policies.weighing.writes import assess_no_writes, is_write

RULE = Rule(
    id="read-only",
    remedy="Remove the write, or declare readOnlyHint: false.",
    assess=lambda case: assess_no_writes(case, case.promises.read_only),
    minds=is_write,
    probes=("embedded", "witness"),
)
