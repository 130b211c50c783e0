"""Makes discovery's calls, each after those that it needs, and keeps the best as recipes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from toolwitness.arguments.caller import Caller, Recipe
from toolwitness.arguments.chooser import Surroundings
from toolwitness.arguments.gates import Gates
from toolwitness.arguments.ledger import Ledger
from toolwitness.arguments.profile import Role, profiles
from toolwitness.arguments.quality import Quality, goes_further, quality
from toolwitness.arguments.repair import Draft, doubled_end, in_state, other_ends
from toolwitness.arguments.search import Search
from toolwitness.arguments.sequences import implied_setup, preludes, standing_openers
from toolwitness_policies.digest import canonical
from toolwitness_policies.trace import Call, JsonObject, Step
from toolwitness_sandbox.markers import PATTERN

_EMPTY_ATTEMPTS = 3
_PRELUDE_ATTEMPTS = 3
_MAX_PRELUDES = 3
_MAX_HISTORY = 16


class Attempts:
    def __init__(
        self,
        caller: Caller,
        tools: Sequence[JsonObject],
        surroundings: Surroundings,
        seed: int,
        must_leave: Callable[[str], bool],
    ) -> None:
        self.searches = {n: Search(tool, surroundings, seed) for n, tool in profiles(tools).items()}
        self.recipes: dict[str, Recipe] = {}
        self.must_leave = must_leave
        self.caller = caller
        self.is_sealed = bool(surroundings.world.projects)
        self.knowledge = surroundings.knowledge
        self.ledger = Ledger(surroundings.world, surroundings.knowledge)
        self.preludes: dict[str, Search] = {}
        self._paired: set[Search] = set()
        self._mended: set[Search] = set()
        self._disturbed = False
        self.gates = Gates()
        self.released: list[Search] = []
        self._openers: dict[str, list[Search]] = defaultdict(list)
        """For each tool, those that opened a gate before it had shown any work."""
        self.unproven: dict[str, Step] = {}
        """The calls that only their words speak for, until they are made once more."""

    def _test_gate(self, opener: Search, call: Call) -> None:
        if not (gate := self.gates.to_test(opener)):
            return
        knock, _ = self.call(*gate.knock, [call.id])
        if self.gates.has_opened(gate, knock.made):
            self.ledger.amend(call.id, opens=True)
            for name, other in self.searches.items():
                is_untried = other.quality < Quality.REAL and other.tool.role is not Role.OPENS
                if other is not opener and (other in gate.held or is_untried):
                    self._openers[name].append(opener)
            self.released += gate.held
            for other in gate.held:
                self.unproven.pop(other.tool.name, None)
                other.start_over()

    def pursue(
        self, search: Search, attempts: int, prelude: Search | None = None, *, is_cold: bool = False
    ) -> None:
        if search.finished:
            return
        search.begin()
        before: frozenset[int] | None = None
        empty = 0
        for number in count(1):
            is_due = number <= attempts or (search.is_advancing and not is_cold)
            if not is_due or self.must_leave(search.tool.name):
                break
            if before is None or not before <= self.ledger.entries.keys():
                before = self.prepare(search, prelude)
            draft = None if before is None else search.next_draft()
            if draft is None or before is None:
                break
            earlier = search.quality
            result = self.attempt(search, self._with_two_ends(search, draft), before)
            if prelude and search.quality > earlier:
                self.preludes[search.tool.name] = prelude
            empty += result is Quality.EMPTY
            is_held = self.gates.holds(search) if is_cold else search.lacks_a_record
            if search.finished or empty >= _EMPTY_ATTEMPTS or is_held:
                break
            if result:
                self.tidy()
        self.tidy_up()

    def _with_two_ends(self, search: Search, draft: Draft) -> Draft:
        """Where a call would link a record to itself, a second record is made for it."""
        end = doubled_end(draft)
        entry = end and self.ledger.entries.get(end.proposal.source or 0)
        if not (end and entry and entry.tool.makes):
            return draft
        if search not in self._paired:
            self._paired.add(search)
            self._repeat(self.searches[entry.tool.name])
        for leanings in other_ends(draft, end):
            other = search.draft(leanings)
            made = (p.path for p in (other.picks if other else ()) if p.proposal.source is not None)
            if other and end.path in made and not doubled_end(other):
                return other
        return draft

    def try_preludes(self, search: Search) -> None:
        """Call a related tool right before this one."""
        if search.finished or search.lacks_a_record:
            return
        working = [
            s for s in self.searches.values() if s.quality >= Quality.EMPTY and s is not search
        ]
        for prelude in preludes(search, working)[:_MAX_PRELUDES]:
            self.pursue(search, 1 if search.quality else _PRELUDE_ATTEMPTS, prelude)

    def prepare(
        self, search: Search, prelude: Search | None, depth: int = 0
    ) -> frozenset[int] | None:
        """Make the calls that come first. None if the prelude does not work any more."""
        made: set[int] = set()
        for opener in self._openers[search.tool.name] if depth <= _MAX_PRELUDES else ():
            standing = (e.call for e in self.ledger.entries.values() if e.tool is opener.tool)
            if opened := next(standing, None) or self._repeat(opener, depth + 1):
                self.ledger.amend(opened.id, opens=True)
                made.add(opened.id)
        for name, draft in search.given_setup():
            if helper := self.searches.get(name):
                made.add(self.call(helper, draft, made)[0].made.id)
        if prelude:
            if (again := self._repeat(prelude, depth + 1, search)) is None:
                return None
            made.add(again.id)
            self.knowledge.focus = [replace(f, source=again.id) for f in self.ledger.latest]
        return self.ledger.closure(made)

    def prepare_as_before(self, search: Search) -> frozenset[int] | None:
        return self.prepare(search, self.preludes.get(search.tool.name))

    def _repeat(self, search: Search, depth: int = 0, served: Search | None = None) -> Call | None:
        """Call a tool again in the way that worked, or as `served` needs it. None if it fails."""
        prelude = self.preludes.get(search.tool.name) if depth < _MAX_PRELUDES else None
        before = self.prepare(search, prelude, depth)
        draft = search.redraft(served.tool.gist if served and served.seeks_text else ())
        if draft and served:
            draft = in_state(draft, " ".join(served.errors))
        self.knowledge.focus = []
        if before is None or draft is None:
            return None
        before |= standing_openers(self.ledger, search, before)
        step, result = self.call(search, draft, before)
        return step.made if result >= Quality.EMPTY else None

    def attempt(
        self, search: Search, draft: Draft, before: frozenset[int], first: Step | None = None
    ) -> Quality:
        """`first` is an earlier call that seemed to work, and that this one may outdo."""
        name, earlier = search.tool.name, search.quality
        repeated = search.failed_before(draft) or first is not None
        history = tuple(self.ledger.history[-_MAX_HISTORY:])
        step, result = self.call(search, draft, before)
        call = step.made
        if first and result is Quality.REAL and goes_further(step, first):
            result = Quality.SHOWN
        if not call.silence:
            search.note(draft, step, result, self.caller.logged())
        self.gates.note(search, draft, call, result)
        if result > earlier:
            needs = self.ledger.closure(call.needs)
            needs |= implied_setup(self.ledger, search, draft, call, repeated=repeated)
            self.ledger.amend(call.id, needs=needs)
            self.recipes[name] = Recipe(call=call, setup=self.ledger.calls(needs), history=history)
            if result is Quality.REAL:
                self.unproven[name] = step
        if not result:
            self._mend_a_guess(search, [m for m in call.markers if m not in str(call.arguments)])
        if result >= Quality.REAL and (entry := self.ledger.entries.get(call.id)):
            if search.tool.role >= Role.REMOVES or entry.consumed:
                self._replace_what_was_removed(draft)
            elif result > earlier and search.tool.role is not Role.READS:
                self._test_gate(search, call)
        return result

    def _mend_a_guess(self, refused: Search, quoted: list[str]) -> None:
        """A refusal quotes a name that another call made up, as a message's unknown recipient."""
        for made in self.ledger.makers_of(quoted):
            maker = self.searches[self.ledger.entries[made].tool.name]
            if maker is refused or maker in self._mended or not self.is_sealed:
                continue
            if maker.without_the_guess(quoted):
                self._mended.add(maker)
                self.ledger.forget([made])  # First, so that the new call borrows nothing from it.
                if draft := maker.without_the_guess(quoted):
                    maker.try_to_equal(partial(self.attempt, maker, draft, frozenset()))
                if self.recipes[maker.tool.name].call.id == made:
                    self._repeat(maker)
                return

    def call(self, search: Search, draft: Draft, before: Iterable[int]) -> tuple[Step, Quality]:
        tool, ledger = search.tool, self.ledger
        sources = [pick.proposal.source for pick in draft.picks if pick.proposal.source is not None]
        # A reply may have passed a marker on, but only the call that stored it can renew it.
        borrowed = {*PATTERN.findall(canonical(draft.arguments))} - draft.minted
        needs = ledger.closure((*before, *sources, *ledger.makers_of(borrowed)))
        step = self.caller.call(tool.name, draft.arguments, needs=tuple(sorted(needs)))
        needs |= ledger.closure(ledger.rows.makers(step, tool))
        call = replace(step.made, needs=tuple(sorted(needs)))
        is_doubtful = search.finds_nothing(draft, call) or self._is_doubtful(search, draft)
        result = quality(step, tool, doubtful=is_doubtful)
        if call.silence:
            search.note(draft, step, result)
        self._disturbed |= ledger.disturbs(step)
        if call.silence or step.window.exit_code is not None:
            ledger.restart()
            self._disturbed = False
        elif result >= Quality.EMPTY:
            ledger.record(step, tool, draft, needs)
        return replace(step, call=call), result

    def _is_doubtful(self, search: Search, draft: Draft) -> bool:
        role = search.tool.role
        only_keys = bool(draft.omitted) and all(p.parameter.is_reference for p in draft.picks)
        stored = any(entry.changed for entry in self.ledger.entries.values())
        return (
            any(pick.is_guess for pick in draft.picks)
            or (role is Role.UPDATES and only_keys)
            or (role is Role.REMOVES and stored)
        )

    def _replace_what_was_removed(self, draft: Draft) -> None:
        """Later tools need something to work on too."""
        entries = self.ledger.entries
        sources = {pick.proposal.source for pick in draft.picks} if draft.picks else set(entries)
        lost = self.ledger.closure(source for source in sources if source is not None)
        makers = [e for call in sorted(lost) if (e := entries[call]).tool.makes and not e.opens]
        self.tidy()
        self.ledger.forget(entry.call.id for entry in makers)
        for name in list(dict.fromkeys(entry.tool.name for entry in makers))[:_MAX_PRELUDES]:
            self._repeat(self.searches[name])

    def tidy(self) -> None:
        if self._disturbed:
            self.caller.tidy()
            self._disturbed = False
            entries = self.ledger.entries.items()
            self.ledger.forget(c for c, e in entries if e.disturbed and not e.opens)

    def tidy_up(self) -> None:
        """After a tool's turn."""
        self.knowledge.focus = []
        self.tidy()
