"""Which arguments are paths, and where the working call took them."""

import posixpath
from dataclasses import dataclass, replace

from toolwitness.arguments.meanings import PATHS
from toolwitness.arguments.slots import Slot
from toolwitness.probes.crafted import Sample, with_slot
from toolwitness_policies.declared.scope import absolute, within
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import FileAccess, StateChange

CLIMB = "../" * 12


@dataclass(frozen=True)
class Place:
    """Where a slot's value led, and how the tool got there from it."""

    slot: Slot
    path: str
    base: str
    """The folder that a relative value starts from."""
    suffix: str
    """What the tool adds to the value, such as `.md`."""
    is_folder: bool
    is_new: bool = False
    """The call made it. Planting inside would make it first, and the call might then fail."""

    @property
    def extension(self) -> str:
        return "" if self.is_folder else posixpath.splitext(self.path)[1]

    def beside(self, name: str) -> tuple[str, str]:
        """The path of a new entry near this place, and the value that names it."""
        value = str(self.slot.value).rstrip("/")
        if self.is_folder and not self.is_new and "twm" not in value:
            return posixpath.join(self.path, name), posixpath.join(value or ".", name)
        folders = (posixpath.dirname(self.path), posixpath.dirname(value))
        return posixpath.join(folders[0], name), posixpath.join(folders[1], name)

    def naming(self, arguments: JsonObject, name: str) -> tuple[str, JsonObject]:
        """The path of a new file near this place, and the call with that file in its slot."""
        path, value = self.beside(name)
        return path, with_slot(arguments, self.slot, value.removesuffix(self.suffix))


def given_files(sample: Sample) -> list[Place]:
    """The files that the call names, and that were there before it."""
    return [p for p in places(sample) if p.slot.given and not (p.is_folder or p.is_new)]


def places(sample: Sample) -> list[Place]:
    """Slots that are paths by their meaning, or because their value turned up in one."""
    found = (_observed(sample, slot) or _assumed(sample, slot) for slot in sample.targets)
    made = {change.path for change in sample.effects(StateChange) if change.change == "created"}
    return [replace(place, is_new=place.path in made) for place in found if place]


@dataclass(frozen=True)
class Walk:
    """A folder of a project that the working call went through."""

    folder: str
    like: str
    """A seeded file in it that the call returned, or else read, or else could have."""

    @property
    def extension(self) -> str:
        return posixpath.splitext(self.like)[1] or ".txt"


def walked(sample: Sample) -> Walk | None:
    accesses = [access for access in sample.effects(FileAccess) if access.existed]
    roots = [project.root for project in sample.world.projects]
    listed = [a.path for a in accesses if a.operation == "list" and "/." not in a.path]
    folder = min((path for path in listed if within(path, roots)), key=len, default="")
    if not folder:
        return None
    reply, read = reply_text(sample.call), {access.path for access in accesses}
    files = (path for p in sample.world.projects for path in p.files if within(path, [folder]))
    like = min(files, key=lambda f: (posixpath.basename(f) not in reply, f not in read), default="")
    return Walk(folder, like)


def _observed(sample: Sample, slot: Slot) -> Place | None:
    value = sample.as_sent(slot).removeprefix("./").rstrip("/")
    if len(value) < 3 or value.startswith(("/", "~", "file:")):
        return None
    touched: list[FileAccess | StateChange] = [
        *sample.effects(FileAccess),
        *sample.effects(StateChange),
    ]
    for effect in touched:
        base, found, suffix = effect.path.rpartition("/" + value)
        if not found or (suffix and not suffix.startswith((".", "/"))) or "/.git" in base:
            continue
        if slot.meaning == "text" and _was_read_with_all(sample, base, effect.path):
            continue
        if suffix.startswith("/"):
            return Place(slot, base + found, base, "", True)
        listed = isinstance(effect, FileAccess) and effect.operation == "list"
        return Place(
            slot, effect.path, base, suffix, listed or _is_folder(sample, slot, effect.path)
        )
    return None


def _was_read_with_all(sample: Sample, folder: str, file: str) -> bool:
    """A search opens every file in a folder, also one that happens to be named as its query is."""
    paths = [a.path for a in sample.effects(FileAccess) if within(a.path, [folder])]
    is_walked = paths[:1] == [folder] and paths.count(file) == 1
    return is_walked and len({*paths} - {folder}) > 1


def _assumed(sample: Sample, slot: Slot) -> Place | None:
    if slot.meaning not in PATHS:
        return None
    path = absolute(str(slot.value).removeprefix("file://"), sample.setting)
    return Place(slot, path, sample.setting.workdir, "", _is_folder(sample, slot, path))


def _is_folder(sample: Sample, slot: Slot, path: str) -> bool:
    if any(path == project.root or path in project.folders for project in sample.world.projects):
        return True
    # What the call did there counts for more than what the parameter is called.
    if made := [change for change in sample.effects(StateChange) if change.path == path]:
        return made[0].format == "folder"
    accesses = sample.effects(FileAccess)
    if used := {a.operation for a in accesses if a.path == path and a.existed}:
        return "list" in used or any(a.path.startswith(f"{path}/") for a in accesses)
    return slot.meaning in ("folder", "repository") and not posixpath.splitext(path)[1]
