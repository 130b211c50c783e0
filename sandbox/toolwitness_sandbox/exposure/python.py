"""The folders that a Python interpreter imports from."""

import os
import re
from collections.abc import Iterator
from glob import escape, glob, iglob

from toolwitness_sandbox.exposure.places import read_start

INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")
_HOME = re.compile(r"^home\s*=\s*(.+?)\s*$", re.MULTILINE)
_SEES_SYSTEM = re.compile(r"^include-system-site-packages\s*=\s*true", re.MULTILINE | re.IGNORECASE)


def is_venv(prefix: str) -> bool:
    return os.path.isfile(f"{prefix}/pyvenv.cfg")


def is_isolated(venv: str) -> bool:
    return not _SEES_SYSTEM.search(read_start(f"{venv}/pyvenv.cfg"))


def base_interpreters(venv: str) -> list[str]:
    match = _HOME.search(read_start(f"{venv}/pyvenv.cfg"))
    homes = [f"{venv}/bin", *([match[1]] if match else [])]
    return [path for home in homes for path in glob(f"{escape(home)}/python3")]


def site_folders(prefix: str) -> list[str]:
    return glob(f"{escape(prefix)}/lib/*/*-packages")


def user_base() -> str:
    return os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")


def editable_sources(site: str) -> Iterator[str]:
    """Folders and modules elsewhere that `pip install -e` and its kin have linked in."""
    named: list[str] = []
    for path in (*glob(f"{escape(site)}/*.pth"), *glob(f"{escape(site)}/*.egg-link")):
        lines = read_start(path).splitlines()
        named += (line for line in lines if line and not line.startswith(("#", "import", ".")))
        named += (line for line in lines if line.startswith("../"))
    for path in glob(f"{escape(site)}/_*editable*.py"):
        named += _QUOTED_PATH.findall(read_start(path))
    for name in named:
        path = os.path.normpath(os.path.join(site, name.strip()))
        for source in filter(_holds_python, (path, f"{path}.py")):
            parent, last = os.path.split(source)
            yield parent if last == "src" and _is_project(parent) else source


def project_of(script: str) -> str:
    """The script's folder, or the one that holds its package; or their project, if just above."""
    folder = os.path.dirname(script)
    while os.path.isfile(f"{folder}/__init__.py") and folder != "/":
        folder = os.path.dirname(folder)
    parent, name = os.path.split(folder)
    is_part = name == "src" or folder == os.path.dirname(script)
    return parent if is_part and _is_project(parent) and not _is_project(folder) else folder


def module_in(folder: str, module: str) -> str | None:
    """The file that `python -m` would find in a folder."""
    stem = os.path.join(folder, *module.split("."))
    return next(filter(os.path.isfile, (f"{stem}.py", f"{stem}/__main__.py")), None)


def _holds_python(path: str) -> bool:
    if path.endswith(".py"):
        return os.path.isfile(path)
    patterns = (f"{escape(path)}/{levels}*.py" for levels in ("", "*/", "*/*/"))
    return any(next(iglob(pattern), None) for pattern in patterns)


def _is_project(folder: str) -> bool:
    return any(os.path.isfile(f"{folder}/{name}") for name in _MANIFESTS)
