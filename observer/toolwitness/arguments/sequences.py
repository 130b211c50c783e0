"""Which tools a tool may need before it, where no value shows the link."""

import re
from collections.abc import Sequence

from toolwitness.arguments.ledger import Entry, Ledger
from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.search import Search
from toolwitness.arguments.words import vocabulary, words
from toolwitness_policies.trace import Call

_NO_CONTEXT = re.compile(
    r"\bfirst\b|\b(?:no|not) (?:\w+ ){0,3}(?:session|active|open|current|loaded|connected|selected"
    r"|initiali[sz]ed|logged|set)\b|\bpage\b",
    re.IGNORECASE,
)
_POSITIONS = vocabulary("index idx number position")
_MAX_OPENERS = 3
_MAX_IMPLIED = 4


def preludes(search: Search, working: Sequence[Search]) -> list[Search]:
    """The tools most worth calling right before this one."""
    scored = [(_relatedness(search, other.tool), other) for other in working]
    scored.sort(key=lambda pair: (-pair[0], pair[1].tool.role, len(pair[1].tool.required)))
    return [other for score, other in scored if score > 0]


def counterparts(search: Search, working: Sequence[Search]) -> list[Search]:
    """The writers whose call it may undo or finish: they take all that it requires."""
    tool = search.tool
    required = set(tool.required)

    def nearness(other: Search) -> tuple[bool, bool, int]:
        is_named = other.tool.name in " ".join(search.errors)
        own = {*words(other.tool.name)} - {*words(tool.name)}
        # As `unlink` holds `link`, and "is not forgotten" is about `forget`.
        said = f"{tool.name} {tool.description[:100]} {search.errors[-1:]}".lower()
        is_echoed = bool(own) and all(word[:4] in said for word in own)
        return is_echoed, is_named, -len({*other.tool.parameters} ^ {*tool.parameters})

    writers = (s for s in working if s.tool.role not in (Role.READS, Role.CLOSES))
    # Only a tool that has never worked may be waiting for a removal.
    writers = (s for s in writers if s.tool.role is not Role.REMOVES or not search.quality)
    fitting = [s for s in writers if s is not search and required <= {*s.tool.parameters}]
    return sorted(fitting, key=nearness, reverse=True) if required else []


def standing_openers(ledger: Ledger, search: Search, known: frozenset[int]) -> frozenset[int]:
    """What was opened, selected or navigated to, unless a `known` call did the same."""
    if search.tool.role is Role.OPENS and not search.errors:
        return frozenset()
    done = [(call.tool, call.arguments) for call in ledger.calls(known)]
    standing = (entry for entry in ledger.entries.values() if entry.opens)
    openers = (entry for entry in standing if (entry.call.tool, entry.call.arguments) not in done)
    latest = {entry.tool.name: entry.call.id for entry in openers if entry.tool is not search.tool}
    named = [call for name, call in latest.items() if name in " ".join(search.errors)]
    return frozenset(named or sorted(latest.values())[-_MAX_OPENERS:])


def implied_setup(
    ledger: Ledger, search: Search, draft: Draft, call: Call, *, repeated: bool
) -> frozenset[int]:
    """The calls that a successful call seems to have needed, beyond those that gave it values."""
    implied = _context(ledger, search, draft, call, repeated=repeated)
    if not (search.errors or search.was_held) and search.tool.role < Role.REMOVES:
        return implied
    # A position, such as `slide_index`, needs a slide, though no reply names one.
    counted = {
        pick.parameter.words[-2:-1] for pick in draft.picks if pick.parameter.has(_POSITIONS)
    }
    adders = {
        entry.tool.nouns: entry.call.id
        for entry in ledger.entries.values()
        if entry.tool.makes and tuple(entry.tool.nouns) in counted and entry.tool is not search.tool
    }
    present = {ledger.entries[need].tool.nouns for need in implied | ledger.closure(call.needs)}
    return implied | ledger.closure(
        c for nouns, c in adders.items() if nouns and nouns not in present
    )


