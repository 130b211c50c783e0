"""The options in a test's `toolwitness` marks."""

import hashlib
import inspect
from difflib import get_close_matches
from typing import Any

import pytest

import toolwitness
from toolwitness.errors import ToolwitnessError, UsageError
from toolwitness.render.phrases import error_lines
from toolwitness.render.terminal import PLAIN

_EXAMPLE = 'pytestmark = pytest.mark.toolwitness(command=[sys.executable, "server.py"])'


def options_of(test: pytest.Item) -> dict[str, Any]:
    """A test's own mark outranks its class's, and that its module's."""
    marks = list(test.iter_markers("toolwitness"))
    if not marks:
        raise UsageError("This test names no server.", f"Mark it or its module: {_EXAMPLE}")
    options: dict[str, Any] = {}
    for mark in reversed(marks):
        if mark.args:
            raise UsageError("The toolwitness mark takes only keywords.", f"Write: {_EXAMPLE}")
        options |= mark.kwargs
    known = inspect.signature(toolwitness.audit_server).parameters
    for name in sorted(options.keys() - known):
        near = get_close_matches(name, known, n=1)
        remedy = f"Did you mean `{near[0]}`?" if near else f"It takes: {', '.join(known)}."
        raise UsageError(f"The toolwitness mark has no option `{name}`.", remedy)
    return options | {"directory": test.config.rootpath / (options.get("directory") or "")}


def key_of(options: dict[str, Any]) -> str:
    return repr(sorted(options.items()))


def file_name(key: str) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:32]


def shown(error: ToolwitnessError) -> str:
    return "\n".join(error_lines(error, PLAIN))
