"""Which entries of a list are audited. A remote one is, only if it is chosen by name."""

from collections.abc import Sequence

from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.survey.listing import Entry
from toolwitness.targets.config import not_contacted
from toolwitness_policies.policy.model import names_tool


def choose(entries: Sequence[Entry], globs: Sequence[str]) -> tuple[list[Entry], str]:
    """The entries, and a notice of the remote ones that are left out."""
    for glob in globs:
        if not any(names_tool(glob, entry.name) for entry in entries):
            raise UsageError(f"--server {glob} matches no target.", "--list shows their names.")
    if globs:
        return [entry for entry in entries if any(names_tool(g, entry.name) for g in globs)], ""
    remote = [e.name for e in entries if isinstance(e.target, Target) and e.target.url]
    notice = not_contacted(remote) if remote else ""
    if len(remote) == len(entries):
        raise UsageError("The list has no server to start here.", notice)
    return [entry for entry in entries if entry.name not in remote], notice
