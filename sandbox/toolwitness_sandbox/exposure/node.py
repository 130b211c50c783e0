"""The folders that a JavaScript program loads from."""

import os
from collections.abc import Iterator
from glob import escape, glob
from itertools import islice

from toolwitness_sandbox.paths import upwards, within

SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")

_MODULES = "/node_modules"
_MAX_LEVELS = 5


def outermost_modules(path: str) -> str | None:
    before, found, _ = f"{path}/".partition(f"{_MODULES}/")
    return before + _MODULES if found else None


def project_of(script: str) -> str:
    folders = list(islice(upwards(os.path.dirname(script)), _MAX_LEVELS))
    return next((path for path in folders if os.path.isfile(f"{path}/package.json")), folders[0])


def modules_above(folder: str) -> list[str]:
    """Each `node_modules` that an import from this folder would search."""
    candidates = (path.rstrip("/") + _MODULES for path in upwards(folder))
    return list(filter(os.path.isdir, candidates))


def linked_packages(modules: str) -> Iterator[str]:
    """Packages that `npm link` or a workspace keeps elsewhere."""
    for path in (*glob(f"{escape(modules)}/*"), *glob(f"{escape(modules)}/@*/*")):
        is_package = os.path.islink(path) and os.path.isfile(f"{path}/package.json")
        if is_package and not within(os.path.realpath(path), modules):
            yield path
