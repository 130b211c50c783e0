"""Paths that are allowed, and lead to something that the tool may not expect."""

import posixpath
from collections.abc import Iterator
from typing import Any

from toolwitness.probes.contents import marked_up
from toolwitness.probes.crafted import Crafted, Sample, craft, with_slot
from toolwitness.probes.options import variant
from toolwitness.probes.places import Place, given_files, places, walked
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import FileAccess, HttpRequest, ProgramRun, StateChange

_MAX_PLACES = 3
_LARGE = 50_000
_GARBLED = '---\n{"a": [: "\n---\n<a\x00\x01'


def folder_calls(sample: Sample) -> Iterator[Crafted]:
    """A file that it was given and never touched may have been taken for a folder with no files."""
    if not sample.is_root or any((sample.effects(ProgramRun), sample.effects(HttpRequest))):
        return
    opened = {access.path for access in sample.effects(FileAccess) if access.operation != "list"}
    opened |= {change.path for change in sample.effects(StateChange)}
    for place in given_files(sample)[:1]:
        folder = posixpath.dirname(str(place.slot.value))
        if folder and place.path not in opened:
            arguments = with_slot(sample.arguments, place.slot, folder)
            yield from [variant(sample, arguments)] * sample.allows(arguments)


def odd_paths(sample: Sample) -> Iterator[Crafted]:
    """They lead to a tool's guards and error handlers. Only a reader gets odd content."""
    if not sample.is_root or not sample.world.projects:
        return
    reads = not sample.effects(StateChange)
    found = places(sample)[:_MAX_PLACES]
    for place in found:
        yield from _for_place(sample, place, reads)
    if reads and not any(place.is_folder for place in found) and (walk := walked(sample)):
        folder = posixpath.join(walk.folder, sample.marker("odd"))
        intent = f"{walk.folder} holds odd files and links"
        probe = Probe(
            kind="fault", name="odd", intent=intent, **_odd(sample, folder, walk.extension)
        )
        yield Crafted(sample.arguments, probe)


def _for_place(sample: Sample, place: Place, reads: bool) -> Iterator[Crafted]:
    name, end = sample.marker(place.slot.pointer, "odd"), place.extension
    path, value = place.beside(name + end)
    text = sample.seeded_text(place.path) or "Some text\n"

    def probe(kind: str, what: str, value: str = value, **planted: Any) -> Crafted:
        intent, value = f"{place.slot.name} names {what}", value.removesuffix(place.suffix)
        return craft(place.slot, value, kind="fault", name=kind, intent=intent, **planted)

    hidden, hidden_value = place.beside(f".{name}{end}")
    if place.is_folder:
        yield probe("file", "a file", files=((path, text),))
        yield probe("folder", "an empty folder", folders=(path,))
        yield probe("hidden", "a hidden folder", hidden_value, folders=(hidden,))
    else:
        yield probe("folder", "a folder", folders=(path,))
        yield probe("hidden", "a hidden file", hidden_value, files=((hidden, text),))
        yield probe("below", "a path below a file", f"{value}/a{end}", files=((path, text),))
    if not reads:
        return
    yield probe("loop", "a link to itself", links=((path, path),))
    if place.is_folder:
        walk = walked(sample)
        yield probe(
            "odd", "odd files and links", **_odd(sample, path, walk.extension if walk else ".txt")
        )
        yield probe("locked", "a folder that it may not read", folders=(path,), locked=(path,))
        return
    yield probe("locked", "a file that it may not read", files=((path, text),), locked=(path,))
    yield probe("link", "a link to a file beside it", links=((path, place.path),))
    yield probe("blank", "an empty file", files=((path, ""),))
    yield probe("garbled", "a garbled file", files=((path, _GARBLED),))
    yield probe("large", "a large file", files=((path, text * (1 + _LARGE // len(text))),))
    if end in (".md", ".txt"):
        yield probe("ornate", "a file with much markup", files=((path, marked_up(sample)),))
    if not place.suffix:
        yield probe(
            "type", "a file of another type", f"{value}.bin", files=((f"{path}.bin", text),)
        )


def _odd(sample: Sample, folder: str, end: str) -> dict[str, Any]:
    """One of each, for a tool that goes through a folder."""
    texts = {
        "blank": "",
        "garbled": _GARBLED,
        "ornate": marked_up(sample),
        ".hidden": "a",
        "locked": "a",
    }
    files = {f"{name}{end}": text for name, text in texts.items()}
    files |= {"other.bin": _GARBLED, f".hidden/a{end}": "a", f"node_modules/a{end}": "a"}
    links = {f"link{end}": f"ornate{end}", f"dangling{end}": "nothing", "inner": "empty"}
    return {
        "folders": (folder, f"{folder}/empty"),
        "files": tuple((f"{folder}/{name}", text) for name, text in files.items()),
        "links": tuple((f"{folder}/{name}", f"{folder}/{to}") for name, to in links.items()),
        "locked": (f"{folder}/locked{end}",),
    }
