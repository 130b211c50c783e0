"""A server that takes only so many calls at a time.

One in a cell is started afresh, unless it asks for a short wait. A remote one is waited for.
"""

import re
from collections.abc import Sequence

from toolwitness.arguments.refusals import did_work, outcome, sent_request
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call, Probe, Step

SHORT_WAIT = 2.0
"""Seconds. A longer one takes more time than another start of the server."""
TOO_SOON = Probe(kind="fault", name="too-soon", intent="the call came too soon after another")
# With fewer, a cell has no room for a crafted call and the unchanged one after it.
_LEAST = 3
_USUAL_WAIT = 2.0
_SLOW_DOWN = re.compile(r"\b429\b|rate.?limit|too many (?:requests|calls)|throttl", re.IGNORECASE)
_WAIT = re.compile(r"(?:after|in|wait):? (\d{1,6}(?:\.\d+)?) ?(ms|milli|s|m|h)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class Allowance:
    """How many calls one start of the server answers. Tools that send requests share theirs."""

    def __init__(self, tool: str | None) -> None:
        self.calls: int | None = None
        self._tool = tool

    def used(self, steps: Sequence[Step]) -> int:
        if self._tool is None:
            return sum(sent_request(step) for step in steps if step.call)
        return sum(did_work(step) for step in steps if step.call and step.call.tool == self._tool)

    def left(self, steps: Sequence[Step]) -> float:
        return float("inf") if self.calls is None else self.calls - self.used(steps)

    def may_explain(self, used: int) -> bool:
        """Whether a call that hung after so many others is worth sending to a fresh server."""
        return used >= _LEAST and (self.calls is None or used < self.calls)


def wait_for(step: Step, longest: float) -> float | None:
    """How long to wait before the call is sent again. None if it is not to be."""
    # A burst is meant to be turned away, and a tool may only be passing on our upstream's reply.
    if step.made.probe.kind == "burst" or step.beside or sent_request(step):
        return None
    wait = asked_wait(step.made)
    return wait if wait is not None and wait <= longest else None


def asked_wait(call: Call) -> float | None:
    """The seconds to wait, if the reply turns the call away for coming too soon."""
    text = reply_text(call)[:400]
    error = call.reply.get("error") if call.reply else None
    has_status = isinstance(error, dict) and error.get("code") == 429
    if not has_status and not (outcome(call) == "refusal" and _SLOW_DOWN.search(text)):
        return None
    named = _WAIT.search(text)
    return float(named[1]) * _SECONDS[named[2].lower()] if named else _USUAL_WAIT
