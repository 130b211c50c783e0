"""Shorter imports of libraries that load far more than we use."""

import importlib.util
import sys


def open_without_running(package: str) -> None:
    """Let a package's modules be imported without its `__init__`."""
    if package not in sys.modules and (spec := importlib.util.find_spec(package)):
        sys.modules.setdefault(package, importlib.util.module_from_spec(spec))