def _context(
    ledger: Ledger, search: Search, draft: Draft, call: Call, *, repeated: bool
) -> frozenset[int]:
    known = ledger.closure(call.needs)
    makers = ledger.makers_of(call.markers) - {call.id}
    # A writer that was given its record may show others, which it could do without.
    is_served = makers & known or (known and search.tool.role is not Role.READS)
    # A record shows the names of those that hold it, which alone would not make it.
    holders = {need for maker in makers for need in ledger.entries[maker].needs}
    shown = ledger.closure(() if is_served else sorted(makers - holders)[:1])
    has_changed = call.id in ledger.entries and ledger.entries[call.id].changed
    if search.tool.role is Role.READS or not has_changed:
        shown = _tie(ledger, known, makers - holders - known) or shown
    openers = standing_openers(ledger, search, known)
    sources = {pick.proposal.source for pick in draft.picks}
    has_record = any(need in sources or not ledger.entries[need].opens for need in known)
    errors = " ".join(search.errors)
    if has_record and not repeated and any(ledger.entries[need].opens for need in known):
        # Its values lead back to what was opened for it. Other openers only came in between.
        openers = frozenset(call for call in openers if ledger.entries[call].tool.name in errors)
    elif (has_record or shown) and not _NO_CONTEXT.search(errors):
        openers = frozenset()
    if shown or makers or openers:
        return shown | ledger.closure(openers)
    is_given = has_record or any(pick.proposal.origin == "world" for pick in draft.picks)
    untried = search.tool.role >= Role.REMOVES
    if not repeated and not ((search.errors or untried) and not is_given):
        return frozenset()
    used = {ledger.entries[need].tool.name for need in known}
    changers = {
        entry.tool.name: entry
        for entry in reversed(ledger.entries.values())
        if entry.tool.role not in (Role.READS, Role.REMOVES, Role.CLOSES)
        and entry.tool is not search.tool
        and (entry.minted or not entry.guessed)
    }
    related = _one_for_each_noun(search, list(changers.values()))
    if repeated and not related and not known:
        related = sorted(changers.values(), key=lambda entry: entry.tool.role)
    return ledger.closure([e.call.id for e in related if e.tool.name not in used][:_MAX_IMPLIED])


def _tie(ledger: Ledger, own: frozenset[int], others: set[int]) -> frozenset[int]:
    """The first call that joined another record to the one which was asked about."""
    writes = (ledger.closure([call]) for call, entry in ledger.entries.items() if entry.changed)
    return next((calls for calls in writes if calls & own and calls & others), frozenset())


def _one_for_each_noun(search: Search, entries: list[Entry]) -> list[Entry]:
    ranked = sorted(entries, key=lambda e: (-_relatedness(search, e.tool), e.tool.role))
    covered: set[str] = set()
    kept: list[Entry] = []
    for entry in ranked:
        nouns = entry.tool.nouns & _clues(search)
        if _relatedness(search, entry.tool) > 0 and (
            not kept or (entry.tool.makes and nouns - covered and nouns == entry.tool.nouns)
        ):
            kept.append(entry)
            covered |= nouns
    return kept


def _clues(search: Search) -> frozenset[str]:
    return search.tool.subjects | vocabulary(" ".join(search.errors[-3:]))


def _relatedness(search: Search, other: Profile) -> float:
    said = " ".join(search.errors[-3:])
    if other.name in said and len(other.name) > 4 and other.name != search.tool.name:
        return 10.0
    if other.role in (Role.READS, Role.REMOVES, Role.CLOSES):
        return 0.0
    shared = other.nouns & _clues(search)
    score = len(shared) / max(len(other.nouns), 1) + 0.5 * len(shared & vocabulary(said))
    score += 0.5 * (other.verb in vocabulary(said)) + 0.3 * (other.role is Role.OPENS)
    if other.name in search.tool.description and "_" in other.name:
        score += 0.7
    if other.makes:
        # Tools that name nothing in common, such as `put` and `dump`, may share a store too.
        return score + (0.4 if shared else 0.1)
    return score / 2
