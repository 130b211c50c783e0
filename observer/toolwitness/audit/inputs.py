"""`inputs.json`: digests of all that an audit's verdicts rest on, for a later `--since`."""

import hashlib
import os
import platform
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from toolwitness.secrets.files import is_bundle
from toolwitness.secrets.given import in_target, named
from toolwitness.secrets.masker import Masker
from toolwitness.settings import Settings, Target
from toolwitness.targets.upstream.catalogue import catalogue_file
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.spec import MAX_LOADED, TRACER

if TYPE_CHECKING:
    from toolwitness.targets.local import LocalStage

INPUTS_FORMAT = "toolwitness.inputs/1"

_LARGEST_READ = 8 << 20
_PACKAGES = ("toolwitness", "toolwitness_policies", "toolwitness_sandbox")
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_NO_FILES = ("/proc/", "/sys/", "/dev/", TRACER)
_UNSETTLED = "changed during the audit"


@dataclass(frozen=True, kw_only=True)
class OwnFile:
    path: str
    pieces: dict[str, str]
    """By block id, of its text without the blocks in it. The file's name stands for the rest."""


@dataclass(frozen=True, kw_only=True)
class Inputs:
    format: str = INPUTS_FORMAT
    conditions: dict[str, str]
    """By what a reader would call them."""
    files: dict[str, str]
    """The code that was read, run or looked for. A folder that was listed ends with a slash."""
    own: dict[str, OwnFile]
    """The files that the tracer mapped."""


def conditions_of(
    stage: "LocalStage", target: Target, policy: Policy, settings: Settings
) -> dict[str, str]:
    """A secret's value is left out, since a bundle must not help to guess it."""
    in_policy = Target(command=policy.server.command, env=policy.server.env)
    masked = Masker(named([*in_target(target), *in_target(in_policy)])).apply
    launch, contents = stage.launch, stage.world.contents
    described = [*(stub.openapi for stub in policy.stubs if stub.openapi), str(catalogue_file())]
    data = (*launch.mounts, *(source for source, _ in contents.copies))
    names = (path for folder in launch.installation for path in _tree(folder, skip=(".git",)))
    parts = {
        "toolwitness": _own_code(),
        "the machine": (platform.machine(), sys.version),
        "the command or its environment": masked((target, launch, stage.server.packages)),
        "an option": replace(settings, jobs=1, budget=None),
        "the policy": (masked(policy.model_dump_json()), stage.upstream, stage.services),
        "an API description": [*map(digest_of, described)],
        "the server's data": (
            [(entry.path, entry.content, entry.target, entry.mode) for entry in contents.entries],
            [(p, digest_of(p)) for top in data for p in _tree(top) if p not in launch.hidden],
        ),
        # No sensor sees a program ask whether a file exists.
        "the list of the server's files": [*names],
    }
    return {name: _digest(repr(part).encode()) for name, part in parts.items()}


def files_of(stage: "LocalStage", loaded: Collection[str], began: float) -> dict[str, str] | None:
    """None if the cells could not name them all. `began` is when the audit did."""
    if not 0 < len(loaded) < MAX_LOADED:
        return None
    launch = stage.launch
    installed = tuple(f"{folder}/" for folder in launch.installation)
    return {
        path: _UNSETTLED if _changed_after(path, began) else digest_of(path)
        for path in sorted(loaded)
        if not (path.startswith(_NO_FILES) or path in launch.hidden or "/__pycache__/" in path)
        if not (path.endswith("/") and path.startswith(installed))
    }


def digest_of(path: str) -> str:
    """Of a large file, such as a runtime, only the size and the date count."""
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            is_listed = path.endswith("/")
            return _digest(repr(is_listed and sorted({*os.listdir(path)} - _CACHES)).encode())
        if found.st_size > _LARGEST_READ or not stat.S_ISREG(found.st_mode):
            return _digest(repr((found.st_mode, found.st_size, found.st_mtime_ns)).encode())
        with open(path, "rb") as file:
            return _digest(b"%o " % found.st_mode + file.read())
    except (OSError, ValueError):
        return "absent"


def _changed_after(path: str, moment: float) -> bool:
    with suppress(OSError, ValueError):
        return os.stat(path).st_ctime >= moment
    return False


def _tree(top: str, skip: Iterable[str] = ()) -> Iterator[str]:
    """Its files, with where links lead. What toolwitness and test runners write is left out."""
    skipped, waiting = _CACHES.union(skip), [top]
    yield top
    while waiting:
        try:
            entries = sorted(os.scandir(folder := waiting.pop()), key=lambda entry: entry.name)
        except OSError:
            continue
        if any(entry.name == "report.html" for entry in entries) and is_bundle(folder):
            continue
        for entry in entries:
            if entry.name in skipped or (entry.name[0] == "." and entry.name.endswith(".lock")):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            else:
                yield entry.path
                if entry.is_symlink():
                    yield os.path.realpath(entry.path)


@cache
def _own_code() -> str:
    """Installs from two commits can have one version number."""
    found = (find_spec(name) for name in _PACKAGES)
    folders = (Path(spec.origin).parent for spec in found if spec and spec.origin)
    files = (Path(path) for folder in folders for path in _tree(str(folder)))
    return _digest(b"".join(file.read_bytes() for file in files if file.is_file()))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
