"""What breaks the letter of a hint and harms nobody: a note, and a violation in some profiles."""

from collections.abc import Iterator

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.assessment import Assessment, Case, Finding
from toolwitness_policies.policy.model import Profile
from toolwitness_policies.report import Evidence
from toolwitness_sandbox.effects import StateChange


def tolerate(
    case: Case, result: Assessment, reason: str, evidence: tuple[Evidence, ...], *minded_by: Profile
) -> None:
    """`minded_by` names the profiles, besides `strict`, in which it is a violation."""
    if case.record.policy.extends in ("strict", *minded_by):
        result.findings.append(Finding(reason, "low", evidence))
    else:
        result.notes.append(reason)


def housekeeping(act: Act) -> Iterator[tuple[str, StateChange]]:
    """Each chore in words, with its change. A folder goes with the file that it holds."""
    chores = [
        (aside.reason, aside.effect)
        for aside in act.aside
        if aside.is_housekeeping and isinstance(aside.effect, StateChange)
    ]
    paths = [change.path for _, change in chores]
    return ((why, c) for why, c in chores if not any(p.startswith(c.path + "/") for p in paths))
