"""From a bundle to one settings file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.bundle.read import audits_by_name, read_unaudited
from toolwitness.confine import clients, sandboxes
from toolwitness.confine.rights import Rights, Wishes, rights_of
from toolwitness.confine.sandboxes import Written
from toolwitness.errors import UsageError
from toolwitness.text.words import listed

_WRITERS: dict[str, Callable[[Sequence[Rights]], Written]] = {
    "srt": sandboxes.srt,
    "toolhive": sandboxes.toolhive,
    "docker": sandboxes.docker,
    "claude-code": clients.claude_code,
    "codex": clients.codex,
}
_CLIENTS = ("claude-code", "codex")
_ONE_SERVER = ("srt", "toolhive")


def confine(bundle: Path, consumer: str, server: str | None, wishes: Wishes) -> Written:
    audits = audits_by_name(bundle)
    failed = {each.name: each.error.cause for each in read_unaudited(bundle)}
    names = f"Pick one with --server: {listed([name for name in audits if name], 12)}."
    if server is not None:
        if server not in audits:
            cause = f"{bundle} holds no audit of {server}. {failed.get(server, '')}".strip()
            raise UsageError(cause, names if any(audits) else "To name its server, use --name.")
        audits, failed = {server: audits[server]}, {}
    if len(audits) > 1 and (consumer in _ONE_SERVER or wishes != Wishes()):
        raise UsageError(f"{bundle} holds several servers, and these settings are for one.", names)
    if consumer not in _CLIENTS:
        for audit in audits.values():
            _check_watched(audit)
    elif wishes != Wishes(name=wishes.name):
        remedy = "Use --for srt, toolhive or docker for that."
        raise UsageError(f"The settings of {consumer} hold no hosts or folders.", remedy)
    text, notes = _WRITERS[consumer]([rights_of(audit, wishes) for audit in audits.values()])
    return text, [*(f"{name} was not audited, and is left out." for name in failed), *notes]


def _check_watched(audit: Audit) -> None:
    if audit.trace.server.remote:
        cause = f"{audit.trace.server.label} is remote, so no sandbox can hold it."
        raise UsageError(cause, "Use --for claude-code or codex, or pick another with --server.")
