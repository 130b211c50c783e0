"""Python packages that come as a folder, a repository or an archive. None of them is run here."""

import hashlib
import os
import re
import shutil
import ssl
import tarfile
import tempfile
import tomllib
import urllib.request
import zipfile
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from toolwitness.errors import CannotRun, UsageError
from toolwitness.launchers.workshop import Workshop

TRUST_REMEDY = "Install it in an environment that you trust, then audit its program there."
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip")
_NOT_SOURCE = (".venv", "venv", "node_modules", "__pycache__", ".tox", ".env", ".env.*")
_FOUND_LINK = re.compile(r"Found link (\S+?),? .*?version: (\S+)")
_MAX_PYPROJECT_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    place: str
    """An absolute path, or a URL."""
    extras: str = ""

    def __str__(self) -> str:
        return self.place + self.extras


def as_source(text: str, directory: Path) -> Source | None:
    """None for a package that is named, not placed."""
    extras = ""
    if named := re.fullmatch(r"[\w.-]+(\[.*\])?\s*@\s*((?:[\w+]+://|[./]).*)", text):
        extras, text = named[1] or "", named[2]
    elif trailing := re.fullmatch(r"(.+)(\[[\w, -]*\])", text):
        text, extras = trailing.groups()
    if re.match(r"(git\+\w+|https?|file)://", text):
        try:
            parts = urlsplit(text)
        except ValueError as error:
            raise UsageError(f"A package's URL is not valid: {error}.", "Check it.") from None
        if parts.scheme != "file":
            return Source(text, extras)
        text = unquote(parts.path)
    path = directory / os.path.expanduser(text)
    if (text.startswith(".") or "/" in text or text.endswith(_ARCHIVES)) and os.path.exists(path):
        return Source(str(path.resolve()), extras)
    return None


def fingerprint(text: str, directory: Path) -> str:
    """Changes when a local source does, so that an author never audits an old copy."""
    source = as_source(text, directory)
    if source is None or not os.path.isabs(source.place):
        return ""
    files = [source.place] if os.path.isfile(source.place) else []
    for parent, folders, names in os.walk(source.place):
        folders[:] = sorted(name for name in folders if name not in _NOT_SOURCE and name[0] != ".")
        files += [os.path.join(parent, name) for name in sorted(names)]
    facts = [(file, (found := os.lstat(file)).st_size, found.st_mtime_ns) for file in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def obtain(source: Source, scratch: Path, workshop: Workshop) -> Path:
    """A private copy: a project's folder, or an archive that is alone in its folder."""
    if source.place.startswith("git+"):
        return _clone(source.place, scratch, workshop)
    if not os.path.isabs(source.place):
        return download(source.place, scratch)
    copy = new_folder(scratch) / Path(source.place).name
    if os.path.isdir(source.place):
        ignore = shutil.ignore_patterns(*_NOT_SOURCE)
        return shutil.copytree(source.place, copy, symlinks=True, ignore=ignore)
    return shutil.copyfile(source.place, copy)


def download(url: str, scratch: Path) -> Path:
    parts = urlsplit(url)
    path = new_folder(scratch) / PurePosixPath(unquote(parts.path)).name
    try:
        context = ssl.create_default_context(cafile=os.environ.get("PIP_CERT"))
        with (
            urllib.request.urlopen(url, timeout=60, context=context) as reply,
            path.open("wb") as file,
        ):
            shutil.copyfileobj(reply, file)
    except (OSError, ValueError, HTTPException) as error:
        raise CannotRun(f"{path.name} could not be downloaded: {error}", TRUST_REMEDY) from error
    expected = parse_qs(parts.fragment).get("sha256")
    if expected and hashlib.sha256(path.read_bytes()).hexdigest() != expected[0]:
        raise CannotRun(f"{path.name} does not have the digest that its index gives.", "Try again.")
    return path


def newest_source_only(pip_log: str, wanted: Requirement) -> str | None:
    """The URL of the newest fitting source archive, unless a fitting wheel exists."""
    found: dict[Version, str] = {}
    for url, version in _FOUND_LINK.findall(pip_log):
        try:
            fits = wanted.specifier.contains(Version(version), prereleases=True)
        except InvalidVersion:
            continue
        if fits and urlsplit(url).path.endswith(".whl"):
            return None
        if fits:
            found[Version(version)] = url
    return found[max(found, key=lambda v: (not v.is_prerelease, v))] if found else None


def build_requirements(source: Path) -> list[str]:
    try:
        table = tomllib.loads(_pyproject(source).decode("utf-8-sig")).get("build-system", {})
        if not isinstance(needs := table.get("requires", ["setuptools"]), list):
            raise TypeError("build-system.requires is not a list")
        return [*(str(Requirement(text)) for text in needs), "wheel"]
    except (
        ValueError,
        TypeError,
        AttributeError,
        EOFError,
        tarfile.TarError,
        zipfile.BadZipFile,
    ) as error:
        raise CannotRun(f"{source.name} is not a Python project: {error}", TRUST_REMEDY) from error


def _pyproject(source: Path) -> bytes:
    def is_it(name: str) -> bool:
        return PurePosixPath(name).parts[1:] == ("pyproject.toml",)

    if source.is_dir():
        file = source / "pyproject.toml"
        return file.read_bytes() if file.is_file() and not file.is_symlink() else b""
    if source.suffix == ".zip":
        with zipfile.ZipFile(source) as zipped:
            for name in filter(is_it, zipped.namelist()):
                return zipped.open(name).read(_MAX_PYPROJECT_BYTES)
        return b""
    with tarfile.open(source) as archive:
        for member in archive:
            if member.isfile() and is_it(member.name) and (content := archive.extractfile(member)):
                return content.read(_MAX_PYPROJECT_BYTES)
    return b""


def _clone(place: str, scratch: Path, workshop: Workshop) -> Path:
    parts = urlsplit(place.removeprefix("git+"))
    path, _, revision = parts.path.partition("@")
    url = f"{parts.scheme}://{parts.netloc}{path}"
    folder = new_folder(scratch) / (PurePosixPath(path).stem or "repository")
    steps = [["clone", "-q", *([] if revision else ["--depth=1"]), "--", url, str(folder)]]
    if revision:
        steps.append(["-C", str(folder), "checkout", "-q", revision.lstrip("-"), "--"])
    for step in steps:
        outcome = workshop.online(["git", *step], scratch, {"GIT_TERMINAL_PROMPT": "0"})
        if not outcome.ok:
            remedy = "Check the URL and the revision, and that git is installed."
            raise CannotRun(f"{folder.name} could not be cloned.", remedy, outcome.tail)
    project = (folder / parse_qs(parts.fragment).get("subdirectory", [""])[0]).resolve()
    if not project.is_dir() or not project.is_relative_to(folder):
        raise CannotRun(f"{folder.name} has no such subdirectory.", "Check the end of the URL.")
    return project


def new_folder(scratch: Path) -> Path:
    """One that a cell can read under any uid."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    folder.chmod(0o755)
    return folder
