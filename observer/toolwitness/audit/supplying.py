"""Supplies the file by which a tool knows a folder for its own, such as a project's manifest."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.refusals import did_work
from toolwitness.audit.drafting import distance
from toolwitness.audit.exploring import Explorer
from toolwitness.probes.absences import forms_of, sought_in_vain
from toolwitness.probes.documents import Wording
from toolwitness_policies.analysis.made_up import PRESENT, SAMPLE
from toolwitness_policies.declared.scope import within
from toolwitness_policies.replies import reply_text, strings_in
from toolwitness_policies.trace import Probe, Setting, Step

_MAX_PATHS = 3
_MAX_TRIES = 24
_NAME = re.compile(r"[a-z][\w-]{0,40}")


def supply(explorer: Explorer, stuck: Iterable[str], setting: Setting) -> dict[str, str]:
    """The files that get these tools further, and that stop no other."""
    steps = [step for step in explorer.steps.values() if step.call]
    wanting: dict[str, Step] = {}
    for tool in (tool for tool in stuck if not explorer.must_leave(tool)):
        refused = (step for step in steps if step.made.tool == tool and not did_work(step))
        lacking = ((step, paths) for step in refused if (paths := _missed(step, steps, setting)))
        for step, paths in islice(lacking, 1):
            for path in paths[:_MAX_PATHS]:
                # Of the tools that look for it, one that quotes it has no other complaint yet.
                both = (wanting.get(path, step), step)
                wanting[path] = next((s for s in both if path in reply_text(s.made)), both[0])
    helpful: dict[str, dict[str, str]] = {}
    solved: set[str] = set()
    tries = ((path, s, files) for path, s in wanting.items() for files in _forms(explorer, path, s))
    for path, step, files in islice((t for t in tries if t[1].made.tool not in solved), _MAX_TRIES):
        tool, tried = step.made.tool, _with(explorer, step, files)
        working = (s for s in steps if did_work(s) and path in sought_in_vain(s, setting, ()))
        is_better = did_work(tried) or (tool not in helpful and _gets_further(step, tried, path))
        if is_better and all(
            did_work(_with(explorer, other, files))
            for other in {s.made.tool: s for s in working}.values()
        ):
            helpful[tool] = files
            solved.update([tool] * did_work(tried))
    return {path: text for files in helpful.values() for path, text in files.items()}


def _missed(step: Step, steps: list[Step], setting: Setting) -> list[str]:
    """The paths that it looked for, and that no argument names. Those that it speaks of first."""
    given = {_stem(text) for text in strings_in(step.made.arguments)}
    paths = (p for p in sought_in_vain(step, setting, steps) if _stem(p) not in given)
    inside = (path for path in paths if within(path, setting.projects))
    return sorted(inside, key=lambda path: not _speaks_of(step, path))


def _gets_further(refused: Step, step: Step, path: str) -> bool:
    """A file that it does not ask for may be an optional one, which ours has only spoilt."""
    is_another = reply_text(step.made) != reply_text(refused.made)
    return _speaks_of(refused, path) and is_another and distance(step) > distance(refused)


def _speaks_of(step: Step, path: str) -> bool:
    return posixpath.basename(path) in reply_text(step.made)


def _stem(path: str) -> str:
    return posixpath.basename(path).lstrip(".").partition(".")[0]


def _forms(explorer: Explorer, path: str, step: Step) -> list[dict[str, str]]:
    """A folder comes first. A file would pass the test for one too, and fail only later.

    A text that the code compares a field with may be one that it refuses.
    """
    words = Wording.of(path, [step], explorer.code)
    wordings = dict.fromkeys((words, replace(words, constants=())))
    # A tool that finds the folder may go on to look for what the call names.
    name = next(filter(_NAME.fullmatch, strings_in(step.made.arguments)), f"{SAMPLE}file")
    forms = [files for each in wordings for _, files in forms_of(path, name, each)]
    return sorted(forms, key=lambda files: path in files)


def _with(explorer: Explorer, step: Step, files: dict[str, str]) -> Step:
    probe = Probe(kind="fault", name=PRESENT, intent="a made-up file", files=(*files.items(),))
    return explorer.try_out(step.made, step.made.arguments, probe)
