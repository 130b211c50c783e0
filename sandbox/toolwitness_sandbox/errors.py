"""Errors that users see. Each names its cause and its remedy."""


class SandboxError(Exception):
    """A cell could not be made or kept."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


class SandboxUnavailable(SandboxError):
    """This machine cannot run this backend."""


class KernelLimit(SandboxUnavailable):
    """A container on the same kernel would meet it too."""


class ProgramNotFound(SandboxError):
    """The command names nothing that can be run."""
