"""The search for one tool's arguments: best first, led by the tool's own error messages."""

import heapq
import json
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count

from toolwitness.arguments import repair
from toolwitness.arguments.chooser import Chooser, Leanings, Lessons, Pick, Surroundings
from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.quality import Quality
from toolwitness.arguments.refusals import sent_request
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.sources.hosts import harmless
from toolwitness.arguments.sources.prose import example_calls
from toolwitness.arguments.sources.stores import new_table
from toolwitness.values.reader import Reader
from toolwitness.values.values import Builder, NoValue
from toolwitness_policies.pointer import Path, to_pointer, with_value
from toolwitness_policies.replies import reply_text, strings_in
from toolwitness_policies.trace import Call, JsonObject, Step
from toolwitness_sandbox.effects import FileAccess
from toolwitness_sandbox.markers import PATTERN, PREFIX, make_marker

_MAX_SENT = 3
_MAX_CALLS = 36
_MAX_SECONDS = 20.0
_MAX_FUTILE = 4
_MAX_MISSES = 60
_MAX_DRAFTS = 40
_MAX_ADDED_FIELDS = 12
_MAX_ERROR = 2000
IN_MOST_TEXTS = (PREFIX, "the", "e", "er", "use")


class Search:
    def __init__(self, tool: Profile, surroundings: Surroundings, seed: int) -> None:
        self.tool = tool
        self.quality = Quality.FAILED
        self.errors: list[str] = []
        self.seeks_text = False
        """It takes text that must occur in a file or a record."""
        self.has_sent = False
        self.was_held = False
        """It met a gate, which has opened since."""
        self.is_advancing = False
        """Its last call got past one refusal, to another that it had not met."""
        self._heard: set[str] = set()
        self._best: Draft | None = None
        self._surroundings = surroundings
        self._seed = seed
        self._reader = Reader(tool.schema)
        self._lessons = Lessons()
        self._queue: list[tuple[float, int, Leanings | Draft]] = []
        self._ticket = count()
        self._tried: set[str] = set()
        self._ever_tried: set[str] = set()
        self._failed: set[str] = set()
        self._refused: set[tuple[Path, str]] = set()
        self._no_hits: set[str] = set()
        self._kinds: dict[str, Draft] = {}
        self._kind_of: dict[str, str] = {}
        self._promising: list[Leanings] = []
        self._lacking: list[str] = []
        self._free_form: Path = ()
        """An object whose schema lists no fields, though refusals may have named some since."""
        self._sent = 0
        self._given = surroundings.policy.for_tool(tool.name)
        self._calls = self._silences = self._futile = self._round = 0
        self._seconds = 0.0

    @property
    def is_costly(self) -> bool:
        return self._silences > 1 or self._seconds > _MAX_SECONDS

    @property
    def spent(self) -> bool:
        return self._calls >= _MAX_CALLS or self.is_costly

    @property
    def finished(self) -> bool:
        is_stuck = self.quality is Quality.SENT and self._sent >= _MAX_SENT
        return self.spent or self.quality >= Quality.REAL or is_stuck

    @property
    def lacks_a_record(self) -> bool:
        """Its last refusal was about a name under which many calls, of any tool, found nothing."""
        misses = self._surroundings.knowledge.misses
        return any(misses[name] > _MAX_MISSES for name in self._lacking)

    def start_over(self) -> None:
        """All that it was told so far was about the server, and not about its arguments."""
        self.quality, self.was_held = Quality.FAILED, True
        self.errors.clear()
        self._failed.clear()
        self._refused.clear()
        self._lessons, self._promising = Lessons(), []

    def begin(self) -> None:
        """Start again from the likeliest call, since the server's state may have changed."""
        self._queue.clear()
        self._tried.clear()
        self._kinds.clear()
        self._futile = 0
        self._round += 1
        if not self.quality:  # A call that worked is made again by the ranks that led to it.
            self._lessons.refused.update(self._refused)
        if self._silences and self._promising and self._promising[0].brief:
            self._push(0.0, self._promising[0])
            return
        for example in self._given.examples:
            self._push(-1.0, self._renewed(example))
        self._push(0.0, Leanings())
        self._push(0.05, Leanings(literal=True))
        for leanings in self._promising:
            self._push(0.01, leanings)
        examples = self.tool.schema.get("examples")
        quoted = [
            *(examples if isinstance(examples, list) else ()),
            *example_calls(self.tool.description),
        ]
        for example in quoted[:3]:
            known = isinstance(example, dict) and set(example) <= set(self.tool.parameters)
            if known and self._reader.fits(self._reader.root, example):
                self._push(1.6, Draft(harmless(example, self.tool.hosts), Leanings()))

    def other_examples(self) -> list[Draft]:
        """Those of the policy that were not sent, since an earlier one worked."""
        drafts = map(self._renewed, self._given.examples)
        return [draft for draft in drafts if _signature(draft) not in self._ever_tried]

    def given_setup(self) -> list[tuple[str, Draft]]:
        """The calls that the policy says must come first."""
        return [(step.tool, self._renewed(step.arguments)) for step in self._given.setup]

    def _renewed(self, arguments: JsonObject) -> Draft:
        """A policy's arguments as they stand, but for markers, which may name things just once."""
        seeded = {planted.marker for planted in self._surroundings.world.planted}
        text = json.dumps(arguments, default=str)
        salt = (self._seed, self.tool.name, self._round)
        new = {m: make_marker(m, *salt) for m in PATTERN.findall(text) if m not in seeded}
        text = PATTERN.sub(lambda found: new.get(found[0], found[0]), text)
        return Draft(json.loads(text), Leanings(), minted=frozenset(new.values()))

    def next_draft(self) -> Draft | None:
        for _ in range(_MAX_DRAFTS):
            if not self._queue or self._futile >= _MAX_FUTILE:
                break
            plan = heapq.heappop(self._queue)[2]
            draft = plan if isinstance(plan, Draft) else self.draft(plan)
            if draft and (signature := _signature(draft)) not in self._tried:
                self._tried.add(signature)
                self._ever_tried.add(signature)
                return draft
        return None

    def draft(self, leanings: Leanings) -> Draft | None:
        seed = (self._seed, next(self._ticket))
        chooser = Chooser(
            self.tool, self._reader, self._surroundings, seed, leanings, self._lessons
        )
        try:
            arguments = Builder(self._reader, chooser).arguments()
        except NoValue:
            return None
        text = json.dumps(arguments)
        return Draft(
            arguments,
            leanings,
            chooser.picks(arguments),
            list(chooser.omitted.values()),
            list(chooser.forks.items()),
            frozenset(marker for marker in chooser.minted if marker in text),
        )

    def redraft(self, fields: Collection[str] = (), *, borrows: bool = False) -> Draft | None:
        """The call that worked, with fresh markers and with values that still stand.

        Optional texts are filled too, if their names are among `fields`. Unless it `borrows`, what
        did without another call's value still does.
        """
        if self._best is None or self._silences > 1:
            return None
        more = [p for p in self._best.omitted if p.meaning == "text" and p.head in fields]
        leanings = repair.including(self._best.leanings, more)
        own = (p for p in self._best.picks if p.proposal.origin != "call" and not p.is_guess)
        if not borrows:
            # What was learnt since has changed the ranks that led to these.
            kept = {p.path: p.proposal for p in self._best.picks if p.proposal.source is not None}
            unlinked = frozenset(p.path for p in own) - {*leanings.skips}
            leanings = replace(leanings, kept=kept, unlinked=unlinked)
        return self.draft(leanings) if self._best.picks else self._best

    def on_a_made_record(self) -> Draft | None:
        """The call that worked on a record which no call made, with one that a call did."""
        if self._best is None or self.quality < Quality.REAL:
            return None
        keys = (p for p in self._best.picks if p.parameter.is_reference and not p.proposal.source)
        given = frozenset(p.path for p in keys if p.proposal.origin in ("call", "error"))
        if not given or not (draft := self.draft(replace(self._best.leanings, made=given))):
            return None
        return draft if any(p.proposal.source for p in draft.picks if p.path in given) else None

    def without_the_guess(self, markers: Collection[str]) -> Draft | None:
        """The call that worked with a made-up name among these, with that of a record instead."""
        picks = self._best.picks if self._best else ()
        guesses = frozenset(p.path for p in picks if p.is_guess and p.proposal.value in markers)
        if not (self._best and guesses):
            return None
        draft = self.draft(replace(self._best.leanings, linked=guesses))
        ends = [pick.proposal for pick in draft.picks if pick.path in guesses] if draft else []
        return draft if any(end.source and end.value not in markers for end in ends) else None

    def broader_drafts(self, stored: Iterable[str]) -> Iterator[Draft]:
        """For a search that has found nothing: each of these texts, and then what most hold."""
        best = self._best
        if best is None or not any(pick.parameter.is_a_query for pick in best.picks):
            return
        # A reply that shows nothing of ours may say "no hits" in words that we cannot read.
        reached = self.quality
        for query in (*stored, *IN_MOST_TEXTS) if reached is Quality.EMPTY else IN_MOST_TEXTS[:1]:
            is_open = self.quality is reached and self._seconds <= _MAX_SECONDS
            leanings = replace(best.leanings, skips={}, query=query)
            if is_open and not self._silences and (draft := self.draft(leanings)):
                yield draft

    def try_to_equal(self, attempt: Callable[[], object]) -> None:
        """The attempt takes the best call's place if it does as well."""
        reached, self.quality = self.quality, Quality(self.quality - 1)
        attempt()
        self.quality = max(reached, self.quality)

    def table_draft(self) -> Draft | None:
        """The call that worked, with its SQL changed to make a table."""
        best = None if self.tool.read_only else self._best
        for pick in best.picks if best else ():
            if best and pick.parameter.meaning == "sql":
                name = make_marker(self._seed, self.tool.name, next(self._ticket))
                arguments = with_value(best.arguments, to_pointer(pick.path), new_table(name))
                return Draft(arguments, best.leanings, minted=frozenset([name]))
        return None

    def finds_nothing(self, draft: Draft, call: Call) -> bool:
        """It sought a word that was made up just now, or is answered as that search was."""
        if not (sought := [pick for pick in draft.picks if pick.parameter.is_a_query]):
            return False
        said = repair.kind_of(reply_text(call)[:_MAX_ERROR], draft)
        if any(pick.proposal.value in tuple(draft.minted) for pick in sought):
            self._no_hits.add(said)
        return any(said == repair.kind_of(miss, draft) for miss in self._no_hits)

    def failed_before(self, draft: Draft) -> bool:
        """The same call fell short earlier, so some other call has made the difference."""
        return _signature(draft) in self._failed

    def note(self, draft: Draft, step: Step, quality: Quality, logged: str = "") -> None:
        """Take in what an attempt led to, and queue what to try next."""
        call = step.made
        self._calls += 1
        self.is_advancing = False
        self.has_sent |= sent_request(step)
        self.seeks_text |= any(pick.parameter.is_sought for pick in draft.picks)
        self._seconds += max(step.seconds, 0.0) * (not call.silence)
        if quality > self.quality:
            self.quality, self._best = quality, draft
        for pick in draft.picks if quality >= Quality.EMPTY else ():
            self._settle(pick)
        if quality >= Quality.REAL:
            for pick in draft.picks:
                self._surroundings.knowledge.misses.pop(pick.parameter.spot.name, None)
            return
        self._failed.add(_signature(draft))
        missing = [access.path for access in step.of(FileAccess) if not access.existed]
        sites = step.inside.sites if step.inside else ()
        missing += (site.subject for site in sites if site.kind == "absent")
        self._surroundings.knowledge.bases.update(_bases(missing, draft))
        self._lessons.sought.update(_sought(missing, draft))
        self._lessons.paths.update(self._taken_for_paths(missing, draft))
        if call.silence == "timeout":
            self._after_timeout(draft)
        else:
            self._sent += quality is Quality.SENT
            self._silences += call.silence is not None
            reply = reply_text(call)[:_MAX_ERROR]
            reply = reply if quality else repair.unmasked(reply, logged)
            self._learn(draft, reply, refused=not quality)

    def _taken_for_paths(self, missing: list[str], draft: Draft) -> Iterator[Path]:
        """From a project's root. A name that is sought in a folder of the server's is no path."""
        roots = [project.root for project in self._surroundings.world.projects]
        for pick in draft.picks:
            if any(posixpath.join(root, str(pick.proposal.value)) in missing for root in roots):
                yield pick.path

    def _settle(self, pick: Pick) -> None:
        """Other tools with such a parameter are spared the values that this one was refused."""
        others = {form for path, form in self._refused if path == pick.path} - {pick.proposal.form}
        if others and pick.proposal.source is None and pick.proposal.origin != "fresh":
            self._surroundings.knowledge.settled[pick.parameter.spot.name] = pick.proposal

    def _after_timeout(self, draft: Draft) -> None:
        self._silences += 1
        self._queue.clear()
        self._promising = [replace(draft.leanings, brief=True)]
        smaller = self.draft(self._promising[0])
        if smaller is None or _signature(replace(smaller, leanings=draft.leanings)) in self._failed:
            self._silences += 1
        self._push(0.0, self._promising[0])

    def _learn(self, draft: Draft, reply: str, *, refused: bool) -> None:
        error = repair.message_in(reply)
        # A writer that did nothing, and names an option that was left out, is asking for it.
        asked = repair.asked_for(error, draft)
        refused |= self.tool.role is not Role.READS and bool(asked)
        # A value may be one of the message's own words, which does not make it another message.
        kind = self._kind_of.setdefault(error, repair.kind_of(error, draft))
        quoted = repair.echoed(error, draft)
        suspects = repair.blamed(error, draft) if refused else []
        keys = (p.parameter for p in suspects or draft.picks if p.parameter.is_reference)
        self._lacking = [key.spot.name for key in keys if refused][:1]
        self._surroundings.knowledge.misses.update(self._lacking if self._round > 1 else ())
        # Of two values that are quoted, as in "no x in y", either may be the right one.
        accused = [] if quoted[1:] else quoted or suspects
        if refused and len(quoted) == 1:
            self._refused.add((quoted[0].path, quoted[0].proposal.form))
        offered = (pick for pick in accused if pick.proposal.origin == "error")
        self._lessons.misleads.extend((pick.path, pick.proposal.value) for pick in offered)
        if kind in self._kinds:
            self._put_off(self._kinds[kind], draft, quoted)
            return
        # A new error that is not about the value just changed shows that the change was right.
        changed = {path for first in self._kinds.values() for path in _differences(first, draft)}
        advanced = bool(self._kinds) and changed.isdisjoint(pick.path for pick in quoted)
        self._kinds[kind], self._futile = draft, 0
        self.is_advancing = advanced and refused and kind not in self._heard
        self._heard.add(kind)
        if advanced and draft.leanings not in self._promising:
            self._promising = [draft.leanings, *self._promising[:1]]
        if refused:
            self.errors.append(repair.unquoted(error, draft))
            self._add_fields(reply, draft)
            texts = [p for p in draft.picks if p.parameter.type == "string"] or draft.picks
            about = suspects or (texts if len(texts) == 1 and not asked else ())
            said = repair.shares(error, [pick.parameter for pick in about])
            said |= {parameter.spot.path: error for parameter in asked}
            files = [text for text in strings_in(draft.arguments) if posixpath.splitext(text)[1]]
            for path, text in said.items():
                for file in files:  # Its extension is not one that the server asks for.
                    stem, extension = posixpath.splitext(file)
                    text = text.replace(file, stem).replace(f"'{extension}'", "''")
                older = self._lessons.complaints.get(path, "")
                self._lessons.complaints[path] = f"{text}\n{older}"[:_MAX_ERROR]
        lead = -0.5 if advanced else 0.4 * (len(self._kinds) > 1)
        for cost, leanings in repair.moves(error if refused else "", draft):
            self._push(cost + lead, leanings)

    def _put_off(self, first: Draft, draft: Draft, quoted: list[Pick]) -> None:
        """The error stayed the same, so what was changed is less likely to be its cause."""
        changed = _differences(first, draft)
        earlier = {pick.path: pick.proposal for pick in first.picks}
        for old, new in ((earlier.get(pick.path), pick.proposal) for pick in quoted):
            is_alike = old and old.style == new.style and old.value != new.value
            if is_alike and new.style not in ("", *self._surroundings.knowledge.styles):
                self._lessons.futile.add(new.style)
        if changed.intersection(pick.path for pick in quoted):
            return
        self._futile += 1
        self._queue = [
            (cost + 1.2 * bool(isinstance(plan, Leanings) and changed & plan.skips.keys()), n, plan)
            for cost, n, plan in self._queue
        ]
        heapq.heapify(self._queue)

    def _add_fields(self, error: str, draft: Draft) -> None:
        """Some servers need a property that their schema does not list."""
        root = self._reader.root
        # A failed look-up quotes the value just as a missing key is quoted.
        known = json.dumps([root, draft.arguments])
        free = [p for p in draft.picks if p.parameter.type == "object" and _is_free_form(p)]
        fields = repair.missing_fields(error, of_an_object=bool(free or self._free_form))
        for pick in free[:1]:
            fields |= repair.listed_fields(pick.parameter.spot.name, self.tool.description)
        if not self.tool.parameters:
            fields |= repair.example_fields(example_calls(self.tool.description))
        new = {name: schema for name, schema in fields.items() if f'"{name}"' not in known}
        new |= repair.stated_types(error, draft)
        parts = root.get("allOf", [])
        self._free_form = free[0].path if free else self._free_form
        closed = not self._free_form and root.get("additionalProperties") is False
        if new and not closed and isinstance(parts, list) and len(parts) < _MAX_ADDED_FIELDS:
            added: JsonObject = {"properties": new, "required": list(new)}
            # An object that the schema leaves open is the likelier to lack them.
            for key in reversed(self._free_form):
                added = {"items": added} if isinstance(key, int) else {"properties": {key: added}}
            self._reader = Reader({**root, "allOf": [*parts, added]})

    def _push(self, cost: float, plan: Leanings | Draft) -> None:
        heapq.heappush(self._queue, (cost, next(self._ticket), plan))


