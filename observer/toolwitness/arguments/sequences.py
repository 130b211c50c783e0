"""Which tools a tool may need before it, where no value shows the link."""

from collections.abc import Sequence

from toolwitness.arguments.ledger import Entry, Ledger
from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.search import Search
from toolwitness.arguments.words import vocabulary
from toolwitness_policies.trace import Call

_MAX_OPENERS = 3
_MAX_IMPLIED = 4


def preludes(search: Search, working: Sequence[Search]) -> list[Search]:
    """The tools most worth calling right before this one."""
    scored = [(_relatedness(search, other.tool), other) for other in working]
    scored.sort(key=lambda pair: (-pair[0], pair[1].tool.role, pair[1].tool.required))
    return [other for score, other in scored if score > 0]


def standing_openers(ledger: Ledger, search: Search) -> list[int]:
    """What was opened, selected or navigated to is the context of every later call."""
    if search.tool.role is Role.OPENS and not search.errors:
        return []
    latest = {
        entry.tool.name: call
        for call, entry in ledger.entries.items()
        if entry.tool.role is Role.OPENS and entry.tool is not search.tool
    }
    return sorted(latest.values())[-_MAX_OPENERS:]


def implied_setup(
    ledger: Ledger, search: Search, draft: Draft, call: Call, *, repeated: bool
) -> frozenset[int]:
    """The calls that a successful call seems to have needed, beyond those that gave it values."""
    known = ledger.closure(call.needs)
    makers = ledger.makers_of(call.markers) - {call.id}
    if makers:
        return frozenset() if makers & known else ledger.closure([min(makers)])
    seeded = any(pick.proposal.origin == "world" for pick in draft.picks)
    untried = search.tool.role >= Role.REMOVES
    if not repeated and not ((search.errors or untried) and not known and not seeded):
        return frozenset()
    used = {ledger.entries[need].tool.name for need in known}
    changers = {
        entry.tool.name: entry
        for entry in reversed(ledger.entries.values())
        if entry.tool.role not in (Role.READS, Role.REMOVES, Role.CLOSES)
        and entry.tool is not search.tool
    }
    related = _one_for_each_noun(search, list(changers.values()))
    if repeated and not related and not known:
        related = sorted(changers.values(), key=lambda entry: entry.tool.role)
    return ledger.closure([e.call.id for e in related if e.tool.name not in used][:_MAX_IMPLIED])


def _one_for_each_noun(search: Search, entries: list[Entry]) -> list[Entry]:
    ranked = sorted(entries, key=lambda e: (-_relatedness(search, e.tool), e.tool.role))
    covered: set[str] = set()
    kept = []
    for entry in ranked:
        nouns = entry.tool.nouns & _clues(search)
        if _relatedness(search, entry.tool) > 0 and (
            not kept or (entry.tool.makes and nouns - covered)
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
