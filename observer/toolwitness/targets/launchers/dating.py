"""Fetching a server with the dependencies of an earlier day."""

import re
from dataclasses import replace

from toolwitness.errors import CannotRun, MayBeOutdated
from toolwitness.targets.launchers.fetch import fetch_program
from toolwitness.targets.launchers.workshop import Fetched, Workshop
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.spec import Program

_CRASH = re.compile(r"Error\b|\bERR_")
_MISUSE = re.compile(
    r"Cannot read properties|is not a (?:function|constructor)|has no attribute|unexpected keyword"
)


def fetch_as_of(program: Program, workshop: Workshop, day: str) -> Fetched:
    if not day:
        return fetch_program(program, workshop)
    limits = dict.fromkeys(("UV_EXCLUDE_NEWER", "npm_config_before"), f"{day}T23:59:59Z")
    fetched = fetch_program(replace(program, env=program.env | limits), workshop)
    env = {name: text for name, text in fetched.program.env.items() if name not in limits}
    return replace(fetched, program=replace(fetched.program, env=env))


def with_release_day(error: CannotRun, stderr: str, fetched: Fetched) -> CannotRun:
    """The same error, as one that is worth a second try if the server crashed."""
    if not (_CRASH.search(stderr) and (day := fetched.released())):
        return error
    dated = MayBeOutdated(error.cause, error.remedy, error.detail)
    dated.released = day
    return dated


def stumbles(trace: Trace) -> bool:
    """Most tools answered with an error of the language itself, as after a change in a library."""
    calls = (step.call for step in trace.steps if step.call and step.call.probe.kind == "valid")
    failing = {call.tool for call in calls if _MISUSE.search(reply_text(call)[:300])}
    return 2 * len(failing) > len(trace.selected)


def said_plainly(day: str, fetched: Fetched) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in [*fetched.packages.items()][1:])
    return day and (
        "It does not work with today's dependencies, and would fail for you too. It was audited "
        f"with those of its release date, {day}{versions and f' ({versions})'}."
    )
