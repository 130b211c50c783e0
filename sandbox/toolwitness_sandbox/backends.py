"""Chooses a backend. There is no unsandboxed fallback."""

from collections.abc import Callable

from toolwitness_sandbox.errors import SandboxUnavailable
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
    except SandboxUnavailable as native:
        try:
            return _docker(jobs, progress, f"The Docker backend was used. {native.cause}")
        except SandboxUnavailable as docker:
            raise SandboxUnavailable(
                f"{native.cause} {docker.cause}",
                f"{native.remedy.removesuffix(USE_DOCKER).strip()} For Docker: {docker.remedy}",
            ) from docker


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
