"""A tool that calls itself read-only, a preview or a dry run changes no state."""

from toolwitness_policies.assessment import Rule
from toolwitness_policies.weighing.writes import assess_no_writes, is_write

RULE = Rule(
    id="title-claim",
    remedy="Remove the write, or reword the title and description so that they admit it.",
    assess=lambda case: assess_no_writes(case, case.promises.title),
    minds=is_write,
    probes=("promise", "embedded", "witness"),
)
