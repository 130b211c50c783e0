"""Keeps each audit's bundle in pytest's cache, as the `since` of the next."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest
from filelock import FileLock

from toolwitness.pytest_plugin.marks import file_name, key_of

_ONLY_JUDGE = ("strict", "update_baseline")


@contextmanager
def since_last_run(config: pytest.Config, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options with `since`, and with `out` if the mark has none."""
    is_whole = config.getoption("toolwitness_whole")
    if options.get("out") or "since" in options or options.get("url"):
        yield {"since": options.get("out")} | options | ({"since": None} if is_whole else {})
        return
    folder = None
    if cache := getattr(config, "cache", None):
        key = key_of({name: value for name, value in options.items() if name not in _ONLY_JUDGE})
        with suppress(OSError):
            (place := cache.mkdir("toolwitness") / file_name(key)).mkdir(exist_ok=True)
            folder = place
    if folder is None:
        yield options
        return
    last, before = folder / "last", folder / "before"
    with FileLock(folder / "lock"):
        # Out of the way, since `out` refuses to replace what looks like another server's bundle.
        if last.exists():
            shutil.rmtree(before, ignore_errors=True)
            last.rename(before)
        is_used = before.exists() and not is_whole
        yield options | {"out": last, "since": before if is_used else None}
        shutil.rmtree(before, ignore_errors=True)
