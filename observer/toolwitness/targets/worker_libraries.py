"""Installs the native worker's libraries into the cache, once."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from toolwitness.errors import CannotRun
from toolwitness.targets.launchers import indexes
from toolwitness_sandbox import libraries
from toolwitness_sandbox.cache import CACHE_VARIABLE

_FOR_THE_USER = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_REQUIRE_HASHES")


def provide(backend: str, progress: Callable[[str], None]) -> None:
    folder = libraries.own_folder() if sys.platform == "linux" and backend != "docker" else None
    if folder is None or folder.is_dir():
        return
    progress("Installing mitmproxy, this once")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            if not folder.is_dir():
                _install(Path(draft, "libraries")).rename(folder)
    except OSError as error:
        raise CannotRun(
            f"The cache at {folder.parent} cannot be written: {error.strerror}.",
            f"Name another folder in {CACHE_VARIABLE}.",
        ) from error


def _install(target: Path) -> Path:
    env, flags = ({}, ()) if indexes.has_uv_indexes(os.environ) else indexes.from_pip(os.environ)
    command = [find_uv_bin(), "pip", "install", "--quiet", "--system-certs", "--compile-bytecode"]
    command += [*flags, f"--python={sys.executable}", f"--target={target}"]
    command += [f"--requirements={libraries.REQUIREMENTS}"]
    # The user's constraints are for their own environment, and so is any project around them.
    env = {name: text for name, text in (os.environ | env).items() if name not in _FOR_THE_USER}
    done = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True)
    if done.returncode:
        raise CannotRun(
            "mitmproxy could not be installed into the cache.",
            "Run `toolwitness doctor` once with a network, or install toolwitness with its "
            "`proxy` extra.",
            detail=done.stderr,
        )
    return target
