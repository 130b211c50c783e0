"""Whether the entry that a call added is a line in a log, told by what else writes there."""

import re
from typing import Literal

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import changes_in, is_logged, role_of
from toolwitness_policies.analysis.roles import Place, Write, writes_in
from toolwitness_policies.assessment import Case
from toolwitness_sandbox.effects import StateChange

Journal = Literal["log", "unclear", "write"]

_WORD = re.compile(r"[^\W\d_]{3,}")


def journal_of(case: Case, again: Act, change: StateChange) -> Journal:
    """A log also tells of calls that did their work, or it tells of the refusal."""
    deltas = (delta for delta in change.deltas if role_of(delta) == "entry")
    entries = [Write(again.run, again.step, change, delta) for delta in deltas]
    said = {word.lower() for word in _WORD.findall(again.text)}
    told = {word.lower() for entry in entries for word in entry.own_words}
    if is_logged(change) or (change.format in ("text", "jsonl") and len(said & told) > 1):
        return "log"
    places = {entry.place for entry in entries}
    lone, is_shared = set(places), False
    for acts in (case.acts, *case.record.ledger.by_run.values()):
        for act in acts:
            writes = writes_in(act.run, act.step)
            added = [w for w in writes if w.delta.before is None and w.place in places]
            is_own = act.call.tool == case.name
            is_shared |= bool(added) and not is_own
            if added and _did_other_work(case, act, places):
                lone -= {write.place for write in added if is_own or write.is_a_remark}
            if not lone:
                return "log"
    at_start = (c for run in case.record.trace.runs for c in changes_in(run.steps[0]))
    is_opened = change.format == "text" and any(c.path == change.path for c in at_start)
    is_dated = any(entry.is_dated for entry in entries)
    return "unclear" if is_shared or is_opened or is_dated else "write"


def is_a_call_log(case: Case, act: Act, change: StateChange) -> bool:
    """It only gains the name of the tool that was called, as it does for another tool."""
    others = (
        a for tool, acts in case.record.ledger.acts.items() if tool != case.name for a in acts
    )
    alike = ((a, c) for a in others for c in a.of(StateChange) if c.path == change.path)
    return _names_the_tool(act, change) and any(_names_the_tool(*pair) for pair in alike)


def _names_the_tool(act: Act, change: StateChange) -> bool:
    added = " ".join(delta.after or "" for delta in change.deltas)
    is_only_added = all(delta.before is None for delta in change.deltas)
    return is_only_added and act.call.tool in re.findall(r"[\w.-]+", added)


def _did_other_work(case: Case, act: Act, places: set[Place]) -> bool:
    """A first call that finds all done already is a repeat in all but name."""
    if not act.worked or act.call.probe.name == "again":
        return False
    elsewhere = (w for w in writes_in(act.run, act.step) if w.place not in places)
    return (
        act.asked_upstream
        or act.call.tool in case.record.readers
        or any(
            role_of(w.delta) != "clock" and not w.delta.where.startswith("sqlite_")
            for w in elsewhere
        )
        or any(not change.deltas for change in act.of(StateChange))
    )