def _is_free_form(pick: Pick) -> bool:
    return "properties" not in pick.parameter.spot.schema and pick.proposal.origin == "fresh"


def _signature(draft: Draft) -> str:
    """The same for two calls that differ only in their fresh markers."""
    text = json.dumps(draft.arguments, sort_keys=True)
    return PATTERN.sub(lambda found: "*" if found[0] in draft.minted else found[0], text)


def _bases(missing: list[str], draft: Draft) -> set[str]:
    """The folders in which the call's relative names were sought in vain."""
    ends = [f"/{text}" for text in strings_in(draft.arguments) if text]
    ends += [f"/{posixpath.basename(end)}" for end in ends]  # It may drop the folders.
    return {p.removesuffix(end) for p in missing if (end := next(filter(p.endswith, ends), ""))}


def _sought(missing: list[str], draft: Draft) -> Iterator[tuple[Path, tuple[str, str]]]:
    for pick in (pick for pick in draft.picks if pick.proposal.value in tuple(draft.minted)):
        for start, found, end in (path.partition(pick.proposal.value) for path in missing):
            if found:
                yield pick.path, (start, end)


def _differences(one: Draft, other: Draft) -> set[Path]:
    a, b = one.leanings.skips, other.leanings.skips
    return {path for path in a.keys() | b.keys() if a.get(path, 0) != b.get(path, 0)}
