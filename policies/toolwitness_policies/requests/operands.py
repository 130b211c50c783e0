"""Text that a request holds between quotes, in a query language such as JQL, OData or GraphQL."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolwitness_policies.replies import strings_in
from toolwitness_policies.requests.message import Message
from toolwitness_policies.trace import Json
from toolwitness_sandbox.effects import HttpRequest

# Prose has quotes too, but not after an operator, a call's bracket or an argument's name.
_OPENING = re.compile(
    r"(?:[\w)\]] ?(?:[=!<>]?=|=?~) ?[\[(]?"
    r"|\w\((?:[\w./]+, ?)?"
    r"|[\w)] (?:eq |ne |LIKE |contains |(?:in|IN) ?[\[(])"
    r"|(?:\w\(|\{|\",)\s*\w+: ?\[?"
    r"|(?P<term>\w:))(?P<quote>[\"'])[%*^]?$"
)
_QUERIES = re.compile(r"(?i)^q$|ql$|query|filter|where|search|formula|expr|statement")
_BEFORE = 120


@dataclass(frozen=True)
class Operand:
    quote: str
    is_a_search_term: bool
    """As in `label:"bug"`, where little but the search can go wrong."""
    excerpt: str


def operand_with(text: str, request: HttpRequest) -> Operand | None:
    """The quoted operand that starts with this text, as the service would decode it."""
    message = Message(request)
    body = request.body if re.search(r"ql\b", message.content_type) else ""
    batch = message.json if isinstance(message.json, list) else None
    for field in (*message.segments, *_queries_in([message.fields, batch]), body):
        for found in re.finditer(re.escape(text), field):
            before = field[max(found.start() - _BEFORE, 0) : found.start()]
            if opening := _OPENING.search(before):
                excerpt = before[-30:] + field[found.start() : found.end() + 10]
                return Operand(opening["quote"], bool(opening["term"]), excerpt)
    return None


def _queries_in(document: Json) -> Iterator[str]:
    """A prompt or a message may look like a query, and is none."""
    pending = [document]
    while pending:
        item = pending.pop()
        for name, value in item.items() if isinstance(item, dict) else ():
            if _QUERIES.search(name):
                yield from strings_in(value)
            else:
                pending.append(value)
        pending += item if isinstance(item, list) else ()
