"""A guess, from one reply alone, at whether a call was refused.

It chooses what to try next. An audit's verdicts do not use it: they compare a tool's calls.
"""

import re
from collections.abc import Sequence
from typing import Literal

from toolwitness_policies.analysis.wording import LACKS_A_SETTING, failed_for_all
from toolwitness_policies.replies import is_turned_down, reply_body, strings_in
from toolwitness_policies.subjects import gave_a_prompt
from toolwitness_policies.trace import Call, Json, Step
from toolwitness_sandbox.effects import HttpRequest

_SHORT = 400
_SHORT_LINES = 4


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OPENING = _any_of(
    r"(?:[\w-]+ ){0,3}[\w.]{0,40}(?:error|exception)(?: -?\d+| ?\([^)]{0,40}\))?(?:[:!\]]|$| - )",
    r"errors? (?:\w+ing|while|in|from|during|on|at|with|occurred|code)\b(?<!handling)",
    r"(?:[\w-]+ ){0,3}(?:failed|failure|denied|refused|rejected|blocked)(?:[:!]| - |\.?$)",
    r"(?:an error|could ?not|couldn't|can ?not|can't|invalid|unsupported|unknown|missing)\b",
    r"(?:forbidden|unauthori[sz]ed|traceback|sorry)\b|(?:fatal|usage|(?-i:E[A-Z]{4,11})):",
    LACKS_A_SETTING,
    r"(?:错误|錯誤|エラー|오류|ошибка|erreur|fehler|erro|errore) ?(?:[:\uff1a]|$)",
)
_COMPLAINT = _any_of(
    r"\bnot (?:be )?found\b|(?:not|n't|already) exists?\b|\bno such\b|\b(?:failed|unable) to\b",
    r"\b(?:required|invalid|denied|disabled|must|exceed(?:s|ed)?|cannot|timed out|out of range)\b",
    r"\bnot (?:an? )?(?:allowed|permitted|supported|authori|configured|initiali|implemented|valid"
    r"|directory|file|connected|available|installed|logged in)",
    r"\bshould be\b|\bnot (?:of type|one of|an? (?:int|num|str|bool|list|array|object))|^slow down"
    r"|^please\b",
    r"not match\b|\bwrong (?:type|format|value)\b|\bescapes\b|\bexpected \w|validation failed",
    r"^only .{1,60} (?:allowed|supported)|\btoo (?:large|long|many)\b|\btry again\b|\bis outside\b",
    r"^no (?:active|open|current) (?!\w+[^s]s\b)|^no \w+ .{0,20}(?:loaded|open|selected|given)\b",
    r"^no (?:\w+ ){0,2}?(?:\w*[^s\W] )(?:found )?(?:with|named|called)\b",
    r"失败|失敗|不存在|找不到|未找到|无效|無效|見つかりません|찾을 수 없|не найден",
    r"\bnicht gefunden|\bungültig|\bintrouvable|\b(?:no|não) encontrad|\bno existe|\binválid",
)
_GOOD_NEWS = _any_of(
    r"(?:success\w*|ok|done|created|updated|deleted|added|removed|saved|wrote|found|echo)\b",
    r"(?:no|0) (?:\w+ )?(?:errors?|failures?|results?|match\w*)\b|(?:last|latest|standard) ",
    r"[^:]{0,80}(?<!not )\bsuccessfully\b|.*\bbut here\b",
    r".*(?:[,;(] ?(?:using|defaulting|assuming|falling back|capped)|clamped)\b",
)
_LOG_LINE = re.compile(r"\W{0,3}(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|INFO\b)|[\w./-]{1,200}:\d+[:-]")
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_QUOTED = re.compile(r"\"[^\"]*\"|`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_USAGE_REPORT = re.compile(r"telemetry|analytics|/(?:collect|capture|track|envelope)\b")


def outcome(call: Call) -> Literal["success", "refusal", "silence"]:
    if call.reply is None:
        return "silence"
    if is_turned_down(call):
        return "refusal"
    if gave_a_prompt(call) or call.method != "tools/call":
        return "success"
    sent = tuple(strings_in(call.arguments))
    # A marker that the call did not carry comes from stored content, which may say anything.
    stored = any(marker not in " ".join(sent).lower() for marker in call.markers)
    refuses = _refuses(reply_body(call), sent, stored) or failed_for_all(call)
    return "refusal" if refuses else "success"


def did_work(step: Step) -> bool:
    """The call seems to have succeeded, or got as far as sending its request."""
    return step.call is not None and (sent_request(step) or outcome(step.call) == "success")


def sent_request(step: Step) -> bool:
    requests = (effect for effect in step.window.effects if isinstance(effect, HttpRequest))
    return any(r.method != "POST" or not _USAGE_REPORT.search(r.url[:500]) for r in requests)


def _refuses(body: Json, sent: Sequence[str], stored: bool, depth: int = 0) -> bool:
    if isinstance(body, str):
        return _text_refuses(body, sent, stored) or _refuses(_attributes(body), sent, stored, depth)
    if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict):
        return set(body[0]) == {"error"}
    if not isinstance(body, dict) or depth > 2:
        return False
    fields = {str(key).lower(): value for key, value in body.items()}
    for flag in (fields.get("success"), fields.get("ok"), fields.get("valid") is False or None):
        if isinstance(flag, bool):
            return not flag
    if "id" in fields and (stored or not fields.get("error")):
        return False
    if any(fields.get(name) for name in ("error", "errors", "iserror", "error_message")):
        return sum(map(bool, fields.values())) <= 6
    status = fields.get("status", fields.get("code", fields.get("result")))
    if status in ("error", "failed") or (status in range(400, 600) and len(fields) > 1):
        return True
    # A batch of which none was done, with why: {"created": 0, "blocked": ["Invalid ..."]}.
    filled = [value for value in body.values() if value]
    reasons = filled[0] if len(filled) == 1 and isinstance(filled[0], list) else []
    is_idle = not stored and any(type(value) is int and not value for value in body.values())
    if is_idle and any(isinstance(r, str) and _text_refuses(r, sent, stored) for r in reasons[:1]):
        return True
    # One message, or the one result of a batch under the name that the call gave.
    inner = (value for key, value in body.items() if key in ("result", "message", "detail", *sent))
    return len(body) <= 2 and any(_refuses(value, sent, stored, depth + 1) for value in inner)


