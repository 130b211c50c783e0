"""Finds, for each tool, a call that does real work, and the calls that must come before it.

The first round calls the tools in the reverse of the order in which they would need each other. A
tool that works then needs no setup, and one that works only later shows that it needs some.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from toolwitness.arguments.caller import Caller, Recipe
from toolwitness.arguments.chooser import Leanings, Surroundings
from toolwitness.arguments.filling import fill
from toolwitness.arguments.gates import Gates
from toolwitness.arguments.harvest import facts_in, resource_facts, row_facts
from toolwitness.arguments.knowledge import Knowledge
from toolwitness.arguments.ledger import Ledger
from toolwitness.arguments.profile import Role, profiles
from toolwitness.arguments.quality import Quality, goes_further, quality
from toolwitness.arguments.repair import (
    Draft,
    doubled_end,
    in_state,
    message_in,
    other_ends,
    other_words,
)
from toolwitness.arguments.search import Search
from toolwitness.arguments.sequences import counterparts, implied_setup, preludes, standing_openers
from toolwitness.arguments.words import vocabulary
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Call, JsonObject, Step
from toolwitness_sandbox.effects import StateChange
from toolwitness_sandbox.world.facts import World

_COLD_ATTEMPTS = 4
_WARM_ATTEMPTS = (6, 10, 3, 3)
"""In each round. Past the second, a round needs a tool that first stored in the one before."""
_LATE_ATTEMPTS = 5
_WRITER_ATTEMPTS = 3
_EMPTY_ATTEMPTS = 3
_PRELUDE_ATTEMPTS = 3
_MAX_PRELUDES = 3
_MAX_COUNTERPARTS = 2
_MAX_HELPERS = 12
_MAX_HISTORY = 16
_OTHER_WORDS = 2
_MAX_FIELDS = 6
_SAMPLED = 3
_SLOW = 1.0


def discover(
    caller: Caller,
    tools: Sequence[JsonObject],
    wanted: Sequence[str],
    world: World,
    policy: Policy,
    *,
    seed: int,
    start_up: Sequence[StateChange] = (),
    must_leave: Callable[[str], bool] = lambda tool: False,
    drafted: Mapping[tuple[str, str], str] | None = None,
) -> dict[str, Recipe]:
    """A recipe for each wanted tool that did work. The other tools may serve as setup.

    `start_up` is what the server changed as it started. `must_leave` ends a tool's search.
    """
    own_files = [c.path for c in start_up if c.change == "created" and c.format != "folder"]
    surroundings = Surroundings(
        world, policy, Knowledge(own_files=own_files, drafted=drafted or {})
    )
    discovery = _Discovery(caller, tools, surroundings, seed, must_leave)
    searches = [discovery.searches[name] for name in wanted if name in discovery.searches]
    discovery.run(searches, start_up)
    return {name: discovery.recipes[name] for name in wanted if name in discovery.recipes}


class _Discovery:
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
        self._must_leave = must_leave
        self._caller = caller
        self._policy = surroundings.policy
        self._is_sealed = bool(surroundings.world.projects)
        self._knowledge = surroundings.knowledge
        self._ledger = Ledger(surroundings.world, surroundings.knowledge)
        self._preludes: dict[str, Search] = {}
        self._paired: set[Search] = set()
        self._disturbed = False
        self._gates = Gates()
        self._released: list[Search] = []
        self._openers: dict[str, list[Search]] = defaultdict(list)
        """For each tool, those that opened a gate before it had shown any work."""
        self._unproven: dict[str, Step] = {}
        """The calls that only their words speak for, until they are made once more."""

    def run(self, wanted: list[Search], start_up: Sequence[StateChange]) -> None:
        self._read_what_is_given()
        self._read_resources(wanted)
        early = [search for search in wanted if search.tool.role < Role.REMOVES]
        self._cold_round(sorted(early, key=_cold_order))
        helpers = self._helpers(wanted)
        for number, attempts in enumerate(_WARM_ATTEMPTS):
            stored = self._storing()
            if any(not s.quality and "table" in s.tool.subjects for s in early):
                self._make_a_table()
            is_open = any(not search.finished for search in wanted)
            for search in sorted(early + helpers * is_open, key=_warm_order):
                self._look_again(search)
                self._pursue(search, attempts)
            for search in sorted(early, key=_warm_order):
                self._try_preludes(search)
            # Not earlier: a record that a call makes can be made again, and a seeded one cannot.
            self._knowledge.learn([*row_facts(start_up)])
            if number and self._storing() <= stored:
                break
        for search in self._writers(wanted):
            self._pursue(search, _WRITER_ATTEMPTS)
        for search in early:
            self._give_it_a_record(search)
            self._broaden(search)
        for search in sorted((s for s in wanted if s not in early), key=_late_order):
            self._pursue(search, _LATE_ATTEMPTS)
            self._try_preludes(search)
            if not search.quality:
                self._pursue(search, 2 * _LATE_ATTEMPTS)
        storing = self._storing()
        for search in sorted(self.searches.values(), key=_warm_order):
            if self._is_a_local_writer(search, storing):
                fill(search, partial(self._try_fields, search))
        for search in wanted if self._is_sealed else ():
            self._follow_a_counterpart(search)

    def _storing(self) -> set[str]:
        return {entry.tool.name for entry in self._ledger.entries.values() if entry.changed}

    def _is_a_local_writer(self, search: Search, storing: set[str]) -> bool:
        tool, recipe = search.tool, self.recipes.get(search.tool.name)
        writes = tool.makes or (tool.name in storing and tool.role in (Role.OTHER, Role.UPDATES))
        return bool(recipe and writes and self._is_sealed) and not search.has_sent

    def _try_fields(self, search: Search, leanings: Leanings) -> tuple[Draft, str] | None:
        if search.spent or self._must_leave(search.tool.name):
            return None
        before = self._prepare(search, self._preludes.get(search.tool.name))
        if before is None or not (draft := search.draft(leanings)):
            return None
        step, result = self._call(search, draft, before)
        self._knowledge.focus = []
        self._tidy()
        if result or step.made.silence:
            return None
        search.note(draft, step, result, self._caller.logged())
        return draft, message_in(reply_text(step.made))

    def _read_what_is_given(self) -> None:
        self._knowledge.learn(resource_facts(self._caller.offered))
        for search in self.searches.values():
            for example in self._policy.for_tool(search.tool.name).examples:
                facts = facts_in(example, search.tool.nouns)
                self._knowledge.learn([replace(fact, doubt=0.5) for fact in facts])

    def _read_resources(self, wanted: list[Search]) -> None:
        """Each one under audit is read once, and the first few give values to the other calls."""
        for rank, (name, calls) in enumerate(self._caller.offered.listed.items()):
            search = self.searches.get(name)
            if search is None or search.tool.is_tool or (search not in wanted and rank >= _SAMPLED):
                continue
            for arguments in calls[:_SAMPLED]:
                self._attempt(search, Draft(arguments, Leanings()), frozenset())
            for arguments in calls[_SAMPLED:] if search in wanted and self._is_sealed else ():
                self._caller.call(name, arguments)
        self._tidy()

    def _helpers(self, wanted: list[Search]) -> list[Search]:
        """The tools that are not under audit, and might make or list what the others need."""
        nouns = {noun for search in wanted for noun in search.tool.subjects}
        tools = (s for s in self.searches.values() if s.tool.is_tool and s not in wanted)
        others = [s for s in tools if s.tool.role <= Role.OTHER]
        others.sort(key=lambda s: s.tool.role is not Role.OPENS and not s.tool.nouns & nouns)
        return others[:_MAX_HELPERS]

    def _writers(self, wanted: list[Search]) -> list[Search]:
        """The tools that are not under audit, and may make, change or link the others' records."""
        readers = (s.tool for s in wanted if s.tool.role is Role.READS)
        said = (tool.subjects | vocabulary(tool.description[:300]) for tool in readers)
        nouns = {noun for each in said for noun in each}
        removed = {noun for s in wanted if s.tool.role is Role.REMOVES for noun in s.tool.nouns}

        def is_of_use(search: Search) -> bool:
            tool = search.tool
            if not tool.makes:
                is_related = tool.nouns & nouns or (nouns and not tool.nouns)
                return tool.role is Role.UPDATES and bool(is_related)
            # One that was refused before there were records may link them, whatever its name.
            return bool(tool.nouns & nouns or (search.errors and nouns) or tool.subjects & removed)

        others = (s for s in self.searches.values() if s not in wanted and self._is_sealed)
        return sorted(filter(is_of_use, others), key=_warm_order)[:_MAX_HELPERS]

    def _make_a_table(self) -> None:
        """In an empty database, only a tool that runs SQL can give the others one to work on."""
        for search in self.searches.values():
            if not self._knowledge.tables() and (draft := search.table_draft()):
                self._call(search, draft, standing_openers(self._ledger, search, frozenset()))

    def _cold_round(self, searches: list[Search]) -> None:
        """A tool that was held at a gate has its turn again, once that is open."""
        pending = list(searches)
        while pending:
            self._released.clear()
            pending.remove(search := next(filter(self._gates.asks_for, pending), pending[0]))
            self._pursue(search, _COLD_ATTEMPTS, is_cold=True)
            pending = list(filter({*pending, *self._released}.__contains__, searches))

    def _look_again(self, search: Search) -> None:
        """After other calls have changed the server, a refusal in any words gives way to work."""
        first, tool = self._unproven.get(search.tool.name), search.tool
        later = (c for c in self._ledger.history if first and c.id > first.made.id)
        if not first or all(call.tool == tool.name for call in later) or search.spent:
            return
        del self._unproven[tool.name]
        is_harmless = self._is_sealed or tool.role is Role.READS
        if is_harmless and first.seconds < _SLOW and not self._must_leave(tool.name):
            before = self._prepare(search, self._preludes.get(tool.name))
            draft = search.redraft(borrows=True)
            if draft and before is not None:
                result = self._attempt(search, draft, before, first)
                if result < Quality.SHOWN:
                    self._make_it_store(search, draft)
            self._knowledge.focus = []
            self._tidy()

    def _make_it_store(self, search: Search, draft: Draft) -> None:
        """Where other writers are seen to store, one that did not may have had nothing to do.

        It gets the record of its namesake, or another value than the record may have had.
        """
        tool = search.tool
        stored = [entry.tool for entry in self._ledger.entries.values() if entry.changed]
        if not stored or not (tool.makes or tool.role is Role.UPDATES):
            return
        prelude = self._preludes.get(tool.name)
        tries = [(prelude, leanings) for leanings in other_words(draft)[:_OTHER_WORDS]]
        alike = (t for t in stored if t.makes and t.nouns == tool.nouns and t is not tool)
        if tool.makes and (maker := next(alike, None)):
            made_up = [pick.path for pick in draft.picks if pick.proposal.origin == "fresh"]
            keys = frozenset([path for path in made_up if path[0] in maker.parameters][:1])
            linked = replace(draft.leanings, linked=keys, unlinked=frozenset(made_up))
            tries[:0] = [(self.searches[maker.name], linked)] if keys else []
        for first, leanings in tries:
            before = self._prepare(search, first)
            if before is None or not (other := search.draft(leanings)):
                continue
            if self._attempt(search, other, before) is Quality.SHOWN:
                self._preludes |= {tool.name: first} if first else {}
                return

    def _follow_a_counterpart(self, search: Search) -> None:
        """A tool that has changed nothing gets the very values that another has just stored."""
        tool = search.tool
        if search.quality is Quality.SHOWN or tool.role is Role.READS or search.is_costly:
            return
        shown = [s for s in self.searches.values() if s.quality is Quality.SHOWN and not s.has_sent]
        for prelude in counterparts(search, shown)[:_MAX_COUNTERPARTS]:
            before = None if self._must_leave(tool.name) else self._prepare(search, prelude)
            draft = None if before is None else search.draft(Leanings())
            if before and draft and self._attempt(search, draft, before) is Quality.SHOWN:
                break
        self._knowledge.focus = []
        self._tidy()

    def _give_it_a_record(self, search: Search) -> None:
        """One that the server starts with is used up once. One that a call makes is made again."""
        recipe, tool = self.recipes.get(search.tool.name), search.tool
        if not (recipe and self._is_sealed) or self._must_leave(tool.name):
            return
        draft = search.on_a_made_record()
        if draft and (before := self._prepare(search, self._preludes.get(tool.name))) is not None:
            search.try_to_equal(lambda: self._attempt(search, draft, before))
        self._knowledge.focus = []
        self._tidy()

    def _broaden(self, search: Search) -> None:
        """All the code that deals with a hit would else go untried."""
        if search.quality is not Quality.EMPTY or self._must_leave(search.tool.name):
            return
        made = (e for e in self._ledger.entries.values() if e.tool.makes or e.changed)
        # An index may hold only some of a record's fields.
        stored = max((entry.minted for entry in made), key=len, default=frozenset())
        for draft in search.broader_drafts(sorted(stored)[:_MAX_FIELDS]):
            if (before := self._prepare(search, self._preludes.get(search.tool.name))) is not None:
                self._attempt(search, draft, before)
        self._knowledge.focus = []
        self._tidy()

    def _test_gate(self, opener: Search, call: Call) -> None:
        if not (gate := self._gates.to_test(opener)):
            return
        knock, _ = self._call(*gate.knock, [call.id])
        if self._gates.has_opened(gate, knock.made):
            self._ledger.amend(call.id, opens=True)
            for name, other in self.searches.items():
                is_untried = other.quality < Quality.REAL and other.tool.role is not Role.OPENS
                if other is not opener and (other in gate.held or is_untried):
                    self._openers[name].append(opener)
            self._released += gate.held
            for other in gate.held:
                self._unproven.pop(other.tool.name, None)
                other.start_over()

    def _pursue(
        self, search: Search, attempts: int, prelude: Search | None = None, *, is_cold: bool = False
    ) -> None:
        if search.finished:
            return
        search.begin()
        before: frozenset[int] | None = None
        empty = 0
        for number in count(1):
            is_due = number <= attempts or (search.is_advancing and not is_cold)
            if not is_due or self._must_leave(search.tool.name):
                break
            if before is None or not before <= self._ledger.entries.keys():
                before = self._prepare(search, prelude)
            draft = None if before is None else search.next_draft()
            if draft is None or before is None:
                break
            earlier = search.quality
            result = self._attempt(search, self._with_two_ends(search, draft), before)
            if prelude and search.quality > earlier:
                self._preludes[search.tool.name] = prelude
            empty += result is Quality.EMPTY
            is_held = self._gates.holds(search) if is_cold else search.lacks_a_record
            if search.finished or empty >= _EMPTY_ATTEMPTS or is_held:
                break
            if result:
                self._tidy()
        self._knowledge.focus = []
        self._tidy()

    def _with_two_ends(self, search: Search, draft: Draft) -> Draft:
        """Where a call would link a record to itself, a second record is made for it."""
        end = doubled_end(draft)
        entry = end and self._ledger.entries.get(end.proposal.source or 0)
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

    def _try_preludes(self, search: Search) -> None:
        """Call a related tool right before this one."""
        if search.finished or search.lacks_a_record:
            return
        working = [
            s for s in self.searches.values() if s.quality >= Quality.EMPTY and s is not search
        ]
        for prelude in preludes(search, working)[:_MAX_PRELUDES]:
            self._pursue(search, 1 if search.quality else _PRELUDE_ATTEMPTS, prelude)

    def _prepare(
        self, search: Search, prelude: Search | None, depth: int = 0
    ) -> frozenset[int] | None:
        """Make the calls that come first. None if the prelude does not work any more."""
        made: set[int] = set()
        for opener in self._openers[search.tool.name] if depth <= _MAX_PRELUDES else ():
            standing = (e.call for e in self._ledger.entries.values() if e.tool is opener.tool)
            if opened := next(standing, None) or self._repeat(opener, depth + 1):
                self._ledger.amend(opened.id, opens=True)
                made.add(opened.id)
        for name, draft in search.given_setup():
            if helper := self.searches.get(name):
                made.add(self._call(helper, draft, made)[0].made.id)
        if prelude:
            if (again := self._repeat(prelude, depth + 1, search)) is None:
                return None
            made.add(again.id)
            self._knowledge.focus = [replace(f, source=again.id) for f in self._ledger.latest]
        return self._ledger.closure(made)

    def _repeat(self, search: Search, depth: int = 0, served: Search | None = None) -> Call | None:
        """Call a tool again in the way that worked, or as `served` needs it. None if it fails."""
        prelude = self._preludes.get(search.tool.name) if depth < _MAX_PRELUDES else None
        before = self._prepare(search, prelude, depth)
        draft = search.redraft(served.tool.gist if served and served.seeks_text else ())
        if draft and served:
            draft = in_state(draft, " ".join(served.errors))
        self._knowledge.focus = []
        if before is None or draft is None:
            return None
        before |= standing_openers(self._ledger, search, before)
        step, result = self._call(search, draft, before)
        return step.made if result >= Quality.EMPTY else None

    def _attempt(
        self, search: Search, draft: Draft, before: frozenset[int], first: Step | None = None
    ) -> Quality:
        """`first` is an earlier call that seemed to work, and that this one may outdo."""
        name, earlier = search.tool.name, search.quality
        repeated = search.failed_before(draft) or first is not None
        history = tuple(self._ledger.history[-_MAX_HISTORY:])
        step, result = self._call(search, draft, before)
        call = step.made
        if first and result is Quality.REAL and goes_further(step, first):
            result = Quality.SHOWN
        if not call.silence:
            search.note(draft, step, result, self._caller.logged())
        self._gates.note(search, draft, call, result)
        if result > earlier:
            needs = self._ledger.closure(call.needs)
            needs |= implied_setup(self._ledger, search, draft, call, repeated=repeated)
            self._ledger.amend(call.id, needs=needs)
            self.recipes[name] = Recipe(call=call, setup=self._ledger.calls(needs), history=history)
            if result is Quality.REAL:
                self._unproven[name] = step
        if result >= Quality.REAL and (entry := self._ledger.entries.get(call.id)):
            if search.tool.role >= Role.REMOVES or entry.consumed:
                self._replace_what_was_removed(draft)
            elif result > earlier and search.tool.role is not Role.READS:
                self._test_gate(search, call)
        return result

    def _call(self, search: Search, draft: Draft, before: Iterable[int]) -> tuple[Step, Quality]:
        tool, ledger = search.tool, self._ledger
        sources = [pick.proposal.source for pick in draft.picks if pick.proposal.source is not None]
        needs = ledger.closure((*before, *sources))
        step = self._caller.call(tool.name, draft.arguments, needs=tuple(sorted(needs)))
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
        stored = any(entry.changed for entry in self._ledger.entries.values())
        return (
            any(pick.is_guess for pick in draft.picks)
            or (role is Role.UPDATES and only_keys)
            or (role is Role.REMOVES and stored)
        )

    def _replace_what_was_removed(self, draft: Draft) -> None:
        """Later tools need something to work on too."""
        entries = self._ledger.entries
        sources = {pick.proposal.source for pick in draft.picks} if draft.picks else set(entries)
        lost = self._ledger.closure(source for source in sources if source is not None)
        makers = [e for call in sorted(lost) if (e := entries[call]).tool.makes and not e.opens]
        self._tidy()
        self._ledger.forget(entry.call.id for entry in makers)
        for name in list(dict.fromkeys(entry.tool.name for entry in makers))[:_MAX_PRELUDES]:
            self._repeat(self.searches[name])

    def _tidy(self) -> None:
        if self._disturbed:
            self._caller.tidy()
            self._disturbed = False
            entries = self._ledger.entries.items()
            self._ledger.forget(c for c, e in entries if e.disturbed and not e.opens)


def _cold_order(search: Search) -> tuple[int, int]:
    """Readers first, because what they list is of use to all, and the openers last."""
    tool = search.tool
    if tool.role is Role.READS:
        return -len(Role), len(tool.required)
    return -tool.role, -len(tool.required)


def _warm_order(search: Search) -> tuple[int, int]:
    return search.tool.role, len(search.tool.required)


def _late_order(search: Search) -> tuple[int, int]:
    """The most particular removal first, and one that takes no arguments last."""
    return search.tool.role, -len(search.tool.required)
