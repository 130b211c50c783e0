"""Python packages that come as a folder, a repository or an archive. None of them is run here."""

import hashlib
import os
import re
import shutil
import tomllib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from toolwitness.errors import CannotRun, UsageError

TRUST_REMEDY = "Install it in an environment that you trust, then audit its program there."
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip")
_NOT_SOURCE = (".venv", "venv", "node_modules", "__pycache__", ".tox", ".env", ".env.*")


def requirement(text: str, directory: Path) -> str:
    """As a line of a requirements file, from the ways in which a launcher takes a package."""
    named = re.fullmatch(r"([\w.-]+(?:\[.*\])?)\s*@\s*((?:[\w+]+://|[./~]).*)", text)
    prefix, place = (f"{named[1]} @ ", named[2]) if named else ("", text)
    if re.match(r"(git\+\w+|https?|file)://\S+$", place):
        try:
            urlsplit(place)
        except ValueError as error:
            raise UsageError(f"A package's URL is not valid: {error}.", "Check it.") from None
        return prefix + place
    place, bracket, extras = place.partition("[")
    path = directory / os.path.expanduser(place)
    is_path = place.startswith(".") or "/" in place or place.endswith(_ARCHIVES)
    if is_path and os.path.exists(path):
        return f"{prefix}{path.resolve().as_uri()}{bracket}{extras}"
    try:
        return str(Requirement(re.sub(r"@(?=v?\d)", "==", text.removesuffix("@latest"))))
    except InvalidRequirement:
        remedy = "Write NAME, NAME==VERSION, NAME@VERSION, a git+ URL or a path that exists."
        raise UsageError(f"{text} does not name a Python package.", remedy) from None


def local(requirements: Iterable[str]) -> list[str]:
    return [
        unquote(path) for text in requirements for path in re.findall(r"file://([^@#[]+)", text)
    ]


def fingerprint(source: Path) -> str:
    """Changes when a local source does, so that an author never audits an old copy."""
    files = [source] if source.is_file() else []
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(name for name in folders if name not in _NOT_SOURCE and name[0] != ".")
        files += [Path(parent, name) for name in sorted(names)]
    facts = [(str(f), (s := f.lstat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def copy(source: Path, destination: Path) -> Path:
    """For a cell, which may run under another uid."""
    ignore = shutil.ignore_patterns(*_NOT_SOURCE)
    shutil.copytree(source, destination, symlinks=True, ignore=ignore)
    destination.chmod(0o755)
    return destination


def build_system(source: Path) -> tuple[list[str], list[str]]:
    """What a build requires, and its backend followed by the folders that hold that."""
    file = source / "pyproject.toml"
    try:
        text = file.read_text("utf-8-sig") if file.is_file() else ""
        table = tomllib.loads(text).get("build-system", {})
        if not isinstance(needs := table.get("requires", ["setuptools"]), list):
            raise TypeError("build-system.requires is not a list")
        backend = table.get("build-backend", "setuptools.build_meta:__legacy__")
        words = [str(word) for word in (backend, *table.get("backend-path", ()))]
        return [str(Requirement(text)) for text in needs], words
    except (ValueError, TypeError, AttributeError) as error:
        raise CannotRun(f"{source.name} is not a Python project: {error}", TRUST_REMEDY) from error
