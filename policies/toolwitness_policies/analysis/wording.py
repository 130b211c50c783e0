"""The only reading of a reply's words that bears on verdicts. Alone it makes a call unclear."""

import re

from toolwitness_policies.analysis.likeness import Gist
from toolwitness_policies.declared.prose import SENTENCE_END
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call
from toolwitness_policies.verbs import suggested_by

_QUOTED = 160
LACKS_A_SETTING = r"no (?:\w+ ){0,2}\w*[^s\W] (?:is )?(?:set|configured)\b"
"""Of one thing. "No reminders set" is an answer."""
_COMPLAINT = re.compile(
    rf"^\W*{LACKS_A_SETTING}|"
    r"(?:error|exception)\b|\b(?:fail(?:ed|ure)|traceback|denied|refused|rejected|forbidden"
    r"|unauthori[sz]ed|invalid|unable|cannot|could not|must|required|expired|ended|locked|offline"
    r"|unavailable|no such|not (?:\w+ed|found|exist|available))\b",
    re.IGNORECASE,
)
_TALLY = re.compile(
    r"(?i)\b(?:succe(?:ss|ssful|eded)\W{0,4}: ?0\W{1,12}fail(?:ed|ures)\W{0,4}: ?[1-9]"
    r"|0 succe(?:ssful|eded)\W{1,3}[1-9]\d* failed)"
)
_DONE = re.compile(r"(?:Added|Created|Deleted|Removed|Saved|Updated) (?!0\b|no)")
"""What follows such a sentence is a remark."""
_CARRIES_ON = re.compile(r"\b(?:using|default|assum|fall\w* back|clamp|capp|ignor)", re.IGNORECASE)


def complains(gist: Gist, *, at_once: bool = False) -> bool:
    """`at_once`: only the label before a colon counts, or else the first word."""
    if isinstance(gist.body, str):
        line = gist.text.strip().partition("\n")[0][:200]
        line = SENTENCE_END.split(line)[0] if _DONE.match(line) else line
        label, colon, _ = line.partition(":")
        opening = label if colon else line.partition(" ")[0]
        return bool(_COMPLAINT.search(opening if at_once else line))
    body = gist.body[0] if isinstance(gist.body, list) and len(gist.body) == 1 else gist.body
    for key, value in body.items() if isinstance(body, dict) else [("", body)]:
        name = str(key).lower()
        if (value and name.startswith("error")) or (name in ("success", "ok") and value is False):
            return True
        if name in ("status", "code") and value in range(400, 600):
            return True
        is_own = isinstance(value, str) and value not in gist.sent
        if is_own and not at_once and _COMPLAINT.search(value[:60]):
            return True
    return False


def failed_for_all(call: Call) -> bool:
    """A batch may be called complete, whatever became of its items. A reader only tells of one."""
    return suggested_by(call.tool) != "read" and bool(_TALLY.search(reply_text(call)[:400]))


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= _QUOTED else f'"{line[:_QUOTED]}…"'


def carries_on(gist: Gist) -> bool:
    """It objects to its input, and may have gone on with something else."""
    return bool(_CARRIES_ON.search(gist.text[:200]))
