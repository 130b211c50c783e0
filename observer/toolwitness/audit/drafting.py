"""Writes an input file for a tool that no seeded file got through."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from toolwitness.arguments.harvest import leaves
from toolwitness.arguments.refusals import did_work
from toolwitness.audit.exploring import Explorer
from toolwitness.probes.documents import FORMATS, WORD, Wording, writers_of
from toolwitness_policies.analysis.made_up import DRAFTED
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.declared.scope import within
from toolwitness_policies.pointer import to_pointer, with_value
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import JsonObject, Probe, Step
from toolwitness_sandbox.effects import FileAccess
from toolwitness_sandbox.world.facts import World

_MAX_TRIES = 24
_MAX_TYPES = 2
_MAX_REFUSALS = 4
_MAX_FAILURES = 3
_DEMANDED = re.compile(r"""(?<=[\s*'"(])\.[a-z][a-z0-9]{1,9}\b""")
_USUAL_TYPES = (".json", ".csv", ".md", ".ini", ".xml", ".txt")

File = tuple[str, str]
"""A path and a text."""


@dataclass(frozen=True)
class Input:
    """A file, and the value that names it in one place of a tool's arguments."""

    file: File
    tool: str
    pointer: str
    value: str


@dataclass(frozen=True)
class _Reading:
    """A refused call, and the file that one of its arguments led it to."""

    step: Step
    pointer: str
    given: str
    path: str
    own_type: str = ""
    """The extension that it demands, if no seeded file has that."""

    @property
    def added(self) -> str:
        """The extension that the tool adds to the argument."""
        return posixpath.basename(self.path).removeprefix(posixpath.basename(self.given))

    def with_file(self, file: File) -> Input:
        value = posixpath.join(posixpath.dirname(self.given), posixpath.basename(file[0]))
        return Input(file, self.step.made.tool, self.pointer, value.removesuffix(self.added))


def draft_inputs(explorer: Explorer, tools: Iterable[JsonObject], world: World) -> list[Input]:
    """Those that got their tools through, or furthest."""
    found: list[Input] = []
    failures = 0
    for tool in tools:
        steps = (s for s in explorer.steps.values() if s.call and s.call.tool == tool["name"])
        readings = [each for step in steps if not did_work(step) for each in _readings(step, world)]
        if not readings or explorer.must_leave(tool["name"]):
            continue
        first, folder = readings[0], posixpath.dirname(readings[0].path)
        files = dict.fromkeys(each.file for each in found)
        known = [[file] for file in files if posixpath.dirname(file[0]) == folder]
        new = _drafts(f"{folder}/input{len(files) + 1}", first, _wording(explorer, tool, readings))
        tries = islice(_tries(explorer, readings, chain(known, new)), _MAX_TRIES)
        best, furthest = None, max(distance(reading.step) for reading in readings)
        for each, step in tries:
            if (reached := distance(step)) > furthest:
                best, furthest = each, reached
            if did_work(step):
                break
        else:
            failures += 1
        found += filter(None, [best])
        if failures == _MAX_FAILURES:
            break
    return found


def distance(step: Step) -> tuple[bool, int]:
    """Another argument may have to name something in the file, such as a page."""
    return did_work(step), len(step.inside.blocks) if step.inside else 0


def _tries(
    explorer: Explorer, readings: list[_Reading], forms: Iterable[list[File]]
) -> Iterator[tuple[Input, Step]]:
    """A form gets other values only if it is refused otherwise than the seeded files were."""
    first, usual = readings[0], {reply_text(reading.step.made) for reading in readings}
    for form in forms:
        for file in form:
            probe = Probe(kind="fault", name=DRAFTED, intent="a made-up file", files=(file,))
            given, call = first.with_file(file), first.step.made
            arguments = with_value(call.arguments, given.pointer, given.value)
            yield given, (step := explorer.try_out(call, arguments, probe))
            if step.made.silence:
                return
            if reply_text(step.made) in usual:
                break


def _readings(step: Step, world: World) -> Iterator[_Reading]:
    roots = [project.root for project in world.projects]
    read = [a for a in step.of(FileAccess) if a.operation == "read" and within(a.path, roots)]
    sites = step.inside.sites if step.inside else ()
    absent = [s.subject for s in sites if s.kind == "absent" and within(s.subject, roots)]
    absent += (access.path for access in read if not access.existed)
    seeded = [path for project in world.projects for path in project.files]
    seeded_types = {posixpath.splitext(path)[1] for path in seeded}
    demanded = _DEMANDED.findall(reply_text(step.made)[:300])
    for where, given in leaves(step.made.arguments):
        if not isinstance(given, str):
            continue
        named = "/" + given.removeprefix("./").lstrip("/")
        for access in read:
            stem, end = posixpath.splitext(access.path)
            if (access.path in seeded and access.path.endswith(named)) or (
                end in FORMATS and stem.endswith(named)
            ):
                yield _Reading(step, to_pointer(where), given, access.path)
        for path in (path for path in (*absent, *seeded) if path.endswith(named)):
            ends = (posixpath.splitext(path)[1], *demanded)
            if own := next((end for end in ends if end and end not in seeded_types), ""):
                yield _Reading(step, to_pointer(where), given, path, own)


def _wording(explorer: Explorer, tool: JsonObject, readings: list[_Reading]) -> Wording:
    said = [*(parameter.text for parameter in parameters_of(tool)), text_at(tool, "description")]
    said += [*dict.fromkeys(reply_text(r.step.made)[:300] for r in readings)][:_MAX_REFUSALS]
    prose = "\n".join(said)
    for reading in readings:  # A refusal may quote it, with its extension.
        prose = prose.replace(posixpath.basename(reading.path), "")
    return Wording.of(readings[0].path, (r.step for r in readings), explorer.code, prose)


def _drafts(stem: str, reading: _Reading, words: Wording) -> Iterator[list[File]]:
    """Each form, with a word, a number and a file's path in the fields whose names tell nothing."""
    only = reading.added or reading.own_type
    ends = [only] if only else [*words.types[:_MAX_TYPES], *_USUAL_TYPES]
    for end in dict.fromkeys(ends):
        for write in writers_of(end):
            texts = dict.fromkeys(write(words, filler) for filler in (WORD, 1, stem + end))
            yield [(stem + end, text) for text in texts]
