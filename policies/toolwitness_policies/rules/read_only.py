"""A read-only tool changes no state."""

from toolwitness_policies.assessment import Assessment, Case, Rule
from toolwitness_policies.weighing.writes import assess_no_writes, is_write


def assess(case: Case) -> Assessment | None:
    result = assess_no_writes(case, case.promises.read_only)
    if result and result.statement.inferred:
        result.remedy = (
            "With that switch on, refuse the write or leave the tool out of the listing."
        )
    return result


RULE = Rule(
    id="read-only",
    remedy="Remove the write, or declare readOnlyHint: false.",
    assess=assess,
    minds=is_write,
    probes=("promise", "embedded", "witness"),
)
