"""The four listings: their pages, their cursors, and what changes them."""

from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import LISTINGS, Exchange, dig
from toolwitness.grade.scenarios import INVENTED

_MAX_PAGES = 100
_PAGES_ASKED_AGAIN = 4


def first(talk: Dialogue) -> None:
    for method in LISTINGS:
        if talk.recording.advertises(_feature(method)):
            walk(talk, "list", method)
    for method in LISTINGS:
        if not talk.recording.advertises(_feature(method)):
            talk.probe("list", method)


def cursors(talk: Dialogue) -> None:
    for method in served(talk):
        for page in talk.recording.labelled("list", method=method)[:_PAGES_ASKED_AGAIN]:
            talk.ask("list-again", method, _cursor_of(page), about=page)
        talk.probe("invented-cursor", method, {"cursor": INVENTED})


def after_calls(talk: Dialogue) -> None:
    for method in served(talk):
        if talk.recording.advertises(_feature(method), "listChanged"):
            walk(talk, "list-after", method)


def elsewhere(talk: Dialogue) -> None:
    """On a new stateless connection, where a listing is the first message, before any call."""
    methods = served(talk)
    if not methods:
        return
    talk.settle()
    talk.reconnect(greet=False)
    opening = talk.send("first-message", talk.message(methods[0]))
    talk.wait(lambda: talk.settled(opening), talk.site.settings.start_timeout)
    for method in methods:
        for page in talk.recording.labelled("list", method=method)[1:2]:
            talk.ask("cursor-elsewhere", method, _cursor_of(page))
        walk(talk, "list-elsewhere", method)


def walk(talk: Dialogue, label: str, method: str) -> None:
    seen: list[str] = []
    while len(seen) < _MAX_PAGES:
        page = talk.ask(label, method, {"cursor": seen[-1]} if seen else None)
        cursor = dig(page.result, "nextCursor")
        if not isinstance(cursor, str) or cursor in seen:
            return
        seen.append(cursor)


def served(talk: Dialogue) -> list[str]:
    answered = {page.method for page in talk.recording.labelled("list") if page.finished}
    return [name for name in LISTINGS if name in answered and talk.recording.has(_feature(name))]


def _cursor_of(page: Exchange) -> dict[str, str] | None:
    cursor = dig(page.params, "cursor")
    return None if cursor is None else {"cursor": cursor}


def _feature(method: str) -> str:
    return method.partition("/")[0]
