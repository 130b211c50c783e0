"""What `uv run` finds on disk, and a mirror of it in which uv can write its lock file."""

import os
import re
import shutil
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from toolwitness.errors import CannotRun
from toolwitness.targets.launchers.sources import TRUST_REMEDY

_INLINE_METADATA = re.compile(r"^# /// script\s*\n((?:#.*\n)*?)# ///\s*$", re.M)
_LOCAL_SOURCE = re.compile(r"""\b(?:path|editable|directory|registry) *= *["']([^"':]+)["']""")
_INDEX_SETTINGS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}

Table = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """A pyproject.toml, or a script with inline metadata."""

    file: Path
    table: Table
    """Where it keeps `name`, `dependencies` and `requires-python`."""
    lock: Path
    """At the root of its workspace. It need not exist."""
    own_settings: Table

    @property
    def is_script(self) -> bool:
        return self.file.name != "pyproject.toml"

    @property
    def names_indexes(self) -> bool:
        settings = {*self.own_settings, *_settings_above(self.file.parent)}
        return self.lock.exists() or bool(settings & _INDEX_SETTINGS)

    @property
    def local_sources(self) -> list[str]:
        places = [(f.parent, _LOCAL_SOURCE.findall(read_text(f))) for f in (self.file, self.lock)]
        paths = (os.path.normpath(folder / path) for folder, found in places for path in found)
        return [str(self.lock.parent), *paths]


def find_script(file: Path) -> Subject | None:
    if not (found := _INLINE_METADATA.search(read_text(file))):
        return None
    table = _parse(re.sub(r"(?m)^# ?", "", found[1]), file)
    return Subject(file, table, file.with_name(f"{file.name}.lock"), _within(table, "tool", "uv"))


def find_project(start: Path) -> Subject | None:
    """None too for one that uv does not manage."""
    files = [f for folder in (start, *start.parents) if (f := folder / "pyproject.toml").is_file()]
    if not files:
        return None
    manifest = _read(files[0])
    settings = _within(manifest, "tool", "uv")
    is_project = {"project", "dependency-groups"} & manifest.keys() or "workspace" in settings
    if not is_project or settings.get("managed") is False:
        return None
    root = next((f for f in files if _is_member(files[0].parent, f)), files[0])
    return Subject(files[0], _within(manifest, "project"), root.with_name("uv.lock"), settings)


def refuse_build_variables(start: Path, subject: Subject | None) -> None:
    """They would be set for a Python on the host, and could make it load the project's code."""
    if "extra-build-variables" in {
        *_settings_above(start),
        *(subject.own_settings if subject else ()),
    }:
        cause = (
            f"The uv settings for {start} have extra-build-variables, which no cell can be given."
        )
        raise CannotRun(cause, TRUST_REMEDY)


def make_mirror(mirror: Path, starts: tuple[Path, ...], subject: Subject) -> None:
    """Real folders down to the subject, with links to all else but the lock file and `.venv`."""
    folders = {f for end in (*starts, subject.file.parent) for f in (end, *end.parents)}
    for folder in sorted(folders):
        (mirror / folder.relative_to("/")).mkdir()
        names = {"pyproject.toml", "uv.toml"}
        with suppress(PermissionError):
            names = set(os.listdir(folder))
        for path in {folder / name for name in names - {".venv"}} - folders:
            twin = mirror / path.relative_to("/")
            if path.name in ("uv.lock", subject.lock.name, subject.file.name) and path.is_file():
                shutil.copyfile(path, twin)
            elif path.name not in ("uv.lock", subject.lock.name):
                twin.symlink_to(path)


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}."
        raise CannotRun(cause, "Check its permissions.") from error


def _is_member(folder: Path, manifest: Path) -> bool:
    workspace = _within(_read(manifest), "tool", "uv", "workspace")

    def lists(key: str) -> bool:
        patterns = workspace.get(key)
        place = os.path.relpath(folder, manifest.parent)
        return isinstance(patterns, list) and any(
            fnmatchcase(place, os.path.normpath(str(pattern))) for pattern in patterns
        )

    return folder != manifest.parent and lists("members") and not lists("exclude")


def _settings_above(start: Path) -> set[str]:
    tables = [_read(folder / "uv.toml") for folder in (start, *start.parents)]
    tables += [_within(_read(f / "pyproject.toml"), "tool", "uv") for f in (start, *start.parents)]
    return {key for table in tables for key in (*table, *_within(table, "pip"))}


def _within(table: Table, *keys: str) -> Table:
    """Empty if there is no such table. What is misshapen is for uv to report."""
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def _read(path: Path) -> Table:
    return _parse(read_text(path), path)


def _parse(text: str, path: Path) -> Table:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} holds TOML that is not valid: {error}", "Mend it.") from error
