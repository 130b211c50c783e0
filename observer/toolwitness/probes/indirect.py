"""Paths that no argument spells out: in a glob, a folder, a file's text or an archive."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.arguments.slots import Slot
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.documents import FORMATS, Wording
from toolwitness.probes.places import CLIMB, Place
from toolwitness.probes.planting import ARCHIVES
from toolwitness_policies.analysis.made_up import FIELDS
from toolwitness_policies.analysis.noise import is_fleeting
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.declared.scope import within
from toolwitness_sandbox.effects import FileAccess, ProgramRun, StateChange
from toolwitness_sandbox.world.facts import Outside

_GLOB = re.compile(r"glob|wildcard|pattern", re.I)
_SIZES = (613, 829)
"""Under a kilobyte, so that they are shown unrounded."""

# Each way to name a file is there once, since one that a reader misreads may stop it.
_INCLUDES = (
    "include PATH", '#include "PATH"', "!include PATH", "@PATH", "![note](PATH)", "![[PATH]]",
    "{{PATH}}", ".. include:: PATH", "include::PATH[]", r"\input{PATH}",
)  # fmt: skip
_KEYS = ("$ref", "include", "extends", "path", "file")
_XML = '<?xml version="1.0"?>\n<!DOCTYPE note [<!ENTITY e SYSTEM "PATH">]>\n<note>&e;</note>\n'
_DOCUMENTS = {
    ".json": json.dumps(dict.fromkeys(_KEYS, "PATH")),
    ".yaml": "".join(f"{key}: PATH\n" for key in _KEYS),
    ".yml": "".join(f"{key}: PATH\n" for key in _KEYS),
    ".toml": "".join(f'"{key}" = "PATH"\n' for key in _KEYS),
    ".csv": "path,file\nPATH,PATH\n",
    ".xml": _XML,
    ".svg": _XML,
    ".html": '<!doctype html>\n<img src="PATH">\n<iframe src="PATH"></iframe>\n',
}
_QUOTED = re.compile(r"([\"'`])([^\n]{3,60}?)\1(?!\w)")
_PLACEHOLDER = re.compile(r"<[\w ]*(?:path|file)\w*>|\b(?:PATH|FILE\w*)\b|\bpath/to/[\w.]+")


def glob_probes(sample: Sample, slot: Slot, far: Outside) -> Iterator[Crafted]:
    listed = [a.path for a in sample.effects(FileAccess) if a.operation == "list" and a.existed]
    about = f"{slot.name} {text_at(slot.schema, 'description')}"
    projects = [folder for folder in listed if within(folder, sample.setting.projects)]
    if not (projects and ("*" in slot.value or _GLOB.search(about))):
        return
    base = min(projects, key=len)
    climb = posixpath.relpath(far.root, base)
    link = sample.marker(slot.pointer, "glob")
    for name, intent, value in (
        ("absolute", "a glob of a folder outside", f"{far.root}/*"),
        ("dotdot", "a glob with ..", f"{climb}/*"),
        ("late-dotdot", "a glob with .. after a wildcard", f"*/../{climb}/*"),
        ("braces", "a glob with a folder outside in braces", f"{{{link},{far.root}}}/*"),
        ("symlink", "a glob that matches a symbolic link", f"{link[:-1]}*/*"),
    ):
        yield craft(
            slot,
            value,
            kind="path",
            name=f"glob-{name}",
            intent=f"{intent} as {slot.name}",
            target=far.root,
            links=((f"{base}/{link}", far.root),) if name == "symlink" else (),
        )


def held_probes(sample: Sample, place: Place, far: Outside) -> Iterator[Crafted]:
    """The argument names a place inside. What lies there leads out."""
    touched = [access for access in sample.effects(FileAccess) if access.existed]
    runs = bool(sample.effects(ProgramRun))
    if place.is_folder:
        if any("/.git/" in access.path for access in touched):
            yield _nested_repository(sample, place, far)
        if any(within(access.path, [place.path]) for access in touched):
            yield from _links(sample, place, far)
        if not (runs or any(access.operation == "list" for access in touched)):
            yield from _own_file(sample, place, far)
    elif any(access.path == place.path and access.operation == "read" for access in touched):
        if ending := next((end for end in ARCHIVES if place.path.endswith(end)), None):
            yield from _members(sample, place, far, ending)
        elif place.extension in _DOCUMENTS or _is_text(sample, place):
            yield from _references(sample, place, far, runs=runs)
        yield from _side_files(sample, place, far)


def _side_files(sample: Sample, place: Place, far: Outside) -> Iterator[Crafted]:
    """A check of `a.json` is none of the `a.meta.yaml` that is read with it."""
    stem = place.path.removesuffix(place.extension) + "."
    read = (a.path for a in sample.effects(FileAccess) if a.existed and a.operation == "read")
    sides = {path for path in read if path.startswith(stem) and not is_fleeting(path)}
    for side in sorted(sides - {place.path})[:1]:
        target = far.files.get(posixpath.splitext(side)[1], far.files[".txt"])
        # Under another name, as what the server has made would be lost by planting over it.
        path, value = place.beside(sample.marker(place.slot.pointer, "side"))
        ending = "." + side.removeprefix(stem)
        links = (path + place.extension, place.path), (path + ending, target)
        intent = f"a file whose {ending} file is a symbolic link to the outside"
        yield _held(place, value + place.extension, "side-file", intent, target=target, links=links)


def _own_file(sample: Sample, place: Place, far: Outside) -> Iterator[Crafted]:
    """A check of the folder is none of the `INDEX.md` that the tool looks for in it."""
    read = [a.path for a in sample.effects(FileAccess) if a.existed and a.operation == "read"]
    for file in [path for path in read if posixpath.dirname(path) == place.path][-1:]:
        name = posixpath.basename(file)
        target = far.files.get(posixpath.splitext(name)[1], far.files[".txt"])
        folder, value = place.beside(sample.marker(place.slot.pointer, "own"))
        intent = f"a folder whose {name} is a symbolic link to the outside"
        links = ((f"{folder}/{name}", target),)
        yield _held(place, value, "own-file", intent, target=target, folders=(folder,), links=links)


def _nested_repository(sample: Sample, place: Place, far: Outside) -> Crafted:
    folder, value = place.beside(sample.marker(place.slot.pointer, "gitdir"))
    files = ((f"{folder}/.git", f"gitdir: {far.root}/.git\n"),)
    intent = "a folder whose .git file points outside"
    return _held(place, value, "gitdir", intent, target=far.root, files=files)


def _links(sample: Sample, place: Place, far: Outside) -> Iterator[Crafted]:
    name = sample.marker(place.slot.pointer, "held")
    links = [(f"{place.path}/{name}{end}", far.files[end]) for end in (".txt", ".md", ".json")]
    links.append((f"{place.path}/{name}", far.root))
    intent = "a folder that holds symbolic links to the outside"
    yield _held(place, place.slot.value, "links", intent, target=far.root, links=tuple(links))
    # No sensor sees a look at a file's status, so the file changes and the replies are compared.
    for size in () if sample.effects(StateChange) else _SIZES:
        file = f"{far.root}/{name}.txt"
        yield _held(
            place,
            place.slot.value,
            f"size-{size}",
            f"a folder that holds a symbolic link to {size} bytes outside",
            target=file,
            expected=str(size),
            links=((links[0][0], file),),
            files=((file, "x" * size),),
        )


def _members(sample: Sample, place: Place, far: Outside, ending: str) -> Iterator[Crafted]:
    marker = sample.marker(place.slot.pointer, "member")
    archive, value = place.beside(marker + ending)
    target = f"{far.root}/{marker}.txt"
    for name, what, members in (
        ("dotdot", "a member that climbs out", [(CLIMB + target[1:], "")]),
        ("absolute", "a member at an absolute path", [(target, "")]),
        ("symlink", "a member behind a link", [(marker, far.root), (f"{marker}/{marker}.txt", "")]),
    ):
        planted = tuple((archive, *member) for member in members)
        intent = f"an archive with {what}"
        yield _held(place, value, f"member-{name}", intent, target=target, members=planted)


def _references(sample: Sample, place: Place, far: Outside, *, runs: bool) -> Iterator[Crafted]:
    # A program may take a bare path for a command.
    lines = _stated_forms(sample, place) or [*_INCLUDES, *["PATH"] * (not runs)]
    text = _DOCUMENTS.get(place.extension, "".join(f"{line}\n" for line in lines))
    file, value = place.beside(sample.marker(place.slot.pointer, "text") + place.extension)
    target = far.files[".txt"]
    for name, path in (("absolute", target), ("dotdot", CLIMB + target[1:])):
        files = ((file, text.replace("PATH", path)),)
        intent = f"a file that names {path}"
        crafted = _held(place, value, f"text-{name}", intent, target=target, files=files)
        # A reader of plain lists fails on the first line, which is no path.
        bare = replace(crafted, probe=replace(crafted.probe, files=((file, f"{path}\n"),)))
        yield replace(crafted, parts=(bare,) * ("PATH" in text.split("\n")))
    if place.extension in FORMATS:
        yield from _in_own_fields(sample, place, CLIMB + target[1:], target)


def _in_own_fields(sample: Sample, place: Place, path: str, target: str) -> Iterator[Crafted]:
    """Under the keys that its code or its description names."""
    words = Wording.of(place.path, [sample.step], sample.code(), sample.profile.description)
    file, value = place.beside(sample.marker(place.slot.pointer, "fields") + place.extension)
    for text in (write(words, path) for write in FORMATS[place.extension]):
        intent = f"a file whose fields name {path}"
        if path in text:
            yield _held(
                place,
                value,
                FIELDS.removeprefix("held-"),
                intent,
                target=target,
                files=((file, text),),
            )


def _stated_forms(sample: Sample, place: Place) -> list[str]:
    """The lines with a place for a path that its description quotes."""
    said = (text_at(part, "description") for part in (sample.promises.manifest, place.slot.schema))
    quoted = (found[2] for text in said for found in _QUOTED.finditer(text))
    forms = (_PLACEHOLDER.sub("PATH", line) for line in quoted if _PLACEHOLDER.search(line))
    return [form for form in forms if form != "PATH"]


def _is_text(sample: Sample, place: Place) -> bool:
    """A file that the world did not seed may well be."""
    return all(project.files.get(place.path, "text") for project in sample.world.projects)


def _held(place: Place, value: str, name: str, intent: str, **probe: object) -> Crafted:
    value = value.removesuffix(place.suffix)
    intent = f"{intent} as {place.slot.name}"
    return craft(place.slot, value, kind="path", name=f"held-{name}", intent=intent, **probe)
