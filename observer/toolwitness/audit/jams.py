"""A refused call may leave the server's store locked. Each later write then waits, and fails."""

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
    if not _waited_for_a_lock(steps[-1]):
        return None
    refused = (s for s in reversed(steps) if s.call and s.of(FileAccess) and not did_work(s))
    return next((step.made for step in refused if not _waited_for_a_lock(step)), None)


def _waited_for_a_lock(step: Step) -> bool:
    if step.call is None or step.beside or step.seconds < _WAITED or did_work(step):
        return False
    return bool(_LOCKED.search(reply_text(step.call)[:400]))
