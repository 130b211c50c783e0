"""How much a call achieved. Real work is worth more than an empty success."""

import re
from enum import IntEnum

from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.refusals import outcome, sent_request
from toolwitness_policies.analysis.likeness import gist_of
from toolwitness_policies.replies import reply_data, reply_text, strings_in
from toolwitness_policies.trace import Call, Json, Step
from toolwitness_sandbox.effects import StateChange

_NOTHING = re.compile(
    r"(?:^|: |\. |\n\n)[^\w\"]*(?:no|nothing|none|null|empty|0(?!\.\d)|zero)\b"
    r"|\b(?:found|deleted|removed|updated) 0\b|\b(?:is|are) empty\b|^\W*$",
    re.IGNORECASE,
)
_ENVELOPE = ("success", "ok", "status", "message", "limit", "page", "offset", "type")


class Quality(IntEnum):
    FAILED = 0
    SENT = 1
    """It sent its request, and did not accept the simulated reply."""
    EMPTY = 2
    REAL = 3
    """To go by its words, which may yet be a refusal that we cannot read."""
    SHOWN = 4
    """It changed something, sent a request, or gave back what was stored."""


def quality(step: Step, tool: Profile, *, doubtful: bool) -> Quality:
    """`doubtful`: a success that changes and shows nothing has probably done nothing."""
    assert step.call is not None
    sent = sent_request(step)
    if outcome(step.call) != "success":
        return Quality.SENT if sent else Quality.FAILED
    changed = bool(step.of(StateChange))
    if sent or (changed and tool.role is not Role.READS):
        return Quality.SHOWN
    asked = " ".join(strings_in(step.call.arguments))
    if any(marker not in asked for marker in step.call.markers):
        return Quality.SHOWN
    if doubtful:
        return Quality.EMPTY
    silent = tool.makes or tool.role in (Role.OPENS, Role.CLOSES)
    return Quality.EMPTY if not silent and says_nothing(step.call) else Quality.REAL


def goes_further(step: Step, first: Step) -> bool:
    """It says something else, by a way through the code that is no shorter. A refusal is short."""
    now, then = (set(each.inside.blocks if each.inside else ()) for each in (step, first))
    is_other = gist_of(step.made).words != gist_of(first.made).words
    return is_other and bool(now - then) and len(now) >= len(then)


def says_nothing(call: Call) -> bool:
    text = reply_text(call).strip()
    blocks = (call.reply or {})["result"].get("content")
    if isinstance(blocks, list) and any(isinstance(b, dict) and "text" not in b for b in blocks):
        return False
    if text.startswith(("{", "[")) and (documents := reply_data(call)):
        return _is_empty(documents[-1], list(call.arguments.values()))
    return len(text) < 200 and text != "0" and bool(_NOTHING.search(text) or text.endswith(":"))


def _is_empty(value: Json, asked: list[Json], depth: int = 0) -> bool:
    if isinstance(value, dict) and depth < 3:
        fields = [item for key, item in value.items() if key not in _ENVELOPE]
        return all(_is_empty(item, asked, depth + 1) for item in fields) and bool(
            fields or not value
        )
    return not value or value in asked
