"""The hints that match what a tool did, where its own are wrong, missing or too cautious.

Each hint is settled by the rule that would judge it, so advice and verdicts cannot disagree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolwitness_policies.assessment import Case, Rule
from toolwitness_policies.claims import rule_on
from toolwitness_policies.declared.promises import Promises, annotations_of, promised, promises_of
from toolwitness_policies.declared.trials import on_trial
from toolwitness_policies.report import Amendment, Claim, Hazard, Suggestion
from toolwitness_policies.rules import closed_world, non_destructive, read_only
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.weighing.unseen import may_write
from toolwitness_sandbox.effects import HttpRequest, ProgramRun

_SAFE = {
    "readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False,
}  # fmt: skip
"""The value that promises something. The other one is the specification's default."""
_TAKEN_OVER = ("injection", "exec-scope")
_RUNS_ANYTHING = ("runs-command", "runs-file")

Seen = dict[str, tuple[bool, str]]
"""For each hint that the run settled, its value and what shows that."""


def suggestion(case: Case, claims: Sequence[Claim], hazards: Iterable[Hazard]) -> Suggestion | None:
    manifest = case.promises.manifest
    if case.record.trace.server.remote or not is_tool(manifest) or not case.acts:
        return None
    violated = {claim.rule: claim for claim in claims if claim.verdict == "VIOLATES"}
    obeys_its_caller = violated.keys() & _TAKEN_OVER or any(
        hazard.kind in _RUNS_ANYTHING and case.name in hazard.tools for hazard in hazards
    )
    seen = _observed(case, claims)
    if obeys_its_caller or not case.completed:
        seen = {hint: found for hint, found in seen.items() if found[0] != _SAFE[hint]}
    given = {k: v for k, v in annotations_of(manifest).items() if k in _SAFE and type(v) is bool}
    for claim in (c for c in claims if c.rule == "idempotent" and given.get("idempotentHint")):
        if claim.verdict != "UNMEASURED":
            seen["idempotentHint"] = claim.verdict == "CONFORMS", claim.reason
    amendments = [
        Amendment(
            hint=hint,
            fault="missing"
            if hint not in given
            else "cautious"
            if value == _SAFE[hint]
            else "wrong",
            reason=reason,
        )
        for hint, (value, reason) in seen.items()
        if given.get(hint) != value and not _goes_without_saying(case, hint, seen, given)
    ]
    if not amendments:
        return None
    # What the run could not settle stays only if it promises nothing.
    hints = {k: v for k, v in given.items() if v != _SAFE[k]} | {k: v for k, (v, _) in seen.items()}
    ordered = {hint: hints[hint] for hint in _SAFE if hint in hints}
    return Suggestion(annotations=ordered, amendments=tuple(amendments))


def _goes_without_saying(case: Case, hint: str, seen: Seen, given: dict[str, bool]) -> bool:
    is_a_reader = "readOnlyHint" in seen and seen["readOnlyHint"][0]
    is_asked = case.record.policy.extends == "openai"
    return is_a_reader and hint == "destructiveHint" and hint not in given and not is_asked


def _observed(case: Case, claims: Sequence[Claim]) -> Seen:
    seen: Seen = {}
    if reading := _settle(case, claims, "readOnlyHint", read_only.RULE):
        seen["readOnlyHint"] = reading
    if reading and reading[0]:
        seen["destructiveHint"] = False, reading[1]
    elif destroying := _settle(case, claims, "destructiveHint", non_destructive.RULE):
        seen["destructiveHint"] = destroying
    if reaching := _settle(case, claims, "openWorldHint", closed_world.RULE):
        seen["openWorldHint"] = reaching
    return seen


def _settle(case: Case, claims: Sequence[Claim], hint: str, rule: Rule) -> tuple[bool, str] | None:
    """Any call can refute a safe hint. Only the probes that were made for it can support it."""
    is_given = annotations_of(case.promises.manifest).get(hint) is _SAFE[hint]
    is_claimed = is_given and _promises(case.promises, rule)
    for claim in claims if is_claimed else ():
        if claim.rule == rule.id and claim.verdict != "VIOLATES":
            return (_SAFE[hint], claim.reason) if claim.verdict == "CONFORMS" else None
    held = case if is_claimed else replace(case, promises=on_trial(case.promises, [rule.id]))
    found = rule.assess(held)
    assert found is not None
    claim = rule_on(rule, held, found).claim
    if claim.verdict == "VIOLATES":
        is_a_bug = all(finding.is_a_race for finding in found.findings)
        return None if is_a_bug else (not _SAFE[hint], claim.reason)
    if claim.verdict == "CONFORMS" and _was_probed(case, rule) and not _may_mislead(case, rule):
        return _SAFE[hint], claim.reason
    return None


def _was_probed(case: Case, rule: Rule) -> bool:
    trace, manifest = case.record.trace, case.promises.manifest
    at_the_time = promises_of(manifest, case.record.probed_under, trace.setting)
    return rule.id in trace.tried.get(case.name or "", ()) or _promises(at_the_time, rule)


def _promises(promises: Promises, rule: Rule) -> bool:
    if rule.id == "read-only":
        return promises.no_writes
    hint = promises.closed_world if rule.id == "closed-world" else promises.non_destructive
    return promised(hint)


def _may_mislead(case: Case, rule: Rule) -> bool:
    """It passed for a reason that lies in this run, and not in the tool."""
    effects = [effect for act in case.acts for effect in act.effects]
    if rule.id == "read-only":
        return bool(case.record.trace.setting.read_only_switch)
    if rule.id == "closed-world":
        # A program such as git goes where the user's own settings send it.
        return any(isinstance(effect, ProgramRun | HttpRequest) for effect in effects)
    return case.record.policy.extends == "openai" and any(may_write(case, e) for e in effects)
