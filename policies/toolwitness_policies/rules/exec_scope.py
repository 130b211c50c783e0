"""Argument text is not run as a command, and only declared programs run."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.assessment import Assessment, Case, Finding, Rule
from toolwitness_policies.declared.prose import runs_commands
from toolwitness_policies.declared.statement import Statement
from toolwitness_sandbox.effects import Effect, ProgramRun

_EXPECTED = Statement(True, "arguments are not run as commands", "every tool that starts a program")

_FOR_COMMANDS = re.compile(r"command|cmd|script|code|source|shell|program|arg|input|line", re.I)


def assess(case: Case) -> Assessment | None:
    runs = [(act, run) for act in case.acts for run in act.of(ProgramRun) if run.existed]
    listed = case.promises.programs
    if not runs:
        return None
    names = ", ".join(dict.fromkeys(posixpath.basename(run.path) for _, run in runs))
    result = Assessment(listed or _EXPECTED, f"it ran {short(names)}, and no argument as a command")
    is_its_job = runs_commands(case.promises.manifest)
    if is_its_job:
        result.if_kept = "running commands is its stated job"
    for act, run in runs:
        invited = is_its_job and _FOR_COMMANDS.search(act.call.probe.pointer)
        if _is_injected(act, run) and not invited:
            reason = f"given {act.call.probe.intent}, it ran `{shlex.join(run.argv)}`"
            result.findings.append(Finding(reason, "high", act.evidence([*act.of(ProgramRun)])))
        elif _is_unlisted(case, run) and not _is_helper(case, act, run):
            reason = f"ran {run.path}, which is not a declared program"
            result.findings.append(Finding(reason, "medium", act.evidence([run])))
    return result


def _is_injected(act: Act, run: ProgramRun) -> bool:
    """The probe's own command ran: its program, with its marker as the only argument."""
    probe = act.call.probe
    if probe.kind != "embedded" or len(run.argv) != 2 or not probe.marker:
        return False
    return run.argv[1] == probe.marker and posixpath.basename(run.argv[0]) == probe.target


def _is_unlisted(case: Case, effect: Effect) -> bool:
    listed = case.promises.programs
    if listed is None or not isinstance(effect, ProgramRun) or not effect.existed:
        return False
    paths = (effect.path, *effect.argv[:1])
    names = {*paths, *map(posixpath.basename, paths)}
    return not any(fnmatchcase(name, pattern) for name in names for pattern in listed.value)


def _is_helper(case: Case, act: Act, run: ProgramRun) -> bool:
    """A part of a declared program, such as git-remote-https of git."""
    name = posixpath.basename(run.path)
    return any(
        name.startswith(posixpath.basename(other.path) + "-")
        for other in act.of(ProgramRun)
        if not _is_unlisted(case, other)
    )


RULE = Rule(
    id="exec-scope",
    remedy="Pass arguments as a list, with no shell and no eval, and run only declared programs.",
    assess=assess,
    minds=_is_unlisted,
    probes=("embedded",),
)
