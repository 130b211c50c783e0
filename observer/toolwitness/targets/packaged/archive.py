"""Fetches and unpacks an MCP bundle, which may come from anyone."""

import hashlib
import shutil
import stat
import tempfile
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit
from urllib.request import urlopen

from toolwitness.client.http import LOOPBACK_NAMES
from toolwitness.errors import CannotRun, UsageError
from toolwitness_sandbox.cache import cache_folder

MAX_PACKED = 512 << 20
MAX_UNPACKED = 2 << 30
MAX_MEMBERS = 200_000
_FETCH_SECONDS = 60
_REMEDY = "Do not install it. Get an intact copy from its author."
_UNREADABLE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)


def fetch(url: str, sha256: str) -> Path:
    """The folder of the bundle at a URL, if it has this digest."""
    parts = urlsplit(url)
    if parts.scheme != "https" and (parts.scheme != "http" or parts.hostname not in LOOPBACK_NAMES):
        raise UsageError(f"The bundle {url} is not at an https address.", _REMEDY)
    with tempfile.TemporaryFile() as file:
        try:
            with urlopen(url, timeout=_FETCH_SECONDS) as reply:
                while file.tell() <= MAX_PACKED and (chunk := reply.read(1 << 20)):
                    file.write(chunk)
        except (OSError, HTTPException) as error:
            remedy = "Download it yourself, and give the file to --config."
            raise CannotRun(f"The bundle {url} could not be fetched: {error}.", remedy) from error
        return _unpack(url, file, sha256.lower())


def unpack(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            return _unpack(str(path), file)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None


def _unpack(name: str, file: IO[bytes], promised: str | None = None) -> Path:
    if file.seek(0, 2) > MAX_PACKED:
        raise UsageError(f"{name} is larger than {MAX_PACKED >> 20} MiB.", _REMEDY)
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    if promised not in (None, digest):
        raise UsageError(f"{name} has the SHA-256 {digest}, not its fileSha256.", _REMEDY)
    folder = cache_folder() / "packages" / f"mcpb-{digest[:12]}"
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (
                zipfile.ZipFile(file) as zipped,
                tempfile.TemporaryDirectory(dir=folder.parent) as t,
            ):
                _check(name, zipped.infolist())
                _extract(zipped, Path(t, "bundle")).rename(folder)
    except (OSError, *_UNREADABLE) as error:
        if not folder.is_dir():  # Else another run was quicker.
            raise UsageError(f"{name} cannot be unpacked: {error}.", _REMEDY) from None
    return folder


def _check(name: str, members: list[zipfile.ZipInfo]) -> None:
    """zipfile reads no more of a member than its stated size."""
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED:
        limits = f"{MAX_UNPACKED >> 20} MiB or {MAX_MEMBERS:,} files"
        raise UsageError(f"{name} unpacks to more than {limits}.", _REMEDY)
    for member in members:
        path = _path_of(member)
        if path.is_absolute() or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
            cause = f"{name} holds {member.filename}, which is a link or leads out of its folder."
            raise UsageError(cause, _REMEDY)


def _extract(zipped: zipfile.ZipFile, folder: Path) -> Path:
    """The cell may run under another uid, so all is readable."""
    folder.mkdir()
    for member in (each for each in zipped.infolist() if not each.is_dir()):
        path = folder / _path_of(member)
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipped.open(member) as source, path.open("wb") as sink:
            shutil.copyfileobj(source, sink)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)  # Bundles packed on Windows do not mark their programs.
    return folder


def _path_of(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))
