"""Chooses a backend. There is no unsandboxed fallback."""

import platform
from collections.abc import Callable
from contextlib import closing, suppress

from toolwitness_sandbox.errors import KernelLimit, SandboxUnavailable
from toolwitness_sandbox.interface import Sandbox
from toolwitness_sandbox.native import NativeSandbox
from toolwitness_sandbox.remedies import USE_DOCKER


def open_sandbox(
    backend: str = "auto", *, jobs: int, progress: Callable[[str], None] = lambda text: None
) -> Sandbox:
    """Raises SandboxUnavailable, with the remedy, if this machine cannot run the backend."""
    if backend == "native":
        return _native(jobs)
    if backend == "docker":
        return _docker(jobs, progress)
    try:
        return _native(jobs)
    except SandboxUnavailable as error:
        native = error  # Docker is tried outside this block, so that its error has its own cause.
    if isinstance(native, KernelLimit) and not _engine_has_another_kernel():
        raise native
    try:
        return _docker(jobs, progress, f"The Docker backend was used. {native.cause}")
    except SandboxUnavailable as docker:
        raise SandboxUnavailable(
            f"{native.cause} {docker.cause}",
            f"{native.remedy.removesuffix(USE_DOCKER).strip()} For Docker: {docker.remedy}",
        ) from docker


def _engine_has_another_kernel() -> bool:
    from toolwitness_sandbox.docker.engine import Engine

    with suppress(SandboxUnavailable), closing(Engine()) as engine:
        return engine.kernel != platform.release()
    return False


def _native(jobs: int) -> Sandbox:
    sandbox = NativeSandbox(jobs)
    try:
        sandbox.first.wait_until_ready()
    except BaseException:
        sandbox.close()
        raise
    return sandbox


def _docker(jobs: int, progress: Callable[[str], None], *notices: str) -> Sandbox:
    from toolwitness_sandbox.docker.sandbox import DockerSandbox  # The SDK is slow to load.

    return DockerSandbox(jobs, progress, notices)
