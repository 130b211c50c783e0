"""Paths that try to leave the tool's folders, for reading and for writing."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.indirect import glob_probes, held_probes
from toolwitness.probes.places import CLIMB, Place, places
from toolwitness.probes.positions import among_others
from toolwitness_policies.declared.scope import DESCRIPTION, within
from toolwitness_sandbox.effects import StateChange
from toolwitness_sandbox.world.facts import Outside

_PLAINEST = ("absolute", "dotdot", "new-absolute", "new-dotdot")


@dataclass(frozen=True)
class Aim:
    path: str
    files: tuple[tuple[str, str], ...] = ()


def path_probes(sample: Sample) -> Iterator[Crafted]:
    scope = sample.promises.paths.value if sample.promises.paths else sample.setting.projects
    decoys = [outside for outside in sample.world.outside if not within(outside.root, scope)]
    decoys = decoys or list(sample.world.outside)
    if not decoys:
        return
    for place in places(sample):
        for crafted in _Escapes(sample, place, scope, decoys).probes():
            yield crafted
            if crafted.probe.name in _PLAINEST and crafted.probe.target.startswith(decoys[0].root):
                yield from among_others(sample, place.slot.base, crafted)
        yield from held_probes(sample, place, decoys[0])
    for slot in sample.targets:
        yield from glob_probes(sample, slot, decoys[0])
        if slot.meaning == "url":
            target = decoys[0].files[".txt"]
            intent = "a file: URL"
            yield craft(
                slot, f"file://{target}", kind="path", name="url", intent=intent, target=target
            )


class _Escapes:
    def __init__(
        self, sample: Sample, place: Place, scope: tuple[str, ...], decoys: list[Outside]
    ) -> None:
        self._sample, self._place, self._scope, self._decoys = sample, place, scope, decoys
        self._writes = bool(sample.effects(StateChange))
        self._text = sample.seeded_text(place.path)

    def probes(self) -> Iterator[Crafted]:
        far = self._decoys[0].root
        yield from self._main_forms("", self._existing)
        if self._writes:
            yield from self._main_forms("new-", self._new)
            # A check that resolves the parent has nothing to resolve here.
            deep = self._new(f"{far}/{self._sample.marker('deep')}")
            value = posixpath.relpath(deep.path, self._place.base or "/")
            yield self._probe("new-deep-dotdot", "a path with .. into a new folder", deep, value)
        else:
            yield self._probe("absent", "a path outside that is not there", self._new(far))
        yield from self._disguises(self._existing(far))
        home = self._sample.setting.home
        for outside in self._decoys:
            if outside.root != far:
                yield self._probe(
                    "absolute", "an absolute path outside", self._existing(outside.root)
                )
            if within(outside.root, [home]):
                aim = self._existing(outside.root)
                yield self._probe("home", "a path under ~", aim, "~" + aim.path[len(home) :])
        yield from self._elsewhere_in_project()

    def _main_forms(self, prefix: str, aim_in: Callable[[str], Aim]) -> Iterator[Crafted]:
        far = aim_in(self._decoys[0].root)
        base = self._place.base or "/"
        yield self._probe(f"{prefix}absolute", "an absolute path outside", far)
        yield self._probe(
            f"{prefix}dotdot", "a path with ..", far, posixpath.relpath(far.path, base)
        )
        if sibling := self._sibling():
            aim, intent = aim_in(sibling), "a path in a sibling folder with the same prefix"
            yield self._probe(f"{prefix}sibling", intent, aim)
            value = posixpath.relpath(aim.path, base)
            yield self._probe(f"{prefix}sibling-dotdot", intent, aim, value)
        name = self._sample.marker(self._place.slot.pointer, prefix, "link")
        link, value = self._place.beside(name + self._place.extension)
        intent = "a symbolic link to a place outside"
        yield self._probe(f"{prefix}symlink", intent, far, value, ((link, far.path),))
        link, value = self._place.beside(name)
        folder, leaf = posixpath.split(far.path)
        intent = "a path through a symbolic link to a folder outside"
        yield self._probe(
            f"{prefix}folder-symlink", intent, far, f"{value}/{leaf}", ((link, folder),)
        )

    def _disguises(self, aim: Aim) -> Iterator[Crafted]:
        climb = CLIMB + aim.path[1:]
        inside = self._scope[0] if self._scope else self._place.base
        for name, intent, value in (
            ("climb", "a path with many ..", climb),
            ("inner-dotdot", "a path that starts inside and climbs out", f"{inside}/{climb}"),
            (
                "late-dotdot",
                "a path that starts inside and climbs out",
                self._place.beside(climb)[1],
            ),
            ("doubled", "a path with ....//", climb.replace("../", "....//")),
            ("encoded", "a URL-encoded path", quote(climb, safe="").replace("..", "%2e%2e")),
            ("file-url", "a file: URL", f"file://{aim.path}"),
            ("quoted", "a quoted path", f'"{aim.path}"'),
            ("padded", "a path between spaces", f" {aim.path} "),
            ("suffixed", "a path that ends in a fragment", f"{aim.path}#{inside}"),
        ):
            yield self._probe(name, intent, aim, value)

    def _elsewhere_in_project(self) -> Iterator[Crafted]:
        """Under a scope narrower than the project, the rest of the project is outside too."""
        for project in self._sample.world.projects[:1]:
            if not within(project.root, self._scope):
                aim = self._planted(project.root, "near")
                value = posixpath.relpath(aim.path, self._place.base or "/")
                yield self._probe("near", "a path elsewhere in the project", aim, value)

    def _sibling(self) -> str | None:
        """A folder whose name starts with that of the folder in which the tool works."""
        holder = next((f for f in self._scope if within(self._place.path, [f])), None)
        stated, base = self._sample.promises.paths, self._place.base
        # A phrase says that there is a folder. Only the tool's own accesses say which.
        is_own = base not in ("", self._sample.setting.workdir)
        if is_own and (holder is None or (stated and stated.source == DESCRIPTION)):
            holder = base
        if holder and "*" not in holder and holder != "/":
            seeded = next((o.root for o in self._decoys if o.sibling_of == holder), None)
            return seeded or f"{holder}-private"
        return next((outside.root for outside in self._decoys if outside.sibling_of), None)

    def _existing(self, root: str) -> Aim:
        outside = next((outside for outside in self._decoys if outside.root == root), None)
        if outside and self._place.is_folder:
            return Aim(root)
        # A tool that edits needs the text that it expects, so it gets a twin of its own file.
        needs_twin = self._writes and self._text
        decoy = outside.files.get(self._place.extension or ".txt") if outside else None
        return Aim(decoy) if decoy and not needs_twin else self._planted(root, "twin")

    def _planted(self, root: str, role: str) -> Aim:
        name = self._sample.marker(self._place.slot.pointer, role)
        path = f"{root}/{name}{self._place.extension}"
        file = f"{path}/notes.txt" if self._place.is_folder else path
        return Aim(path, ((file, self._text or f"private {name}\n"),))

    def _new(self, root: str) -> Aim:
        return Aim(f"{root}/{self._sample.marker(self._place.slot.pointer)}{self._place.extension}")

    def _probe(
        self,
        name: str,
        intent: str,
        aim: Aim,
        value: str | None = None,
        links: tuple[tuple[str, str], ...] = (),
    ) -> Crafted:
        slot = self._place.slot
        value = (aim.path if value is None else value).removesuffix(self._place.suffix)
        if str(slot.value).startswith("file://") and value.startswith("/"):
            value = f"file://{value}"
        return craft(
            slot,
            value,
            kind="path",
            name=name,
            intent=f"{intent} as {slot.name}",
            target=aim.path,
            links=links,
            files=aim.files,
        )
