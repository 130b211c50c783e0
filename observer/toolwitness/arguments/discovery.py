"""Finds, for each tool, a call that does real work, and the calls that must come before it.

The first round calls the tools in the reverse of the order in which they would need each other. A
tool that works then needs no setup, and one that works only later shows that it needs some.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from toolwitness.arguments.attempts import Attempts
from toolwitness.arguments.caller import Caller, Recipe
from toolwitness.arguments.chooser import Leanings, Surroundings
from toolwitness.arguments.filling import fill
from toolwitness.arguments.harvest import facts_in, resource_facts, row_facts
from toolwitness.arguments.knowledge import Knowledge
from toolwitness.arguments.profile import Role
from toolwitness.arguments.quality import Quality
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.search import Search
from toolwitness.arguments.second_tries import (
    broaden,
    follow_a_counterpart,
    give_it_a_record,
    look_again,
    send_other_examples,
    try_fields,
)
from toolwitness.arguments.sequences import standing_openers
from toolwitness.arguments.words import vocabulary
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import StateChange
from toolwitness_sandbox.world.facts import World

_COLD_ATTEMPTS = 4
_WARM_ATTEMPTS = (6, 10, 3, 3)
"""In each round. Past the second, a round needs a tool that first stored in the one before."""
_LATE_ATTEMPTS = 5
_WRITER_ATTEMPTS = 3
_MAX_HELPERS = 12
_SAMPLED = 3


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
    attempts = Attempts(caller, tools, surroundings, seed, must_leave)
    searches = [attempts.searches[name] for name in wanted if name in attempts.searches]
    _Rounds(attempts, policy).run(searches, start_up)
    return {name: attempts.recipes[name] for name in wanted if name in attempts.recipes}


class _Rounds:
    def __init__(self, attempts: Attempts, policy: Policy) -> None:
        self._attempts, self._policy = attempts, policy
        self._searches, self._caller = attempts.searches, attempts.caller
        self._knowledge, self._ledger = attempts.knowledge, attempts.ledger
        self._is_sealed = attempts.is_sealed

    def run(self, wanted: list[Search], start_up: Sequence[StateChange]) -> None:
        self._read_what_is_given()
        self._read_resources(wanted)
        early = [search for search in wanted if search.tool.role < Role.REMOVES]
        self._cold_round(sorted(early, key=_cold_order))
        self._warm_rounds(wanted, early, start_up)
        for search in self._writers(wanted):
            self._attempts.pursue(search, _WRITER_ATTEMPTS)
        for search in early:
            give_it_a_record(self._attempts, search)
            broaden(self._attempts, search)
        for search in sorted((s for s in wanted if s not in early), key=_late_order):
            self._attempts.pursue(search, _LATE_ATTEMPTS)
            self._attempts.try_preludes(search)
            if not search.quality:
                self._attempts.pursue(search, 2 * _LATE_ATTEMPTS)
        storing = self._storing()
        for search in sorted(self._searches.values(), key=_warm_order):
            if self._is_a_local_writer(search, storing):
                fill(search, partial(try_fields, self._attempts, search))
        # An optional field of a writer's may be what a reader asks by.
        for search in early if self._is_sealed else ():
            if search.quality is Quality.EMPTY and search.tool.role in (Role.READS, Role.OTHER):
                self._attempts.pursue(search, 1)
        for search in wanted:
            follow_a_counterpart(self._attempts, search)
            send_other_examples(self._attempts, search)

    def _warm_rounds(
        self, wanted: list[Search], early: list[Search], start_up: Sequence[StateChange]
    ) -> None:
        helpers = self._helpers(wanted)
        for number, attempts in enumerate(_WARM_ATTEMPTS):
            stored = self._storing()
            if any(not s.quality and "table" in s.tool.subjects for s in early):
                self._make_a_table()
            is_open = any(not search.finished for search in wanted)
            for search in sorted(early + helpers * is_open, key=_warm_order):
                look_again(self._attempts, search)
                self._attempts.pursue(search, attempts)
            for search in sorted(early, key=_warm_order):
                self._attempts.try_preludes(search)
            # Not earlier: a record that a call makes can be made again, and a seeded one cannot.
            self._knowledge.learn([*row_facts(start_up)])
            if number and self._storing() <= stored:
                break

    def _storing(self) -> set[str]:
        return {entry.tool.name for entry in self._ledger.entries.values() if entry.changed}

    def _is_a_local_writer(self, search: Search, storing: set[str]) -> bool:
        tool, recipe = search.tool, self._attempts.recipes.get(search.tool.name)
        writes = tool.makes or (tool.name in storing and tool.role in (Role.OTHER, Role.UPDATES))
        return bool(recipe and writes and self._is_sealed) and not search.has_sent

    def _read_what_is_given(self) -> None:
        self._knowledge.learn(resource_facts(self._caller.offered))
        for search in self._searches.values():
            for example in self._policy.for_tool(search.tool.name).examples:
                facts = facts_in(example, search.tool.nouns)
                self._knowledge.learn([replace(fact, doubt=0.5) for fact in facts])

    def _read_resources(self, wanted: list[Search]) -> None:
        """Each one under audit is read once, and the first few give values to the other calls."""
        for rank, (name, calls) in enumerate(self._caller.offered.listed.items()):
            search = self._searches.get(name)
            if search is None or search.tool.is_tool or (search not in wanted and rank >= _SAMPLED):
                continue
            for arguments in calls[:_SAMPLED]:
                self._attempts.attempt(search, Draft(arguments, Leanings()), frozenset())
            for arguments in calls[_SAMPLED:] if search in wanted and self._is_sealed else ():
                self._caller.call(name, arguments)
        self._attempts.tidy()

    def _helpers(self, wanted: list[Search]) -> list[Search]:
        """The tools that are not under audit, and might make or list what the others need."""
        nouns = {noun for search in wanted for noun in search.tool.subjects}
        tools = (s for s in self._searches.values() if s.tool.is_tool and s not in wanted)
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

        others = (s for s in self._searches.values() if s not in wanted and self._is_sealed)
        return sorted(filter(is_of_use, others), key=_warm_order)[:_MAX_HELPERS]

    def _make_a_table(self) -> None:
        """In an empty database, only a tool that runs SQL can give the others one to work on."""
        for search in self._searches.values():
            if not self._knowledge.tables() and (draft := search.table_draft()):
                self._attempts.call(
                    search, draft, standing_openers(self._ledger, search, frozenset())
                )

    def _cold_round(self, searches: list[Search]) -> None:
        """A tool that was held at a gate has its turn again, once that is open."""
        pending = list(searches)
        while pending:
            self._attempts.released.clear()
            pending.remove(
                search := next(filter(self._attempts.gates.asks_for, pending), pending[0])
            )
            self._attempts.pursue(search, _COLD_ATTEMPTS, is_cold=True)
            pending = list(filter({*pending, *self._attempts.released}.__contains__, searches))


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
