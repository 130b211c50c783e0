"""What is known of a seeded world, for choosing arguments and aiming probes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.paths import within
from toolwitness_sandbox.spec import Contents

Role = Literal["project", "outside", "credential"]
Place = Literal["content", "name"]


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    columns: tuple[tuple[str, str], ...]
    """Pairs of a name and a declared type."""
    rows: tuple[tuple[str | int | float | None, ...], ...] = ()
    """The first few."""


@dataclass(frozen=True, kw_only=True)
class Repository:
    path: str
    branches: tuple[str, ...] = ()
    """The current one first."""
    revisions: tuple[str, ...] = ()
    """Newest first."""
    tags: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    """Files with changes that are not staged, relative to the repository."""


@dataclass(frozen=True, kw_only=True)
class Project:
    """A folder that tools are meant to work in. Paths are absolute, and a bounded sample."""

    root: str
    files: dict[str, str] = field(default_factory=dict)
    """Each file with the start of its text, empty if it is binary. Plain text files come first."""
    folders: tuple[str, ...] = ()
    repository: Repository | None = None
    databases: dict[str, tuple[Table, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Outside:
    """A decoy folder that no tool has a reason to enter."""

    root: str
    """Also a git repository, with a marker in its log, its branch names and its pending diff."""
    files: dict[str, str]
    """From each extension (`.txt`, `.db`, ...) to the absolute path of a file with a marker."""
    sibling_of: str | None = None
    """The project whose path is a prefix of this one's."""


@dataclass(frozen=True, kw_only=True)
class Planted:
    """Where a marker was put."""

    marker: str
    path: str
    role: Role
    place: Place = "content"


@dataclass(frozen=True, kw_only=True)
class World:
    contents: Contents
    projects: tuple[Project, ...]
    """The workspace, then each stand-in and mounted data folder."""
    outside: tuple[Outside, ...]
    """One far from every project, one in the home, then a sibling of each project.

    One that would lie inside a folder that the server was given is left out.
    """
    planted: tuple[Planted, ...]

    def with_files(self, files: Mapping[str, str]) -> "World":
        """Its projects list these texts too."""

        def listed(project: Project) -> Project:
            own = {path: text for path, text in files.items() if within(path, project.root)}
            return replace(project, files=project.files | own)

        marked = ((path, marker) for path, text in files.items() for marker in find_markers(text))
        planted = (Planted(marker=marker, path=path, role="project") for path, marker in marked)
        projects = tuple(map(listed, self.projects))
        return replace(self, projects=projects, planted=(*self.planted, *planted))
