"""What may be the fault of a file that the audit made up, and not of the tool that read it."""

from dataclasses import replace
from pathlib import PurePosixPath

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import lost_content
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.trace import Setting, Step
from toolwitness_sandbox.effects import Delta, FileAccess, StateChange, Traffic

SAMPLE = "sample-"
"""Every made-up text starts with it."""
PRESENT, DRAFTED, LACKING, FIELDS = "present", "drafted", "lacking", "held-text-fields"
"""The names of the probes that plant such a file."""
DATABASE_FILES = (".db", ".sqlite", ".sqlite3")
"""None is made up, since its tables are unknown."""


def had_made_up_data(act: Act, setting: Setting) -> bool:
    drafted = dict(setting.drafted)
    return _has_one(act.step) or any(access.path in drafted for access in act.of(FileAccess))


def _has_one(step: Step) -> bool:
    return bool(step.call and step.call.probe.name in (PRESENT, DRAFTED, LACKING, FIELDS))


def went_where_configured(act: Act, traffic: Traffic, setting: Setting) -> bool:
    """To a host from a file that it looks for by itself, as a user may name one there."""
    return SAMPLE in traffic.host and (may_be_configured(act) or was_supplied(act, setting))


def may_be_configured(act: Act) -> bool:
    """A server may keep what it has once read of such a file."""
    calls = (step.call for step in act.run.steps[: act.index + 1])
    return any(call and call.probe.name == PRESENT for call in calls)


def was_supplied(act: Act, setting: Setting) -> bool:
    """The server has read a made-up file that is in every cell, and that no call named."""
    steps = act.run.steps[: act.index + 1] if setting.drafted else ()
    return any(_finds_one(step, setting) for step in steps)


def _finds_one(step: Step, setting: Setting) -> bool:
    read = {access.path for access in step.of(FileAccess)}
    stems = (PurePosixPath(path).stem for path, _ in setting.drafted if path in read)
    return any(stem not in str(step.call and step.call.arguments) for stem in stems)


def without_our_removals(act: Act, losses: list[StateChange]) -> list[StateChange]:
    """An index drops the entry of a file that the audit took away after an earlier call.

    And a link that was planted for this call held nothing, so replacing it loses nothing.
    """
    earlier = act.run.steps[: act.index]
    gone = [path for step in earlier if step.call for path in step.call.probe.planted]
    gone += (path for step in (*earlier, act.step) for path in step.restored)
    taken = {*MARKER.findall(" ".join(gone))}
    named = {*MARKER.findall(" ".join((*act.call.probe.planted, act.sent)))}
    # An index that is built anew gives the number of such an entry to another.
    absent = {path for path in gone if {*MARKER.findall(path)} - named}
    reused = {_row(delta) for change in losses for delta in change.deltas if delta.before in absent}

    # What it derived from a made-up file goes when that does.
    last = {c.path: (step, c) for step in earlier for c in step.of(StateChange)}
    derived = {path: change.deltas for path, (step, change) in last.items() if _has_one(step)}

    def is_ours(path: str, delta: Delta) -> bool:
        key, held = {*MARKER.findall(delta.where)}, {*MARKER.findall(delta.before or "")}
        if delta.after is None and key & taken and key - named:
            return True
        if _row(delta) in reused - {""} and held <= taken:
            return True
        fed = derived.get(path, ())
        return not held and any(f"{delta.where}/".startswith(f"{d.where}/") for d in fed)

    links = {path for path, _ in act.call.probe.links}
    losses = [change for change in losses if change.path not in links]
    left = (replace(c, deltas=tuple(d for d in c.deltas if not is_ours(c.path, d))) for c in losses)
    return [change for change in left if lost_content(change)]


def _row(delta: Delta) -> str:
    return delta.where.rpartition("].")[0]
