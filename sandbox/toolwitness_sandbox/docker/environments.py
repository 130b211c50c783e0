"""Remakes a Python environment of the host around the image's interpreter."""

import os
from collections.abc import Sequence
from glob import escape, glob

from toolwitness_sandbox.docker import packages
from toolwitness_sandbox.docker.fetcher import Fetcher
from toolwitness_sandbox.docker.parcel import Parcel
from toolwitness_sandbox.exposure import python
from toolwitness_sandbox.exposure.places import read_start
from toolwitness_sandbox.paths import within

SHARED_PLACE = "/opt/python-packages"
"""Where the packages of an interpreter without a virtual environment go."""

# A larger environment is seldom one server's, and takes long to copy.
MAX_WHOLE_BYTES = 150 << 20
_MAX_SCRIPT_BYTES = 1 << 20


def prefix_of(program: str) -> str:
    return os.path.dirname(os.path.dirname(program))


class Environments:
    def __init__(self, parcel: Parcel, fetcher: Fetcher, modules: set[str]) -> None:
        self.places: list[str] = []
        self.notices: list[str] = []
        self._parcel = parcel
        self._fetcher = fetcher
        self._modules = modules

    def add_venv(self, venv: str) -> None:
        if venv in self.places:
            return
        self.places.append(venv)
        if within(venv, str(self._fetcher.folder)):  # The image's own Python made it.
            self._parcel.add_in_place(venv)
            return
        place = os.path.realpath(venv)
        self._parcel.add_in_place(venv, lambda path: True)
        scripts = glob(f"{escape(place)}/bin/*")
        interpreters = [p for p in scripts if python.INTERPRETER.fullmatch(os.path.basename(p))]
        self._add_interpreter(place, list(map(os.path.basename, interpreters)))
        for path in filter(os.path.isfile, set(scripts).difference(interpreters)):
            if os.path.getsize(path) < _MAX_SCRIPT_BYTES:
                self._parcel.add(path, path)
        own = python.site_folders(venv)
        base = () if python.is_isolated(venv) else python.base_interpreters(venv)
        found = packages.installed([*own, *(site for path in base for site in _sites_of(path))])
        if base or sum(package.size for package in found.values()) > MAX_WHOLE_BYTES:
            self._add_some(place, packages.needed(found, self._modules), venv)
        else:
            for site in own:
                self._parcel.add(os.path.realpath(site), self._site(place))
            self._replace_misfits(place, list(found.values()))

    def add_shared(self, interpreter: str) -> str:
        """Returns the interpreter that takes its place."""
        chosen = packages.needed(packages.installed(_sites_of(interpreter)), self._modules)
        if not chosen:
            return self._fetcher.runtimes.python
        if SHARED_PLACE not in self.places:
            self.places.append(SHARED_PLACE)
            self._add_some(SHARED_PLACE, chosen, interpreter)
            self._add_interpreter(SHARED_PLACE, ())
        return f"{SHARED_PLACE}/bin/python"

    def _site(self, place: str) -> str:
        return f"{place}/lib/python{self._fetcher.runtimes.version}/site-packages"

    def _add_some(self, place: str, chosen: list[packages.Package], origin: str) -> None:
        entries = {entry: package.site for package in chosen for entry in package.entries}
        for entry, site in entries.items():
            self._parcel.add(os.path.realpath(f"{site}/{entry}"), f"{self._site(place)}/{entry}")
        self._replace_misfits(place, chosen)
        self.notices.append(
            f"Of the packages of {origin}, the container got the {len(chosen)} that the server "
            "imports or depends on. If it misses one, give it a virtual environment of its own."
        )

    def _replace_misfits(self, place: str, chosen: list[packages.Package]) -> None:
        tags = self._fetcher.runtimes.tags
        if not (pins := sorted(package.pin for package in chosen if not package.fits(tags))):
            return
        builds = self._fetcher.wheels(pins)
        self._parcel.add(builds, self._site(place), lambda path: path == f"{builds}/bin")
        # The scripts there name pip's interpreter, and the host's copies are right already.
        for path in glob(f"{escape(builds)}/bin/*"):
            if read_start(path, 2) != "#!":
                self._parcel.add(path, f"{place}/bin/{os.path.basename(path)}")

    def _add_interpreter(self, place: str, names: Sequence[str]) -> None:
        interpreter = self._fetcher.runtimes.python
        settings = f"home = {os.path.dirname(interpreter)}\ninclude-system-site-packages = true\n"
        self._parcel.add_file(f"{place}/pyvenv.cfg", settings.encode())
        for name in {"python", "python3", *names}:
            self._parcel.add_link(f"{place}/bin/{name}", interpreter)


def _sites_of(interpreter: str) -> list[str]:
    """Found by their layout: to ask the interpreter would run its packages' start-up hooks."""
    prefix = prefix_of(os.path.realpath(interpreter))
    prefixes = (python.user_base(), *(["/usr/local"] if prefix == "/usr" else []), prefix)
    apple = glob(os.path.expanduser("~/Library/Python/*/lib/python/site-packages"))
    return [*apple, *(site for each in prefixes for site in python.site_folders(each))]
