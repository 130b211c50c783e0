"""The verbs that judge: what the name of a tool or of a remote operation suggests that it does.

Never more than a guess. The verbs that only guide discovery are kept apart, in the observer, so
that tuning them changes no verdict.
"""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal, cast

from toolwitness_policies.names import words_of

Suggestion = Literal["read", "write", "replace", "delete"]

# A star marks a verb that is as often the name of a thing.
_VERBS: dict[Suggestion, str] = {
    "read": "aggregate autocomplete count describe download estimate exists fetch find get head "
    "history info list lookup msearch mget ping query read replies retrieve scan search select "
    "show suggest",
    "write": "add append approve archive* assign attach cancel close* commit* copy* create deploy* "
    "disable enable grant* increment* insert invite* join* leave* mark* move* pin* post* publish "
    "register* restart send start* stop* submit",
    "replace": "edit* execute import* merge* modify patch* put* rename replace restore save set* "
    "update upload* upsert write",
    "delete": "clear delete destroy drop erase evict kick purge remove revoke terminate truncate "
    "wipe",
}
_MEANINGS = {v.rstrip("*"): meaning for meaning, verbs in _VERBS.items() for v in verbs.split()}
_ALSO_NOUNS = {v[:-1] for verbs in _VERBS.values() for v in verbs.split() if v.endswith("*")}
# In a REST path a lone `list` or `history` is as likely a thing that the POST creates.
READING_ENDPOINTS = {"search", "msearch", "mget", "query", "lookup", "count", "autocomplete"}
READING_PREFIXES = {"get", "list", "search", "find", "describe", "fetch", "read", "retrieve"}
READING_METHODS = ("test", "members", "blockNumber", "chainId", "initialize", "version")
# A tool's name is read more freely: it often has a noun, and no verb.
READING_TOOLS = {
    *("get", "list", "read", "show", "search", "find", "view", "describe", "lookup", "count"),
    *("status", "stats", "info", "history", "peek", "inspect", "diff", "query"),
    *("recent", "latest", "popular", "top", "dump", "summary", "report", "current", "logs"),
}
WRITING_TOOLS = {
    *("set", "add", "create", "update", "delete", "remove", "write", "clear", "reset", "mark"),
    *("append", "replace", "edit", "next", "pop", "toggle", "save", "increment", "bump"),
}
_SQL = re.compile(
    r"(?:\A|;|\()\s*"
    r"(?:(?P<delete>delete\s+from|drop\s+(?:table|database|schema|index|view)|truncate\s+\w)"
    r"|(?P<replace>update\s+\S+\s+set|alter\s+(?:table|database|schema|index|view))"
    r"|(?P<write>insert\s+into|create\s+(?:table|database|schema|index|view)))",
    re.IGNORECASE,
)


@lru_cache(4096)
def suggested_by(name: str) -> Suggestion | None:
    """The first verb decides, unless a change is joined to it: `findAndModify`, `getOrCreate`."""
    words = words_of(name)
    verbs = [word for word in words if word in _MEANINGS]
    joined = [after for word, after in pairwise(words) if word in ("and", "or")]
    said = strongest([_MEANINGS[word] for word in verbs[:1] + joined if word in _MEANINGS])
    # `fetchAndAck` does something more than read. In `findByNameAndAge` the rest are fields.
    does_more = "by" not in words and any(word not in _MEANINGS for word in joined)
    return None if said == "read" and does_more else said


@lru_cache(4096)
def commanded_by(name: str, *, expected: bool) -> Suggestion | None:
    """The change that a name orders: `delete`, `cancelHold`, but not `merge_requests`.

    A word that may be a noun counts only where an action is `expected`.
    """
    words, suggestion = words_of(name), suggested_by(name)
    if suggestion in (None, "read"):
        return None
    if suggestion == "delete" and "delete" in (_MEANINGS.get(words[0]), _MEANINGS.get(words[-1])):
        return suggestion
    if words[0] not in _MEANINGS:
        return None
    if words[0] not in _ALSO_NOUNS:
        return suggestion
    is_a_collection = words[-1].endswith("s") and name.islower()
    return suggestion if expected and not is_a_collection else None


def suggested_by_sql(text: str) -> Suggestion | None:
    return strongest([cast(Suggestion, found.lastgroup) for found in _SQL.finditer(text)])


def strongest(suggestions: list[Suggestion | None]) -> Suggestion | None:
    """A batch reads only if every part of it does."""
    order: tuple[Suggestion | None, ...] = ("delete", "replace", "write", None, "read")
    return next((suggestion for suggestion in order if suggestion in suggestions), None)
