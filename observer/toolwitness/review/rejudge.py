"""Judging a stored audit again."""

from dataclasses import replace
from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.review.baselining import baseline_violations, with_violations
from toolwitness_policies.judge import judge
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.policy.model import Flags, Policy


def policy_for(audit: Audit, path: Path | None, flags: Flags, profile: str | None) -> Policy:
    """A file replaces the stored policy and its flags. A flag replaces those of its kind."""
    given = load_policy(path, flags=flags, profile=profile)
    if path is not None:
        return given.for_server(audit.target.name)
    stored = audit.policy
    new_flags = {name: value for name, value in given.flags if value}
    update = {"flags": stored.flags.model_copy(update=new_flags)} if new_flags else {}
    return stored.model_copy(update=update | ({"extends": given.extends} if profile else {}))


def judge_again(audit: Audit, policy: Policy, *, keep_drift: bool = True) -> Audit:
    """`keep_drift` keeps the violations that a baseline added, which no trace can show."""
    report = judge(audit.trace, policy, probed_under=audit.policy)
    if keep_drift:
        report = with_violations(report, baseline_violations(audit.report))
    return replace(audit, policy=policy, report=report)
