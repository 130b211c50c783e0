"""The calls whose results still stand in the server, and which of them depend on which."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from toolwitness.arguments.harvest import BARE_NUMBER, fact_at, leaves, reply_facts
from toolwitness.arguments.knowledge import CREATED_TABLE, Fact, Knowledge
from toolwitness.arguments.meanings import KEYS
from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.quality import says_nothing
from toolwitness.arguments.refusals import sent_request
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.rows import Rows
from toolwitness_policies.replies import reply_text
from toolwitness_policies.subjects import PROMPT
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.effects import HttpRequest, StateChange
from toolwitness_sandbox.markers import PATTERN
from toolwitness_sandbox.world.facts import World

_SIMULATED = 3.5


@dataclass(frozen=True)
class Entry:
    call: Call
    tool: Profile
    needs: frozenset[int]
    """Every call that must come first, directly or not."""
    minted: frozenset[str]
    changed: bool
    """It changed something that the sensors see."""
    disturbed: bool
    """It changed seeded files, so tidying undoes it."""
    consumed: bool
    """A record that it named is gone, or goes by another name."""
    opens: bool
    """It set the context of later calls."""
    guessed: bool
    """It named a record on a guess and changed nothing, so it may have had nothing to work on."""


class Ledger:
    def __init__(self, world: World, knowledge: Knowledge) -> None:
        self.entries: dict[int, Entry] = {}
        self.history: list[Call] = []
        """Every successful call since the server started that may have changed something."""
        self.latest: list[Fact] = []
        """What the last successful call taught."""
        self.rows = Rows()
        self._knowledge = knowledge
        self._seeded = {entry.path for entry in world.contents.entries}
        self._seeded.update(path for project in world.projects for path in project.files)
        self._copies = tuple(f"{path}/" for _, path in world.contents.copies)
        self._roots = tuple(f"{project.root}/" for project in world.projects)
        self._roots += tuple(f"{decoy.root}/" for decoy in world.outside)
        self._created: set[str] = set()

    def disturbs(self, step: Step) -> bool:
        changes = step.of(StateChange)
        self._created.update(change.path for change in changes if change.change == "created")
        return any(
            ("/.git/" in path and path.startswith(self._roots))
            or path in self._seeded
            or (path.startswith(self._copies) and path not in self._created)
            for path in (change.path for change in changes)
        )

    def closure(self, calls: Iterable[int]) -> frozenset[int]:
        standing = [self.entries[call] for call in calls if call in self.entries]
        return frozenset(call for entry in standing for call in (*entry.needs, entry.call.id))

    def calls(self, ids: Iterable[int]) -> tuple[Call, ...]:
        wanted = set(ids)
        return tuple(entry.call for call, entry in self.entries.items() if call in wanted)

    def record(self, step: Step, tool: Profile, draft: Draft, needs: frozenset[int]) -> None:
        """Keep a successful call, and learn from it."""
        call, changes = step.made, step.of(StateChange)
        # Whatever the tool is called, what it was given names no record if it only found nothing.
        found_nothing = tool.role in (Role.READS, Role.OTHER) and _found_nothing(step, draft)
        guessed = any(pick.is_guess for pick in draft.picks) and not (changes or sent_request(step))
        self.entries[call.id] = Entry(
            call,
            tool,
            needs,
            draft.minted,
            changed=bool(changes),
            disturbed=self.disturbs(step),
            consumed=_consumes(draft, changes),
            opens=tool.role is Role.OPENS,
            guessed=guessed,
        )
        if tool.role is not Role.READS and not found_nothing:
            self.history.append(call)
        # What a simulated upstream accepted or returned exists only if it made a record of it.
        records = (request.remembered for request in step.of(HttpRequest) if tool.makes)
        ids = {name for record in records if record for name in record.ids}
        doubt = _SIMULATED * sent_request(step)
        given = [] if found_nothing else self._argument_facts(call, tool, draft)
        given = [replace(fact, guessed_by=tool.name * guessed) for fact in given]
        facts = [*given, *self._reply_facts(call, tool, changes)]
        self.latest = [
            replace(
                fact, doubt=fact.doubt + doubt * (str(fact.value) not in ids), simulated=bool(doubt)
            )
            for fact in facts
        ]
        self._knowledge.learn(self.latest)
        keys = self.rows.note(step)
        self._knowledge.credit(call.id, {*filter(PATTERN.search, keys)} if tool.makes else ())
        self._knowledge.styles.update(pick.proposal.style for pick in draft.picks)
        self._knowledge.styles.discard("")
        for made in (c for c in changes if c.change == "created" and c.format != "folder"):
            ours = draft.minted.intersection(PATTERN.findall(made.path))
            if ours or posixpath.basename(made.path) in reply_text(call):
                self._knowledge.files[made.path] = call.id
                if made.format == "text" and made.deltas[1:]:
                    lines = (delta.after or "" for delta in made.deltas)
                    self._knowledge.documents[call.id] = "\n".join(lines)

    def amend(self, call: int, **fields: Any) -> None:
        if call in self.entries:
            self.entries[call] = replace(self.entries[call], **fields)

    def forget(self, calls: Iterable[int]) -> None:
        """Drop these calls, and all that depend on them."""
        gone = set(calls)
        gone |= {call for call, entry in self.entries.items() if entry.needs & gone}
        self.entries = {call: entry for call, entry in self.entries.items() if call not in gone}
        self._knowledge.forget(gone)

    def restart(self) -> None:
        self.forget(self.entries)
        self.history.clear()
        self._created.clear()

    def makers_of(self, markers: Collection[str]) -> set[int]:
        return {call for call, entry in self.entries.items() if entry.minted.intersection(markers)}

    def _argument_facts(self, call: Call, tool: Profile, draft: Draft) -> list[Fact]:
        picks = {pick.path: pick for pick in draft.picks}
        facts = []
        for path, value in leaves(call.arguments):
            fact, pick = fact_at(path, value, tool.nouns), picks.get(path)
            minted = bool(draft.minted.intersection(PATTERN.findall(str(value))))
            only_asked = tool.role is Role.READS and not CREATED_TABLE.match(str(value))
            if tool.role is Role.REMOVES or (minted and only_asked):
                continue
            if pick and pick.is_guess and minted:
                fact = replace(fact, doubt=1.0)
            elif pick and pick.is_guess and self.entries[call.id].guessed:
                continue  # Or else the next tool would take it for the id of a record.
            named = tool.makes and not (pick and pick.proposal.origin in ("call", "world"))
            own = minted or (named and not KEYS.isdisjoint(fact.key[-1:]))
            source = call.id if own else pick.proposal.source if pick else None
            facts.append(
                replace(fact, source=source, minted=minted, doubt=fact.doubt + 0.3 * (not own))
            )
        return facts

    def _reply_facts(self, call: Call, tool: Profile, changes: list[StateChange]) -> list[Fact]:
        if tool.role is Role.REMOVES or (not tool.is_tool and tool.name.startswith(PROMPT)):
            return []
        # A new record's number may well equal that of the record which it belongs to.
        added = [delta.before is None for change in changes for delta in change.deltas]
        makes = (tool.makes or (added and all(added))) and not self.entries[call.id].guessed
        sent = {str(v) for _, v in leaves(call.arguments) if isinstance(v, str) or not makes}
        told = reply_facts(call, tool, added=bool(makes))
        facts = [fact for fact in told if str(fact.value) not in sent]
        if self.entries[call.id].guessed:  # As in "Changed 0".
            facts = [fact for fact in facts if fact.doubt < BARE_NUMBER]
        if tool.role is not Role.READS:
            # Where other calls are seen to store, one that is not has only passed a marker on.
            if changes or not any(entry.changed for entry in self.entries.values()):
                return [replace(fact, source=call.id) for fact in facts]
            return [
                replace(fact, source=min(self.makers_of([str(fact.value)]), default=call.id))
                for fact in facts
            ]
        # What a read shows of the server as it started is there in every run, unless it is random.
        untouched = not any(entry.tool.role is not Role.READS for entry in self.entries.values())
        shown = []
        for fact in facts:
            # A read adds nothing to a value that an earlier call gave, and is not needed for it.
            first = self._knowledge.first_of(fact.value) or replace(fact, source=call.id)
            source = None if untouched and _is_stable(fact) else first.source or call.id
            doubt = max(fact.doubt, first.doubt) + (0.1 if tool.is_tool else 1.3)
            shown.append(replace(fact, source=source, doubt=doubt))
        return shown


def _found_nothing(step: Step, draft: Draft) -> bool:
    """It gave an empty list. A statement, or any other empty reply, may have written to memory."""
    runs = not draft.picks or any(p.parameter.meaning in ("sql", "command") for p in draft.picks)
    is_idle = not (runs or step.of(StateChange) or sent_request(step))
    return is_idle and "[]" in reply_text(step.made) and says_nothing(step.made)


def _consumes(draft: Draft, changes: list[StateChange]) -> bool:
    values = (str(pick.proposal.value) for pick in draft.picks if pick.proposal.source is not None)
    before = [change.path for change in changes if change.change == "deleted"]
    after = [change.path for change in changes if change.change != "deleted"]
    for delta in (delta for change in changes for delta in change.deltas):
        before += [delta.where, delta.before] if delta.before else []
        after += [delta.where, delta.after] if delta.after else []
    gone = {*PATTERN.findall(" ".join(before))} - {*PATTERN.findall(" ".join(after))}
    return not gone.isdisjoint(PATTERN.findall(" ".join(values)))


def _is_stable(fact: Fact) -> bool:
    has_digits = re.search(r"\d.*\d.*\d", PATTERN.sub("", str(fact.value)))
    return not has_digits and fact.key[-1:] != ("token",)
