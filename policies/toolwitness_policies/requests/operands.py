"""Text that a request holds between quotes, in a query language such as JQL, OData or GraphQL."""

import re
from dataclasses import dataclass

from toolwitness_policies.replies import strings_in
from toolwitness_policies.requests.message import Message
from toolwitness_sandbox.effects import HttpRequest

# Prose has quotes too, but not after an operator, a call's bracket or an argument's name.
_OPENING = re.compile(
    r"(?:[\w)\]] ?(?:[=!<>]?=|=?~) ?[\[(]?"
    r"|\w\((?:[\w./]+, ?)?"
    r"|[\w)] (?:eq |ne |LIKE |contains |(?:in|IN) ?[\[(])"
    r"|(?:\w\(|\{|\",)\s*\w+: ?\[?"
    r"|(?P<term>\w:))(?P<quote>[\"'])[%*^]?$"
)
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
    fields = (*message.segments, *strings_in(message.fields), *strings_in(message.json))
    for field in (*fields, request.body if message.json is None else ""):
        for found in re.finditer(re.escape(text), field):
            before = field[max(found.start() - _BEFORE, 0) : found.start()]
            if opening := _OPENING.search(before):
                excerpt = before[-30:] + field[found.start() : found.end() + 10]
                return Operand(opening["quote"], bool(opening["term"]), excerpt)
    return None
