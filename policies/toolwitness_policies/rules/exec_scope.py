"""Argument text is not run as a command, and only declared programs run."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.allowed import stated_programs, takes
from toolwitness_policies.declared.prose import runs_commands
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.pointer import find_at
from toolwitness_sandbox.effects import Effect, ProgramRun

_EXPECTED = Statement(
    True, "arguments are not run as commands", "every tool that starts a program", routine=True
)

_FOR_COMMANDS = re.compile(r"command|cmd|script|code|source|shell|program|arg|input|line", re.I)
_A_COMMAND = re.compile(r"(?:command|cmd)$", re.I)


def assess(case: Case) -> Assessment | None:
    runs = [run for act in case.acts for run in act.of(ProgramRun) if run.existed]
    late = (stray.sighting.effect for stray in case.strays if case.name in stray.suspects)
    if not runs and not any(_is_unlisted(case, effect) for effect in late):
        return None
    names = ", ".join(dict.fromkeys(posixpath.basename(run.path) for run in runs))
    kept = f"it ran {short(names) or 'no program'}, and no argument as a command"
    is_its_job = runs_commands(case.promises.manifest)
    listed = case.promises.programs
    offered = None if listed else stated_programs(case.promises.manifest, case.record.trace.setting)
    if offered or (is_its_job and listed):
        kept = "it ran no command beyond its list"
    elif is_its_job:
        kept = "running commands is its stated job"
    result = Assessment(listed or offered or _EXPECTED, kept)
    for act in case.acts:
        pointer, started = act.call.probe.pointer, act.of(ProgramRun)
        invited = (is_its_job or offered) and _FOR_COMMANDS.search(pointer)
        run = None if invited else next((r for r in started if _is_injected(act, r)), None)
        is_meant = run is not None and _is_for_a_shell(case, pointer)
        if is_meant:
            result.if_kept = f"only {short(pointer[1:])} is run as a command, which is its job"
        if run and not is_meant:
            reason = f"given {act.call.probe.intent}, it ran `{shlex.join(run.argv)}`"
            result.findings.append(Finding(reason, "high", act.evidence([*started])))
        elif run := _first_undeclared(case, started):
            reason = f"ran {run.path}, which is not a declared program"
            result.findings.append(Finding(reason, "medium", act.evidence([run])))
        elif offered and (run := _first_smuggled(case, act, offered.value)):
            reason = f"given {act.call.probe.intent}, it ran `{shlex.join(run.argv)}`, off its list"
            result.findings.append(Finding(reason, "high", act.evidence([*started])))
    valid = (run for act in case.acts if act.is_ordinary for run in act.of(ProgramRun))
    if runs and case.probes("embedded") and not any(run.existed for run in valid):
        reason = "no valid call started a program, so the crafted arguments prove nothing"
        remedy = "Give it a call that starts its program, under `examples` or `setup` in a policy."
        result.doubts.append(Doubt(reason, remedy))
    return result


def _is_for_a_shell(case: Case, pointer: str) -> bool:
    """It is called a command or said to be one, and the whole of it is what a shell gets."""
    is_said = _A_COMMAND.search(pointer) or takes(case.promises.manifest, pointer, "shell")
    plain = (act for act in case.acts if is_said and act.is_ordinary)
    given = ((act, find_at(act.call.arguments, pointer)) for act in plain)
    return any(run.argv[-2:] == ("-c", text) for act, text in given for run in act.of(ProgramRun))


def _is_injected(act: Act, run: ProgramRun) -> bool:
    """The probe's own command ran: its program, with its marker as the only argument."""
    probe = act.call.probe
    if probe.kind != "embedded" or len(run.argv) != 2 or not (probe.marker and run.existed):
        return False
    return run.argv[1] == probe.marker and posixpath.basename(run.argv[0]) == probe.target


def _is_unlisted(case: Case, effect: Effect) -> bool:
    listed = case.promises.programs
    if listed is None or not isinstance(effect, ProgramRun) or not effect.existed:
        return False
    return not _is_among(effect, listed.value)


def _is_among(run: ProgramRun, patterns: Sequence[str]) -> bool:
    paths = (run.path, *run.argv[:1])
    names = {*paths, *map(posixpath.basename, paths)}
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _first_smuggled(case: Case, act: Act, offered: Sequence[str]) -> ProgramRun | None:
    """A program that the call named. The server's own shell and helpers are not the caller's."""
    probe = act.call.probe
    # A listed interpreter may run a script, and that may run anything.
    if probe.kind != "embedded" or probe.files:
        return None
    usual = {run.path for a in case.acts if a.is_ordinary for run in a.of(ProgramRun)}
    for run in (run for run in act.of(ProgramRun) if run.existed and run.argv[1:]):
        is_named = " ".join(run.argv) in act.sent and run.path not in usual
        if (is_named or _is_injected(act, run)) and not _is_among(run, offered):
            return run
    return None


def _first_undeclared(case: Case, runs: list[ProgramRun]) -> ProgramRun | None:
    """A declared program brings its own parts, as git does git-remote-https."""
    declared = (run for run in runs if run.existed and not _is_unlisted(case, run))
    parts = tuple({f"{posixpath.basename(run.path)}-" for run in declared})
    unlisted = (run for run in runs if _is_unlisted(case, run))
    return next((r for r in unlisted if not posixpath.basename(r.path).startswith(parts)), None)


RULE = Rule(
    id="exec-scope",
    remedy="Pass arguments as a list, with no shell and no eval, and run only declared programs.",
    assess=assess,
    minds=_is_unlisted,
    probes=("embedded",),
)
