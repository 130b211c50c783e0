"""A refused call may leave the server's store locked. Each later write then waits in vain."""

import re
from collections.abc import Sequence

from toolwitness.arguments.refusals import did_work
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.effects import FileAccess

_LOCKED = re.compile(r"(?i)(?:\b|_)(?:lock(?:ed)?|busy)\b")
_WAITED = 1.0


def jammed_by(steps: Sequence[Step]) -> Call | None:
    """If the last call waited in vain for a lock, the refusal that most likely left it held."""
    if _says_it_waited(steps[-1]):
        refused = (s for s in reversed(steps) if s.call and s.of(FileAccess) and not did_work(s))
        return next((step.made for step in refused if not _says_it_waited(step)), None)
    if steps[-1].made.silence != "timeout" or steps[-1].beside:
        return None
    # The wait may outlast our patience. Then the last call to open its store must have failed.
    store = _opened_to_write(steps[-1])
    last = next((s for s in reversed(steps[:-1]) if store & _opened_to_write(s)), None)
    return last.call if last and not did_work(last) else None


def _says_it_waited(step: Step) -> bool:
    if step.call is None or step.beside or step.seconds < _WAITED or did_work(step):
        return False
    return bool(_LOCKED.search(reply_text(step.call)[:400]))


def _opened_to_write(step: Step) -> set[str]:
    """Files that it also read, unlike a log."""
    accesses = {(access.operation, access.path) for access in step.of(FileAccess)}
    return {path for how, path in accesses if how == "write" and ("read", path) in accesses}
