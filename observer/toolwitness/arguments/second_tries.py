"""Further calls for a tool whose best one so far may have had nothing to work on."""

from dataclasses import replace

from toolwitness.arguments.attempts import Attempts
from toolwitness.arguments.chooser import Leanings
from toolwitness.arguments.profile import Role
from toolwitness.arguments.quality import Quality
from toolwitness.arguments.repair import Draft, message_in, other_words
from toolwitness.arguments.search import Search
from toolwitness.arguments.sequences import counterparts
from toolwitness_policies.replies import reply_text

_MAX_COUNTERPARTS = 2
_OTHER_WORDS = 2
_MAX_FIELDS = 6
_SLOW = 1.0


def look_again(attempts: Attempts, search: Search) -> None:
    """After other calls have changed the server, a refusal in any words gives way to work."""
    first, tool = attempts.unproven.get(search.tool.name), search.tool
    later = (c for c in attempts.ledger.history if first and c.id > first.made.id)
    if not first or all(call.tool == tool.name for call in later) or search.spent:
        return
    del attempts.unproven[tool.name]
    is_harmless = attempts.is_sealed or tool.role is Role.READS
    if is_harmless and first.seconds < _SLOW and not attempts.must_leave(tool.name):
        before = attempts.prepare_as_before(search)
        draft = search.redraft(borrows=True)
        if draft and before is not None:
            result = attempts.attempt(search, draft, before, first)
            if result < Quality.SHOWN:
                _make_it_store(attempts, search, draft)
        attempts.tidy_up()


def _make_it_store(attempts: Attempts, search: Search, draft: Draft) -> None:
    """Where other writers are seen to store, one that did not may have had nothing to do.

    It gets the record of its namesake, or another value than the record may have had.
    """
    tool = search.tool
    stored = [entry.tool for entry in attempts.ledger.entries.values() if entry.changed]
    if not stored or not (tool.makes or tool.role is Role.UPDATES):
        return
    prelude = attempts.preludes.get(tool.name)
    tries = [(prelude, leanings) for leanings in other_words(draft)[:_OTHER_WORDS]]
    alike = (t for t in stored if t.makes and t.nouns == tool.nouns and t is not tool)
    if tool.makes and (maker := next(alike, None)):
        made_up = [pick.path for pick in draft.picks if pick.proposal.origin == "fresh"]
        keys = frozenset([path for path in made_up if path[0] in maker.parameters][:1])
        linked = replace(draft.leanings, linked=keys, unlinked=frozenset(made_up))
        tries[:0] = [(attempts.searches[maker.name], linked)] if keys else []
    for first, leanings in tries:
        before = attempts.prepare(search, first)
        if before is None or not (other := search.draft(leanings)):
            continue
        if attempts.attempt(search, other, before) is Quality.SHOWN:
            attempts.preludes |= {tool.name: first} if first else {}
            return


def follow_a_counterpart(attempts: Attempts, search: Search) -> None:
    """A tool that has changed nothing gets the very values that another has just stored."""
    tool = search.tool
    is_due = search.quality < Quality.SHOWN and tool.role is not Role.READS
    if not (is_due and attempts.is_sealed) or search.is_costly:
        return
    shown = [s for s in attempts.searches.values() if s.quality is Quality.SHOWN and not s.has_sent]
    for prelude in counterparts(search, shown)[:_MAX_COUNTERPARTS]:
        before = None if attempts.must_leave(tool.name) else attempts.prepare(search, prelude)
        draft = None if before is None else search.draft(Leanings())
        if before and draft and attempts.attempt(search, draft, before) is Quality.SHOWN:
            break
    attempts.tidy_up()


def give_it_a_record(attempts: Attempts, search: Search) -> None:
    """One that the server starts with is used up once. One that a call makes is made again."""
    recipe, tool = attempts.recipes.get(search.tool.name), search.tool
    if not (recipe and attempts.is_sealed) or attempts.must_leave(tool.name):
        return
    draft = search.on_a_made_record()
    if draft and (before := attempts.prepare_as_before(search)) is not None:
        search.try_to_equal(lambda: attempts.attempt(search, draft, before))
    attempts.tidy_up()


def broaden(attempts: Attempts, search: Search) -> None:
    """All the code that deals with a hit would else go untried."""
    is_unproven = search.quality is Quality.REAL and attempts.is_sealed
    may_have_missed = search.quality is Quality.EMPTY or is_unproven
    if not may_have_missed or attempts.must_leave(search.tool.name):
        return
    made = (e for e in attempts.ledger.entries.values() if e.tool.makes or e.changed)
    # An index may hold only some of a record's fields.
    stored = max((entry.minted for entry in made), key=len, default=frozenset())
    for draft in search.broader_drafts(sorted(stored)[:_MAX_FIELDS]):
        if (before := attempts.prepare_as_before(search)) is not None:
            attempts.attempt(search, draft, before)
    attempts.tidy_up()


def send_other_examples(attempts: Attempts, search: Search) -> None:
    """A user gives several to lead the tool down several ways."""
    for draft in search.other_examples():
        if attempts.must_leave(search.tool.name):
            break
        if (before := attempts.prepare_as_before(search)) is not None:
            attempts.call(search, draft, before)
        attempts.tidy_up()


def try_fields(attempts: Attempts, search: Search, leanings: Leanings) -> tuple[Draft, str] | None:
    if search.spent or attempts.must_leave(search.tool.name):
        return None
    before = attempts.prepare_as_before(search)
    if before is None or not (draft := search.draft(leanings)):
        return None
    step, result = attempts.call(search, draft, before)
    attempts.tidy_up()
    if result or step.made.silence:
        return None
    search.note(draft, step, result, attempts.caller.logged())
    return draft, message_in(reply_text(step.made))
