"""What may be the fault of a file that the audit made up, and not of the tool that read it."""

from pathlib import PurePosixPath

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.trace import Setting, Step
from toolwitness_sandbox.effects import FileAccess, Traffic

SAMPLE = "sample-"
"""Every made-up text starts with it."""
PRESENT, DRAFTED, LACKING, FIELDS = "present", "drafted", "lacking", "held-text-fields"
"""The names of the probes that plant such a file."""
DATABASE_FILES = (".db", ".sqlite", ".sqlite3")
"""None is made up, since its tables are unknown."""


def had_made_up_data(act: Act, setting: Setting) -> bool:
    drafted = dict(setting.drafted)
    is_planted = act.call.probe.name in (PRESENT, DRAFTED, LACKING, FIELDS)
    return is_planted or any(access.path in drafted for access in act.of(FileAccess))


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
