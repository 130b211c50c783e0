"""The manifest of digests, and checking a folder against it."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolwitness.errors import UsageError
from toolwitness_policies.digest import digest
from toolwitness_sandbox.codec import from_data, to_data

MANIFEST = "manifest.json"
FAMILY = "toolwitness.bundle/"
BUNDLE_FORMAT = f"{FAMILY}1"
_LITTER = (".DS_Store", "Thumbs.db")
"""File managers leave these in any folder that they show."""
_LARGEST_MANIFEST = 64 << 20
_WHAT_IS_A_BUNDLE = "A bundle is a folder that `toolwitness audit --out DIR` wrote."


@dataclass(frozen=True, kw_only=True)
class FileEntry:
    digest: str
    """`sha256:` and the hash of the file's bytes."""
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Every other file of a bundle, by its path."""

    format: str = BUNDLE_FORMAT
    servers: tuple[str, ...]
    """The folders that are bundles themselves, if several servers were audited."""
    files: dict[str, FileEntry]
    digest: str
    """Of the other fields, as JSON with sorted keys and no spaces."""

    def encode(self) -> bytes:
        return encode_json(to_data(self))


class DamagedManifest(UsageError):
    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(f"{folder / MANIFEST} {problem}", "Get an intact copy of the bundle.")
        self.problem = problem


def encode_json(value: Any) -> bytes:
    """In ASCII, which keeps a server's lone surrogates exactly."""
    return (json.dumps(value, indent=1, default=str) + "\n").encode()


def manifest_of(files: Mapping[str, bytes], servers: tuple[str, ...] = ()) -> Manifest:
    entries = {
        path: FileEntry(digest=f"sha256:{hashlib.sha256(data).hexdigest()}", bytes=len(data))
        for path, data in sorted(files.items())
    }
    return _with_digest(entries, servers)


def _with_digest(files: dict[str, FileEntry], servers: tuple[str, ...]) -> Manifest:
    content = {"format": BUNDLE_FORMAT, "servers": servers, "files": files}
    return Manifest(servers=servers, files=files, digest=digest(to_data(content)))


def read_manifest(folder: Path) -> Manifest:
    """Raises DamagedManifest, or UsageError if this is no bundle that this release can read."""
    raw = _manifest_bytes(folder)
    try:
        data = json.loads(raw)
    except (ValueError, RecursionError):
        raise DamagedManifest(folder, "is cut short or changed: it is not valid JSON") from None
    found = data.get("format") if isinstance(data, dict) else None
    version = found.removeprefix(FAMILY) if isinstance(found, str) else ""
    if re.fullmatch(r"[2-9]|[1-9]\d+|\d+\.\d+", version):
        raise UsageError(
            f"{folder / MANIFEST} has the format {found}; this release reads {BUNDLE_FORMAT}",
            "A newer toolwitness wrote it. Upgrade to read it.",
        )
    if found != BUNDLE_FORMAT and not (folder / "trace.json").exists() and b'"servers"' not in raw:
        raise UsageError(f"{folder} is not a bundle: its {MANIFEST} is not ours", _WHAT_IS_A_BUNDLE)
    try:
        manifest = from_data(Manifest, data)
    except ValueError:
        raise DamagedManifest(folder, "was changed: it lacks a field") from None
    if _with_digest(manifest.files, manifest.servers).encode() != raw:
        raise DamagedManifest(folder, "was changed: it does not match its own digest")
    return manifest


def _manifest_bytes(folder: Path) -> bytes:
    try:
        if not folder.is_dir():
            kind = "is not a folder" if folder.exists() else "does not exist"
            raise UsageError(f"{folder} {kind}", _WHAT_IS_A_BUNDLE)
        if not (folder / MANIFEST).is_file():
            raise UsageError(f"{folder} is not a bundle: it has no {MANIFEST}", _WHAT_IS_A_BUNDLE)
        with (folder / MANIFEST).open("rb") as stream:
            return stream.read(_LARGEST_MANIFEST)
    except OSError as error:
        cause = f"cannot read {folder / MANIFEST}: {error.strerror}"
        raise UsageError(cause, "Check its permissions.") from error


def files_in(folder: Path) -> dict[str, Path]:
    """All but real folders and the manifest. Links are listed, and never followed."""
    found = {}
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in files + links if name not in _LITTER):
            found[path.relative_to(folder).as_posix()] = path
    found.pop(MANIFEST, None)
    return found


def find_damage(folder: Path, manifest: Manifest) -> dict[str, str]:
    """The problems by path. Only files found in the folder are opened, whatever is listed."""
    present = files_in(folder)
    problems = {
        path: _problem(present[path], entry) if path in present else "is missing"
        for path, entry in manifest.files.items()
    }
    problems |= dict.fromkeys(sorted(present.keys() - problems), "is not in the manifest")
    return {path: problem for path, problem in problems.items() if problem}


def _problem(path: Path, entry: FileEntry) -> str:
    try:
        if path.is_symlink() or not path.is_file():
            return "is not a regular file"
        if (size := path.stat().st_size) < entry.bytes:
            return f"is cut short: it has {size:,} of {entry.bytes:,} bytes"
        with path.open("rb") as stream:
            found = f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return "" if found == entry.digest else "was changed: its digest differs"
