"""The rules that tools, resources and prompts have alike: listings, cursors and changes."""

from collections.abc import Iterator

from toolwitness.grade.recording import LISTINGS, Exchange, Recording, dig
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules.answers import got, yields
from toolwitness.grade.rules.notifications import CHANGES
from toolwitness.grade.rules.sources import advertised, entries, offering, sent, show
from toolwitness.grade.rules.table import (
    ALL,
    STATELESS,
    Check,
    Item,
    Need,
    Rule,
    Source,
    each,
    given,
    in_context,
    must,
    should,
)
from toolwitness_policies.trace import Json

_PAGINATION = "server/utilities/pagination#"


def keys_of(listed: list[Json]) -> list[str]:
    return [
        str(dig(entry, "uri") or dig(entry, "uriTemplate") or dig(entry, "name"))
        for entry in listed
    ]


def pages(feature: str, name: str, *labels: str) -> Source:
    found = sent(name, *labels)
    return found.where(lambda page: page.method.startswith(f"{feature}/"), found.lack)


def page_results(method: str) -> Source:
    found = sent("{}", "list", method=method)
    return found.into(lambda page: [page.result] * page.finished, "the result of {}", found.lack)


def _looped(walk: list[Exchange]) -> Exchange | None:
    """The page with which a walk came round. That is for the rule about cursors to report."""
    cursors = [dig(page.result, "nextCursor") for page in walk]
    return walk[-1] if walk and cursors[-1] in cursors[:-1] else None


def unique(method: str, noun: str, key: str) -> Check:
    def repeats(recording: Recording) -> Iterator[Item]:
        earlier: set[str] = set()
        looped = _looped(recording.labelled("list", method=method))
        for item in entries(method, noun, key).find(recording):
            if item.witness is not looped and isinstance(name := dig(item.value, key), str):
                yield item._replace(value=name in earlier)
                earlier.add(name)

    source = Source(repeats, f"No {noun} was listed.")
    return each(source, lambda repeated: not repeated or "is listed twice")


def _declared(page: Exchange, recording: Recording) -> object:
    feature = LISTINGS[page.method]
    if not isinstance(recording.capabilities, dict):
        return None
    return recording.advertises(feature) or f"lists some, though `{feature}` is not advertised"


def _stable_cursor(again: Exchange, recording: Recording) -> object:
    first: Exchange = again.about
    cursors = [dig(p.result, "nextCursor") for p in recording.labelled("list", method=first.method)]
    if looping := [each for each in cursors if each is not None and cursors.count(each) > 1]:
        return f"came round to the cursor {show(looping[0])} again"
    if dig(first.params, "cursor") is None:
        return None
    if not (first.finished and again.finished):
        return f"{got(again if first.finished else first)} for a cursor that the server issued"
    same_page = sorted(keys_of(first.entries)) == sorted(keys_of(again.entries))
    return same_page or "gave another page when the same cursor was used again"


def _difference(recording: Recording, method: str, *labels: str) -> set[str] | None:
    walks = [recording.labelled(each, method=method) for each in labels]
    if not all(walk and all(page.finished for page in walk) for walk in walks):
        return None
    one, other = (set(keys_of(recording.listed(method, label))) for label in labels)
    return one ^ other


def _same_elsewhere(page: Exchange, recording: Recording) -> object:
    again = recording.labelled("list-again", method=page.method)
    if any(set(keys_of(each.entries)) != set(keys_of(each.about.entries)) for each in again):
        return None  # It changes over time, which is allowed.
    differs = _difference(recording, page.method, "list", "list-elsewhere")
    return (
        None
        if differs is None
        else not differs or f"differs on another connection, by {show(min(differs))}"
    )


def _announced(page: Exchange, recording: Recording) -> object:
    method = f"notifications/{LISTINGS[page.method]}/list_changed"
    if recording.stateless:
        acknowledged = recording.notifications("subscriptions/acknowledged")
        listening = any(dig(m.params, "notifications", CHANGES[method]) for m in acknowledged)
    else:
        streams = [each.http.streams for each in recording.labelled("listening") if each.http]
        listening = recording.transport != "http" or any(streams)
    changed = _difference(
        recording, page.method, "list-elsewhere" if recording.stateless else "list", "list-after"
    )
    restarted = any(
        each.label == "hello-again" and each.order < page.order for each in recording.exchanges
    )
    if not changed or not listening or restarted:
        return None
    told = any(message.method == method for message in recording.received)
    return told or f"changed by {show(min(changed))}, and no {method} came"


def paginated(feature: str) -> Need:
    return Need(
        lambda r: any(
            dig(page.result, "nextCursor") is not None
            for page in r.labelled("list")
            if page.method.startswith(f"{feature}/")
        ),
        f"The server lists its {feature} on one page.",
    )


def listing_rules(feature: str) -> list[Rule]:
    method, page = f"{feature}/list", f"server/{feature}#"
    first = sent("{}", "list", method=method).where(
        lambda e: dig(e.params, "cursor") is None, "The listing could not be asked for."
    )
    later = sent("{}", "list-after", method=method)
    # fmt: off
    return given(offering(feature),
        must("capability", ALL, page + "capabilities",
             f"A server that has {feature} advertises `{feature}`.",
             in_context(first, _declared)),
        *given(advertised(feature),
            must("list-works", ALL, page + "capabilities",
                 f"`{method}` is served if `{feature}` is advertised.",
                 each(first, a.served))),
        must("list-connection-stable", STATELESS, page + "capabilities",
             f"Every connection gets the same {feature}.",
             in_context(sent("{}", "list-elsewhere", method=method), _same_elsewhere)),
        *given(paginated(feature),
            should("cursor-stable", ALL, _PAGINATION + "implementation-guidelines",
                   "A cursor that the server issued keeps giving the same page.",
                   in_context(pages(feature, "{}", "list-again"), _stable_cursor))),
        should("cursor-invalid", ALL, _PAGINATION + "error-handling",
               "An invented cursor gets error -32602.",
               each(pages(feature, "{} with an invented cursor", "invented-cursor"),
                    yields(a.INVALID_PARAMS))),
        *given(advertised(feature, "listChanged"),
            should("list-changed", ALL, page + "list-changed-notification",
                   f"A change to the {feature} is announced, if `listChanged` is advertised.",
                   in_context(later, _announced,
                              "The listing did not change while the grader listened."))),
    )
    # fmt: on
