"""Choosing a Python. None is downloaded, and no environment's own is started."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from toolwitness.errors import CannotRun, UsageError
from toolwitness.targets.launchers.workshop import Workshop

_WHO_ARE_YOU = (
    "import os, sys; print('%d.%d.%d' % sys.version_info[:3], os.path.realpath(sys.executable))"
)
_MINORS = [f"3.{minor}" for minor in range(20, 7, -1)]


def choose_python(wanted: str | None, workshop: Workshop) -> str:
    if found := find_python(wanted, workshop):
        return found
    remedy = "Put one on PATH as python3.X, or add it with `uv python install`."
    raise CannotRun(f"This command needs Python {wanted}, which was not found.", remedy)


def find_python(wanted: str | None, workshop: Workshop) -> str | None:
    """Takes a range or a version. Of a path, which could be a project's code, only the version."""
    if not wanted or re.fullmatch(r"(.*/)?(python)?3?", wanted):
        return workshop.python
    is_range = wanted[0] in "<>=~!"
    versions = re.findall(r"3\.\d+", wanted)
    try:
        fitting = SpecifierSet(wanted if is_range else f"=={''.join(versions[-1:])}.*")
    except InvalidSpecifier:
        raise UsageError(f"{wanted} is not a version of Python.", "Write it as 3.12.") from None
    for candidate in (workshop.python, *(workshop.which(f"python{m}") for m in _MINORS), ""):
        if candidate == "":
            managed = ("python", "find", "--managed-python", "--system", "--no-project")
            candidate = workshop.online([workshop.uv(), *managed, str(fitting)], "/").output.strip()
        if candidate:
            # A version manager's shim is on PATH even when it leads nowhere.
            outcome = workshop.online([candidate, "-I", "-S", "-c", _WHO_ARE_YOU], "/")
            version, _, path = outcome.output.strip().partition(" ")
            if outcome.ok and version in fitting:
                return path
    return None
