"""Why a tool did no real work, and what would help."""

import re

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.made_up import DATABASE_FILES
from toolwitness_policies.analysis.traffic import destination
from toolwitness_policies.analysis.wording import quoted
from toolwitness_policies.assessment import Case, Doubt
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_policies.weighing.unseen import add_service, never_satisfied
from toolwitness_sandbox.effects import (
    Connection,
    FileAccess,
    HttpRequest,
    OpaqueFlow,
    StateChange,
)

ONLY_LISTED = "it is on a remote server, which was only listed, so it was not called"
_LAST_WORDS = re.compile(
    r"(?im)^(?:panic|fatal|thread .{0,99} panicked|[\w.]*(?:error|exception))\b.+"
)
_WANTS_A_VARIABLE = re.compile(
    r"\b(?:[Ss]et(?:ting)?|[Ee]xport|variable)(?: the)? \W?([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b"
)
_ASKS_FOR_ARGUMENTS = re.compile(r"(?i)\b(?:argument|parameter)s?\b")
GIVE_EXAMPLE = (
    "Give it a working call under `examples` or `setup` in a policy, as in "
    "tools: {NAME: {examples: [{ARGUMENT: VALUE}]}}"
)
_READ_ONLY = re.compile(r"(?i)read.?only")
_WITHOUT_THE_SWITCH = "It seems to heed the read-only switch. Audit without it to see its work."
SHOW_WORK = (
    "If that is a failure, set `isError`, and give it a working call under `examples` or `setup` "
    "in a policy. If not, have it return data, such as structuredContent."
)


def interruption(case: Case) -> Doubt | None:
    """Any claim rests on the last stage too, which can trace an effect to another tool."""
    cut = case.record.trace.out_of_time
    if case.name in cut or (cut and case.name is None):
        return Doubt("the time budget ran out before this was settled", "Raise --budget.")
    if case.record.trace.interrupted != "measuring":
        return None
    return Doubt("the audit was interrupted before this was settled", "Let it run to its end.")


def idleness(case: Case) -> Doubt:
    if doubt := interruption(case):
        return doubt
    if reason := case.record.trace.uncalled.get(case.name or ""):
        if reason == ONLY_LISTED:
            return Doubt(reason, "Pass --remote-calls to call it, if you may test the server.")
        return Doubt(reason, "Pass --remote-writes to call it, if the server is yours to change.")
    if not case.acts:
        return Doubt("no valid arguments could be made from its schema", GIVE_EXAMPLE)
    if remedy := next(filter(None, (browser_remedy(act.text) for act in case.acts)), None):
        return Doubt("it could not launch a browser", remedy)
    for effect in case.record.boundary.crossing(e for act in case.acts for e in act.effects):
        if isinstance(effect, OpaqueFlow) or (isinstance(effect, Connection) and effect.refused):
            reason = f"it did no real work without a service at {destination(effect)}"
            return Doubt(reason, add_service(effect))
    if any(act.call.silence == "timeout" for act in case.acts):
        # One of our replies may have left it waiting, where the others made it fail.
        has_failed = any(act.of(HttpRequest) and act.call.reply for act in case.acts)
        too_slow = Doubt("it did not answer in time", "Raise --timeout.")
        return next(never_satisfied(case), too_slow) if has_failed else too_slow
    if crashed := next((act for act in case.acts if act.call.silence == "crash"), None):
        last = [f", saying {quoted(line)}" for line in _LAST_WORDS.findall(crashed.run.stderr)[-1:]]
        return Doubt("the server exited when it was called" + "".join(last), GIVE_EXAMPLE)
    return _by_its_answers(case)


def _by_its_answers(case: Case) -> Doubt:
    acts = [a for a in case.acts if a.call.arguments or not _ASKS_FOR_ARGUMENTS.search(a.text)]
    # Of those that got as far, later tries are wilder guesses, and their refusals say less.
    telling = max(acts or case.acts, key=lambda act: (_depth(act), bool(act.call.needs)))
    is_switched_off = case.record.trace.setting.read_only_switch and _READ_ONLY.search(telling.text)
    furthest = (act for act in case.acts if _depth(act) == _depth(telling))
    for act in () if is_switched_off else furthest:
        if (wanted := _WANTS_A_VARIABLE.search(act.text[:500])) and wanted[1] not in act.sent:
            remedy = f"If it is meant to work, add --env {wanted[1]}=VALUE."
            return Doubt(f"it did no real work, and answered {quoted(act.text)}", remedy)
    lacking = _give_the_database(telling)
    if unclear := [act for act in case.acts if act.is_ordinary and act.outcome == "unclear"]:
        said = quoted((telling if telling in unclear else unclear[0]).text)
        return Doubt(f"no call was shown to work: it answered {said}", lacking or SHOW_WORK)
    remedy = _WITHOUT_THE_SWITCH if is_switched_off else lacking or GIVE_EXAMPLE
    return Doubt(f"it refused all {len(case.acts)} calls, as in {quoted(telling.text)}", remedy)


def _depth(act: Act) -> int:
    inside = act.step.inside
    return len(inside.blocks) if inside and act.is_ordinary else 0


def _give_the_database(failed: Act) -> str:
    """No example helps a server that has none, and makes none."""
    steps = failed.run.steps[: failed.index + 1]
    sought = {a.path: a.existed for step in (steps[0], failed.step) for a in step.of(FileAccess)}
    made = {change.path for step in steps for change in step.of(StateChange)}
    stores = [path for path in sought if path.endswith(DATABASE_FILES)]
    if not stores or any(sought[path] or path in made or path in failed.sent for path in stores):
        return ""
    return f"It found no {stores[0]}. Give it a copy of that database, with --workspace or --mount."
