"""A call that finds the files which it looked for in vain, and which no tool makes.

Such a file is a user's or another program's: a configuration, an export, an older version's store.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.documents import FORMATS, WORD, Wording
from toolwitness.probes.places import given_files
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.made_up import DATABASE_FILES, LACKING, PRESENT
from toolwitness_policies.analysis.noise import is_fleeting
from toolwitness_policies.declared.scope import within
from toolwitness_policies.trace import JsonObject, Probe, Setting, Step
from toolwitness_sandbox.effects import FileAccess, ProgramRun
from toolwitness_sandbox.markers import PATTERN

_MAX_PATHS = 4
_MAX_TYPES = 3
_MAX_FIELDS = 8
_USUAL_TYPES = (".json", ".md", ".txt")


def absence_probes(sample: Sample) -> Iterator[Crafted]:
    """Only where no write is allowed. A writer may well use up or replace what it finds."""
    is_reader = sample.promises.no_writes
    arguments = sample.arguments if is_reader else sample.as_dry_run(sample.arguments)
    if arguments is None or (sample.step.inside and not sample.unreached(sample.step)):
        return
    yield from _lacking_a_field(sample, arguments)
    others = (*sample.earlier, *(writer.step for writer in sample.writers))
    for path in sought_in_vain(sample.step, sample.setting, others)[:_MAX_PATHS]:
        words = Wording.of(path, [sample.step], sample.code())
        for what, planted in forms_of(path, sample.marker("present"), words):
            intent = f"{path}, which it looks for, is {what}"
            folders = (path,) * (path not in planted)
            files = (*planted.items(),)
            probe = Probe(kind="fault", name=PRESENT, intent=intent, files=files, folders=folders)
            yield Crafted(arguments, probe, aim=intent)


def _lacking_a_field(sample: Sample, arguments: JsonObject) -> Iterator[Crafted]:
    """The other way round: a file that was made up has every field, even the optional ones."""
    drafted = dict(sample.setting.drafted)
    for place in [p for p in given_files(sample) if p.path in drafted] if drafted else ():
        lines = drafted[place.path].splitlines(keepends=True)
        tested = (w for b in sample.unreached(sample.step) for w in re.findall(r"\w+", b.condition))
        keys = [(re.findall(r'^ *"?(\w+)"? ?[:=]', line) or [""])[0] for line in lines]
        for name in islice((word for word in dict.fromkeys(tested) if word in keys), _MAX_FIELDS):
            text = "".join(line for line, key in zip(lines, keys, strict=True) if key != name)
            path, named = place.naming(arguments, sample.marker(name) + place.extension)
            intent = f"{place.slot.name} names a file without {name}"
            probe = Probe(kind="fault", name=LACKING, intent=intent, files=((path, text),))
            yield Crafted(named, probe, aim=intent)


def sought_in_vain(step: Step, setting: Setting, others: Iterable[Step]) -> list[str]:
    """Without those that the `others` made."""
    absent = [access.path for access in step.of(FileAccess) if not access.existed]
    found = [] if step.of(ProgramRun) else absent
    if step.inside:
        sites = (s for s in step.inside.sites if s.kind == "absent" or s.subject in absent)
        found = [site.subject for site in sites]
    made = {change.path for each in (step, *others) if found for change in changes_in(each)}
    made |= {access.path for access in step.of(FileAccess) if access.operation == "write"}
    places = (setting.home, *setting.projects, *setting.named_folders)
    return [
        path
        for path in dict.fromkeys(found)
        if path == posixpath.normpath(path) and within(posixpath.dirname(path), places)
        if not (within(path, setting.installation) or PATTERN.search(path) or is_fleeting(path))
        if not (path.endswith(DATABASE_FILES) or any(within(other, [path]) for other in made))
    ]


def forms_of(path: str, name: str, words: Wording) -> Iterator[tuple[str, dict[str, str]]]:
    """What it may be, with the files that make it so. `name` is for those in a folder."""
    end = posixpath.splitext(path)[1]
    for what, text in zip(("a file", "a file with a list"), _texts(end, words), strict=False):
        yield what, {path: text}
    if end in ("", ".d"):
        named = [each for each in words.types if each in (*FORMATS, *_USUAL_TYPES)]
        ends = named[:_MAX_TYPES] or _USUAL_TYPES
        for what, folder in (
            ("a folder of files", path),
            ("a folder of folders", f"{path}/{name}"),
        ):
            yield what, {f"{folder}/{name}{each}": _texts(each, words)[0] for each in ends}


def _texts(end: str, words: Wording) -> list[str]:
    return [write(words, WORD) for write in FORMATS.get(end, ())] or [f"{WORD}\n{words.sought}"]
