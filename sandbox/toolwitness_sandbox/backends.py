"""Chooses a backend. There is no unsandboxed fallback."""

from toolwitness_sandbox.errors import SandboxUnavailable
from toolwitness_sandbox.interface import Sandbox
from toolwitness_sandbox.native import NativeSandbox


def open_sandbox(backend: str = "auto", *, jobs: int) -> Sandbox:
    """Raises SandboxUnavailable, with the remedy, if this machine cannot run the backend."""
    if backend not in ("auto", "native"):
        raise SandboxUnavailable(f"There is no backend called {backend}.", "Use `native`.")
    sandbox = NativeSandbox(jobs)
    try:
        sandbox.first.wait_until_ready()
    except BaseException:
        sandbox.close()
        raise
    return sandbox
