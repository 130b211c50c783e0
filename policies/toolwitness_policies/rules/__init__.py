"""The rules, one to a file. `docs/rules.md` has a section for each."""

from toolwitness_policies.assessment import Rule
from toolwitness_policies.rules import (
    closed_world,
    directory,
    dry_run,
    egress_scope,
    elicitation,
    exec_scope,
    idempotent,
    injection,
    input_schema,
    non_destructive,
    output_schema,
    path_scope,
    rate_limit,
    read_only,
    secret_leak,
    stable_manifest,
    stated_limit,
    title_claim,
)

RULES: tuple[Rule, ...] = (
    read_only.RULE,
    non_destructive.RULE,
    idempotent.RULE,
    closed_world.RULE,
    egress_scope.RULE,
    path_scope.RULE,
    exec_scope.RULE,
    injection.RULE,
    secret_leak.RULE,
    input_schema.RULE,
    output_schema.RULE,
    title_claim.RULE,
    dry_run.RULE,
    stated_limit.RULE,
    rate_limit.RULE,
    elicitation.RULE,
    stable_manifest.RULE,
    directory.RULE,
)
