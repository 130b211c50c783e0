"""The packages of a Python on the host: which a server needs, and which fit another Python."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from glob import escape, iglob
from importlib.metadata import PathDistribution
from itertools import pairwise
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from toolwitness_sandbox.exposure.places import read_start

_IMPORT = re.compile(
    r"""(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))"""
    r"""|(?:import_module|__import__)\(["'](\w+)""",
    re.MULTILINE,
)
_FOR_TYPE_CHECKERS = re.compile(
    r"^if (?:\w+\.)?TYPE_CHECKING:.*\n(?:(?:[ \t].*)?\n)*", re.MULTILINE
)
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")
_FOR_ITS_AUTHORS = re.compile(r"dev|test|doc|lint|typ|bench|check|pep8|nox|sdist|release|mypy")
_MAX_SCANNED_FILES = 2000


class Package:
    def __init__(self, site: str, record: str) -> None:
        self.site = site
        self._record = record
        self._distribution = PathDistribution(Path(site, record))
        name, _, rest = record.rpartition(".")[0].partition("-")
        self.name = canonicalize_name(name)
        self._version = rest.partition("-")[0]

    @property
    def pin(self) -> str:
        return f"{self.name}=={self._version or self._distribution.version}"

    def _read(self, name: str) -> str:
        return read_start(Path(self.site, self._record, name), 1 << 24)

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [row for row in csv.reader(self._read("RECORD").splitlines()) if len(row) == 3]

    @property
    def size(self) -> int:
        return sum(int(size) for _, _, size in self._rows if size.isdigit())

    @cached_property
    def entries(self) -> set[str]:
        """Its files and folders at the top of the site folder."""
        names = {path.partition("/")[0] for path, _, _ in self._rows} - {"", "..", "__pycache__"}
        for top in () if names else self._read("top_level.txt").split() or [self.name]:
            names.update((top, *iglob(f"{escape(top)}.*", root_dir=self.site)))
        return {name for name in names if "/" not in name and name.strip(".")} | {self._record}

    @property
    def modules(self) -> set[str]:
        names = {*self.entries, *self._read("top_level.txt").split(), self.name.replace("-", "_")}
        for entry in (name for name in self.entries if name.endswith(".pth")):
            for folder in filter(os.path.isdir, read_start(f"{self.site}/{entry}").splitlines()):
                with suppress(OSError):
                    names.update(os.listdir(folder))
        return {name.partition(".")[0] for name in names}

    def needs(self) -> Iterator[str]:
        """Optional dependencies too, since the server may rely on one that is installed."""
        for text in self._distribution.requires or ():
            if not any(map(_FOR_ITS_AUTHORS.search, _EXTRA.findall(text))):
                with suppress(InvalidRequirement):
                    yield canonicalize_name(Requirement(text).name)

    def fits(self, tags: Sequence[str]) -> bool:
        """One that was compiled on the host, or by its distribution, needs the host's libraries."""
        lines = re.findall(r"^Tag: *(\S+-\S+-\S+)", self._read("WHEEL"), re.MULTILINE)
        own = {
            str(tag) for line in lines for tag in parse_tag(line) if tag.platform[:6] != "linux_"
        }
        return bool(own.intersection(tags)) or not self._is_compiled()

    def _is_compiled(self) -> bool:
        if self._rows:
            return "Root-Is-Purelib: true" not in self._read("WHEEL") or any(
                path.endswith((".so", ".dylib")) for path, _, _ in self._rows
            )
        paths = [Path(self.site, entry) for entry in self.entries]
        return any(path.suffix == ".so" or next(path.rglob("*.so"), None) for path in paths)


def installed(sites: Iterable[str]) -> dict[str, Package]:
    """As on `sys.path`, the first site that has a package wins."""
    found: dict[str, Package] = {}
    for site in sites:
        for pattern in ("*.dist-info", "*.egg-info"):
            for package in (Package(site, record) for record in iglob(pattern, root_dir=site)):
                found.setdefault(package.name, package)
    return found


def needed(packages: dict[str, Package], modules: set[str]) -> list[Package]:
    """Those that hold one of the modules, and all that they depend on."""
    pending = [package for package in packages.values() if package.modules & modules]
    chosen: dict[str, Package] = {}
    while pending:
        if (package := pending.pop()).name not in chosen:
            chosen[package.name] = package
            pending += [packages[name] for name in package.needs() if name in packages]
    return list(chosen.values())


def imported_modules(words: Sequence[str], folders: Sequence[str]) -> set[str]:
    """The top-level modules that a command line imports, itself or through the server's own code.

    `folders` are where that code may lie, besides the folder of each script.
    """
    scripts = [word for word in words if os.path.isabs(word) and os.path.isfile(word)]
    folders = [*map(os.path.dirname, map(os.path.realpath, scripts)), *folders]
    pending = [name for word in words for name in _imports(word)]
    pending += [word.partition(".")[0] for flag, word in pairwise(words) if flag == "-m"]
    pending += [name for script in scripts for name in _imports(read_start(script, 1 << 20))]
    modules: set[str] = set()
    room = _MAX_SCANNED_FILES
    while pending:
        if (module := pending.pop()) in modules or not module.isidentifier():
            continue
        modules.add(module)
        for stem in (escape(f"{folder}/{module}") for folder in folders):
            for path in (*iglob(f"{stem}.py"), *iglob(f"{stem}/**/*.py", recursive=True))[:room]:
                pending += _imports(read_start(path, 1 << 20))
                room -= 1
    return modules


def _imports(text: str) -> Iterator[str]:
    for groups in _IMPORT.findall(_FOR_TYPE_CHECKERS.sub("", text)):
        yield from re.findall(r"(?:^|,)\s*(\w+)", "".join(groups))
