"""Tells a refusal in plain text from a result that merely holds the same words.

Only the first line counts. A refusal either opens with a word of complaint, or is a short reply
whose first sentence says that something is missing, forbidden or malformed.
"""

import re
from collections.abc import Sequence

_SHORT = 400
_SHORT_LINES = 4


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OPENING = _any_of(
    r"(?:[\w-]+ ){0,3}[\w.]{0,40}(?:error|exception)(?: -?\d+| ?\([^)]{0,40}\))?(?:[:!\]]|$| - )",
    r"errors? (?:\w+ing|while|in|from|during|on|at|with|occurred|code)\b(?<!handling)",
    r"an? (?:\w+ )?(?:error|exception) (?:has )?occurred",
    r"(?:[\w-]+ ){0,3}(?:failed|failure|denied|refused|rejected|blocked)(?:[:!]| - |\.?$)",
    r"(?:failed|unable|refus(?:ed|ing)) to\b|(?:could ?not|couldn't|can ?not|can't)\b",
    r"(?:access|permission) (?:is )?denied|(?:not (?:allowed|permitted|found|authori[sz]ed))\b",
    r"(?:invalid|illegal|unsupported|unrecogni[sz]ed|forbidden|unauthori[sz]ed|malformed)\b",
    r"(?:unknown|missing|bad) [\w'\"`]|no such\b|fatal:|traceback \(most|sorry\b|usage:",
    r"(?-i:E[A-Z]{4,11}):|errno \d|(?:http )?[45]\d\d:? (?:bad|not|un|forb|too|internal|service)",
    r"\d+ validation errors?\b|rate.?limit(?:ed| exceeded| reached)|too many\b",
    r"(?:错误|錯誤|失败|エラー|오류|ошибка|erreur|fehler|erro|errore) ?(?:[:\uff1a]|$)",
)
_COMPLAINT = _any_of(
    r"\b(?:not|n't be|not be) found\b|\b(?:does not|doesn't|do not) exist|\balready exists?\b",
    r"\bno such\b|\b(?:is|are) (?:required|invalid|missing|forbidden|disabled|outside)\b",
    r"\bnot (?:allowed|permitted|supported|authori[sz]ed|configured|initiali[sz]ed|implemented)\b",
    r"\bnot (?:an? )?(?:valid|directory|file|connected|available|installed|logged in)\b",
    r"\bmust (?:be|not|have|contain|match|provide|specify|start|end)\b|\bcan(?:not|'t) be\b",
    r"\b(?:access|permission) denied\b|\bout of (?:range|bounds)\b|\btimed out\b",
    r"\b(?:limit|quota) (?:exceeded|reached)\b|\bexceeds (?:the )?(?:max|limit)",
    r"\btoo (?:large|long|big|small|short|many)\b|\b(?:failed|unable) to\b|\bfailed(?::| with)",
    r"^only .{1,60} (?:allowed|supported|permitted)|^expected .{1,60}\b(?:got|received)\b",
    r"^please (?:provide|specify|set|call|use|create|open|select|log ?in|configure)\b",
    r"^no (?:active|open|current) (?!\w+[^s]s\b)|^no \w+ (?:is |has been )?(?:currently )?"
    r"(?:loaded|open|opened|selected|specified|provided|configured|given)\b",
    r"^no (?:\w+ ){0,2}?(?:\w*[^s\W] )(?:found )?(?:with|named|called)\b",
    r"\b(?:should|has to|needs to|may only|can only|must) (?:be|not|contain|match|stay|lie)\b",
    r"\b(?:can ?not|can't|may not) (?:exceed|contain|have|start|go|leave)\b|\bescapes the\b",
    r"\bis an? required\b|^\S+(?: \S+)? (?:required|missing|invalid)\.?$|\bvalidation failed\b",
    r"\bnot (?:of type|one of|an? (?:integer|int|number|string|boolean|list|array|object))\b",
    r"\b(?:does not|doesn't) match\b|\bwrong (?:type|format|value)\b",
    r"\boutside (?:of )?(?:the )?(?:\w+ ){0,2}(?:folder|director|root|workspace|sandbox|range)",
    r"^\S+: (?:expected|invalid|required|missing)\b|^expected (?:an? )?(?:int|num|str|bool)",
    r"\bis (?:greater|less|longer|shorter) than the (?:max|min)",
    r"^slow down|\btry again (?:later|in)\b",
    r"失败|失敗|不存在|找不到|未找到|无效|無效|見つかりません|찾을 수 없|не найден",
    r"\bnicht gefunden|\bungültig|\bintrouvable|\b(?:no|não) encontrad|\bno existe|\binválid",
)
_GOOD_NEWS = _any_of(
    r"(?:success\w*|ok|done|created|updated|deleted|added|removed|saved|wrote|found|echo)\b",
    r"(?:no|0|zero|without) (?:\w+ )?(?:errors?|exceptions?|failures?|results?|match\w*)\b",
    r"(?:last|latest|recent|previous|standard|mean|total|passed|tests?) ",
    r"[^:]{0,80}(?<!not )\bsuccessfully\b|.*\b(?:but here|so (?:it|one|a new one) was)\b",
)
# The server complains of the input, and then carries on with something else.
_CARRIES_ON = _any_of(
    r"(?:[,;.(] ?| - |\bso )(?:using|defaulting|assuming|falling back|clamping|capping|ignoring)\b",
    r"\b(?:clamped|coerced|defaulted|fell back)\b|(?<!is )(?<!are )\bcapped\b",
)
_LOG_LINE = re.compile(
    r"\W{0,3}(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|(?:INFO|DEBUG|WARN|WARNING|ERROR)\b)"
    r"|[\w./-]{1,200}:\d+[:-]"
)
_DECORATION = re.compile(r"^(?:[\W_]|<error>)+")
_QUOTED = re.compile(r"\"[^\"]*\"|`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_CROSS = ("❌", "⛔", "🚫", "✗")


def reads_as_refusal(text: str, sent: Sequence[str], *, quotes_content: bool) -> bool:
    """`sent` holds the call's own strings. `quotes_content`: the text holds stored data."""
    lines = [line.strip() for line in text[:4000].splitlines() if line.strip()]
    if lines and re.fullmatch(r"#+ (?:result|response|output)s?:?", lines[0], re.IGNORECASE):
        lines = lines[1:]
    if not lines or text.strip() in sent or _is_log(lines):
        return False
    first = lines[0][:_SHORT]
    if first.startswith(_CROSS):
        return True
    for own in sent:
        if " " in own.strip():
            first = first.replace(own, "x")
    first = _DECORATION.sub("", first.replace("**", ""))
    short = len(text) <= _SHORT and len(lines) <= _SHORT_LINES
    if _GOOD_NEWS.match(first) or _CARRIES_ON.search(first):
        return False
    if _OPENING.match(first):
        return short or not quotes_content
    if quotes_content and len(lines) > 1:
        return False
    return short and bool(_COMPLAINT.search(_QUOTED.sub("x", first)))


def _is_log(lines: list[str]) -> bool:
    stamped = [bool(_LOG_LINE.match(line)) for line in lines[:6]]
    return stamped[0] and (sum(stamped) > 1 or not lines[0].lstrip("[*# ").startswith("ERROR"))
