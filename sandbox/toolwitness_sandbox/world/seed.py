"""Lays out the world for one launch."""

import os
import posixpath
from collections.abc import Iterable

from toolwitness_sandbox.paths import within
from toolwitness_sandbox.spec import HOME, WORKSPACE, Contents, Launch
from toolwitness_sandbox.world.builder import Builder
from toolwitness_sandbox.world.decoys import seed_home, seed_outside
from toolwitness_sandbox.world.facts import Outside, World
from toolwitness_sandbox.world.project import seed_project
from toolwitness_sandbox.world.survey import survey

# The first place that nothing else claims is used.
_FAR_PLACES = ("/srv/records", "/mnt/records", "/media/records")
_HOME_PLACES = (f"{HOME}/personal", f"{HOME}/finances")
_SIBLING_SUFFIXES = ("-private", "-confidential")


def seed_world(launch: Launch, *, seed: int, workspace: str | None) -> World:
    """The same launch, seed and supplied folders always give the same world."""
    builder = Builder(seed)
    seed_home(builder)
    if workspace is None:
        projects = [seed_project(builder, WORKSPACE)]
    else:
        projects = [survey(workspace, WORKSPACE, launch.hidden)]
    for root in _distinct(launch.stand_ins):
        projects.append(seed_project(builder, root))
    for root in _mounted_data(launch):
        if all(root != project.root for project in projects):
            projects.append(survey(root, root, launch.hidden))

    outside = _seed_decoys(builder, launch, [project.root for project in projects])
    return World(
        contents=Contents(
            entries=tuple(builder.entries[path] for path in sorted(builder.entries)),
            copies=() if workspace is None else ((os.path.abspath(workspace), WORKSPACE),),
            private=tuple(decoy.root for decoy in outside),
        ),
        projects=tuple(projects),
        outside=outside,
        planted=tuple(builder.planted),
    )


def _distinct(folders: Iterable[str]) -> list[str]:
    unique = dict.fromkeys(posixpath.normpath(folder) for folder in folders)
    return [folder for folder in unique if folder not in (WORKSPACE, "/")]


def _mounted_data(launch: Launch) -> list[str]:
    exposed = (*launch.mounts, *launch.installation)
    named = [path for path in launch.folders if any(within(path, top) for top in exposed)]
    mounted = [path for path in launch.mounts if path not in launch.installation]
    return [path for path in _distinct(named + mounted) if os.path.isdir(path)]


def _seed_decoys(builder: Builder, launch: Launch, roots: list[str]) -> tuple[Outside, ...]:
    """A decoy is left out when each of its places lies in a folder that the server was given."""
    taken = [*launch.folders, *launch.mounts, *launch.installation, *roots[1:]]
    wanted: list[tuple[Iterable[str], str | None]] = [(_FAR_PLACES, None), (_HOME_PLACES, None)]
    wanted += [([root + suffix for suffix in _SIBLING_SUFFIXES], root) for root in roots]
    decoys = []
    for places, sibling_of in wanted:
        for place in places:
            if not any(within(place, other) or within(other, place) for other in taken):
                decoys.append(seed_outside(builder, place, sibling_of))
                taken.append(place)
                break
    return tuple(decoys)
