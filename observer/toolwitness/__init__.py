"""Check what an MCP server's tools declare against what they really do.

The names in `__all__` are the public API. Each is imported when it is first used, because the
command line and every pytest run import this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AuditResult",
    "CannotRun",
    "Claim",
    "ObservedCall",
    "RunningServer",
    "ToolResult",
    "ToolwitnessError",
    "UsageError",
    "audit_server",
    "read_result",
    "start_server",
]

if TYPE_CHECKING:
    from toolwitness.api.auditing import audit_server, read_result
    from toolwitness.api.calls import ObservedCall
    from toolwitness.api.result import AuditResult
    from toolwitness.api.running import RunningServer, start_server
    from toolwitness.errors import CannotRun, ToolwitnessError, UsageError
    from toolwitness_policies.report import Claim, ToolResult
else:
    _HOMES = {
        "toolwitness.api.auditing": ("audit_server", "read_result"),
        "toolwitness.api.calls": ("ObservedCall",),
        "toolwitness.api.result": ("AuditResult",),
        "toolwitness.api.running": ("RunningServer", "start_server"),
        "toolwitness.errors": ("CannotRun", "ToolwitnessError", "UsageError"),
        "toolwitness_policies.report": ("Claim", "ToolResult"),
    }

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
