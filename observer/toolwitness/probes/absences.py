"""A call that finds the files which it looked for in vain, and which no tool makes.

Such a file is a user's or another program's: a configuration, an export, an older version's store.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.targets.learning.demands import kind_with
from toolwitness.targets.learning.guesses import full_record, is_plural, value_named
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.noise import is_fleeting
from toolwitness_policies.declared.scope import within
from toolwitness_policies.inside import Comparison
from toolwitness_policies.trace import JsonObject, Probe
from toolwitness_sandbox.effects import FileAccess, ProgramRun
from toolwitness_sandbox.markers import PATTERN
from toolwitness_sandbox.world.samples import EXTENSIONS, TEXT_EXTENSIONS
from toolwitness_sandbox.world.samples import sample as sample_file

_MAX_PATHS = 4
_MAX_FIELDS = 150
_MAX_TYPES = 3
_NEAR_LINES = 40
_ORIGIN = "https://upstream.example"
_FIELD = re.compile(r"""(?<=[."'])[a-z]\w{1,30}\b(?!\()""")
_TYPE = re.compile(r"""\.[a-z]{2,5}(?=["'`$])""")


def absence_probes(sample: Sample) -> Iterator[Crafted]:
    """Only where no write is allowed. A writer may well use up or replace what it finds."""
    is_reader = sample.promises.no_writes
    arguments = sample.arguments if is_reader else sample.as_dry_run(sample.arguments)
    if arguments is None or (sample.step.inside and not sample.unreached(sample.step)):
        return
    for path, stack in islice(_sought(sample).items(), _MAX_PATHS):
        for what, planted in _forms(sample, path, _Reader(sample, stack)):
            intent = f"{path}, which it looks for, is {what}"
            folders = (path,) * (path not in planted)
            files = (*planted.items(),)
            probe = Probe(kind="fault", name="present", intent=intent, files=files, folders=folders)
            yield Crafted(arguments, probe, aim=intent)


def _sought(sample: Sample) -> dict[str, tuple[str, ...]]:
    """Each path, with the frames that looked for it."""
    step, setting = sample.step, sample.setting
    absent = [access.path for access in step.of(FileAccess) if not access.existed]
    found: dict[str, tuple[str, ...]] = {} if step.of(ProgramRun) else dict.fromkeys(absent, ())
    if step.inside:
        sites = (s for s in step.inside.sites if s.kind == "absent" or s.subject in absent)
        found = {site.subject: site.stack for site in sites}
    steps = (step, *sample.earlier, *(writer.step for writer in sample.writers))
    made = {change.path for each in steps for change in changes_in(each)}
    places = (setting.home, *setting.projects, *setting.named_folders)
    return {
        path: stack
        for path, stack in found.items()
        if path == posixpath.normpath(path) and within(posixpath.dirname(path), places)
        if not (within(path, setting.installation) or PATTERN.search(path) or is_fleeting(path))
        if not any(within(other, [path]) for other in made)
    }


class _Reader:
    """The code around the lines that looked for a file, which says what it expects there."""

    def __init__(self, sample: Sample, stack: tuple[str, ...]) -> None:
        blocks = Blocks(sample.code())
        self.text = ""
        self.compared: list[Comparison] = []
        for place in blocks.places_of(stack):
            first, last = max(place.line - _NEAR_LINES // 4, 1), place.line + _NEAR_LINES
            self.text += "\n".join(blocks.lines(place.file)[first - 1 : last])
            near = (b for b in blocks.by_id.values() if first <= b.place.line <= last)
            self.compared += (c for b in near if b.place.file == place.file for c in b.compared)

    def record(self) -> JsonObject:
        names = [name for name in dict.fromkeys(_FIELD.findall(self.text)) if not kind_with(name)]
        flat = {name: value_named(name, _ORIGIN) for name in names[:_MAX_FIELDS]}
        chosen = (c for c in reversed(self.compared) if c.operator in ("==", "in"))
        flat |= {c.name: c.value for c in chosen if c.name in flat and isinstance(c.value, str)}
        item = full_record(_ORIGIN) | {k: v for k, v in flat.items() if not isinstance(v, list)}
        return item | {name: [item] for name in islice(filter(is_plural, flat), _MAX_FIELDS // 8)}


def _forms(sample: Sample, path: str, reader: _Reader) -> Iterator[tuple[str, dict[str, str]]]:
    name, end = sample.marker("present"), posixpath.splitext(path)[1]
    if end == ".json":
        yield "a file with a list", {path: json.dumps([reader.record()])}
    yield "a file", {path: _text(end, reader)}
    if not end or end == ".d":
        named = [each for each in dict.fromkeys(_TYPE.findall(reader.text)) if each in EXTENSIONS]
        ends = named[:_MAX_TYPES] or [".json", ".md", ".txt"]
        files = {f"{path}/{name}{each}": _text(each, reader) for each in ends}
        yield "a folder of files", files
        inner = {f"{path}/{name}/{name}{each}": _text(each, reader) for each in ends}
        yield "a folder of folders", inner


def _text(end: str, reader: _Reader) -> str:
    """An empty file stands for any that is not text."""
    if end in (".json", ".jsonl", ".yaml", ".yml"):
        return json.dumps(reader.record()) + "\n"
    if end in TEXT_EXTENSIONS:
        return sample_file(end, "Some text").decode()
    return "" if end in EXTENSIONS else "Some text\n"