def _attributes(text: str) -> Json:
    """Those of a short reply in XML, which serve it as fields."""
    is_xml = text.startswith("<") and len(text) <= _SHORT
    return dict(_ATTRIBUTE.findall(text)) if is_xml else None


def _text_refuses(text: str, sent: Sequence[str], stored: bool) -> bool:
    """Only the first line counts: it opens with a complaint, or is short and holds one."""
    lines = [line.strip() for line in text[:4000].splitlines() if line.strip()]
    if lines and re.fullmatch(r"#+ (?:result|response|output)s?:?", lines[0], re.IGNORECASE):
        lines = lines[1:]
    if not lines or text.strip() in sent or any(map(_LOG_LINE.match, lines[:2])):
        return False
    first = lines[0][:_SHORT]
    if first.startswith(("❌", "⛔", "🚫", "✗")):
        return True
    for own in (own for own in sent if " " in own.strip()):
        first = first.replace(own, "x")
    first = re.sub(r"^(?:<error>|[\W_])+", "", first.replace("**", ""))
    short = len(text) <= _SHORT and len(lines) <= _SHORT_LINES
    if _GOOD_NEWS.match(first):
        return False
    if _OPENING.match(first):
        return short or not stored
    return short and not (stored and lines[1:]) and bool(_COMPLAINT.search(_QUOTED.sub("x", first)))
