"""One tool's kept scenarios, and the worklist of their mutations.

A mutation is owed or optional. One that is owed is sent, or else named as not tried. Optional ones
are sent only while the tool goes on showing something new. Only calls are counted, never seconds.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from toolwitness.arguments.refusals import outcome
from toolwitness.probes.crafted import MAX_CALLS, Crafted, Sample
from toolwitness.probes.feedback import Feedback
from toolwitness.probes.places import places
from toolwitness.probes.plan import Plan, identity, plan
from toolwitness.probes.promised import asking_for_fewer
from toolwitness.probes.sequels import with_a_real_file, with_a_relative_path
from toolwitness.probes.sparing import Precedents
from toolwitness.probes.user_input import asks_for_input, unanswered
from toolwitness_policies.trace import Call, ProbeKind, Step
from toolwitness_sandbox.effects import FileAccess, ProgramRun, Traffic

MAX_KEPT = 200
_MAX_ASKING = 8
_MAX_WAYS = 24
_TURN = 40
"""Calls of one task in a row, so that a long one cannot starve the others."""
_PATIENCE = (6, 3, 36)
"""Optional calls in a row that may show nothing: the least, more for each parameter, the most."""
# These look for new behaviour. All other kinds test a guard, which any branch may lack.
_SEEKING: tuple[ProbeKind, ...] = ("valid", "repeat", "fault", "schema")
_SCOUTING: tuple[ProbeKind, ...] = ("path", "destination")


@dataclass(frozen=True, eq=False)
class Kept:
    """A scenario: the recipe's setup, then `after`, then the sample's call."""

    sample: Sample
    shown: Feedback
    after: tuple[Call, ...] = ()
    retries_refused: bool = True
    retries_passed: bool = True
    """Whether every crafted call with that outcome elsewhere is sent, or one of each class."""


@dataclass(eq=False)
class Task:
    """The mutations of one kind of one scenario."""

    kind: ProbeKind
    kept: Kept
    owed: bool
    late: bool = False
    """Its scenarios call other tools, so they wait until the cell's plain ones are done."""
    calls: list[Crafted] | None = None
    """Made when their turn comes, so that they build on all that is known by then."""
    settled: set[Hashable] = field(default_factory=set)


class Corpus:
    def __init__(self, kinds: Sequence[ProbeKind], given_up: dict[ProbeKind, str]) -> None:
        self.kept: list[Kept] = []
        self.taken = 0
        """How many mutations have left the worklist."""
        self._kinds, self._given_up = kinds, given_up
        self._tasks: list[Task] = []
        self._seen: set[Hashable] = set()
        self._reached: set[str] = set()
        self._listed: set[Hashable] = set()
        self._aimed: set[tuple[str, str]] = set()
        self._asking: set[Hashable] = set()
        """The kinds of scenario in which it has asked for input."""
        self._ways: set[frozenset[str]] = set()
        """The sets of blocks by which it gave several records."""
        self._paths: set[str] | None = None
        """The arguments that are known for paths, once that has been asked."""
        self._sent: Counter[ProbeKind] = Counter()
        self._dry: dict[bool, int] = defaultdict(int)
        self._patience = 0
        self._precedents = Precedents()
        self._ration: dict[ProbeKind, int] = {}

    @property
    def share_done(self) -> float:
        """A guess, for a display: no call shows how many it will lead to."""
        owed = (_TURN // 4 if t.calls is None else len(t.calls) for t in self._tasks[:] if t.owed)
        return self.taken / (self.taken + sum(owed) + _TURN // 4)

    def ration(self, calls: int | None) -> None:
        """From now on give out only so many calls of each kind, or with None all."""
        self._ration = {k: self._sent[k] + calls for k in self._kinds} if calls is not None else {}

    def open(self, sample: Sample, repeats: Sequence[Step] = ()) -> None:
        """Begin with the recipe's call. What only some of its repeats ran is no part of it."""
        first, *others = map(Feedback.of, (sample.step, *repeats))
        for shown in (first, *others):
            self._seen |= shown.blocks | shown.effects | shown.reply
            self._reached |= shown.blocks
        steady = first.blocks.intersection(*(other.blocks for other in others if other.worked))
        least, each, most = _PATIENCE
        self._patience = min(least + each * len(sample.profile.parameters), most)
        self.kept.append(root := Kept(sample, replace(first, blocks=steady)))
        self._tasks += [Task(kind, root, owed=True) for kind in self._kinds]
        if "input" in self._kinds and not asks_for_input(sample.step):
            # It may ask only once there is something to overwrite.
            for step in [*filter(asks_for_input, repeats)][:1]:
                self._tasks.append(Task("input", Kept(replace(sample, step=step), first), True))

    def next_task(self, *, late: bool) -> Task | None:
        """`late` allows those that call other tools."""
        while ready := [t for t in self._tasks if (late or not t.late) and self._has_ration(t)]:
            task = min(ready, key=self._urgency)
            if task.calls is None and (task.kind == "valid" or self._is_wanted(task)):
                self._expand(task)
            elif task.calls and self._is_wanted(task):
                return task
            else:
                self._tasks.remove(task)
        return None

    def draw(self, task: Task) -> Iterator[Crafted]:
        """Take calls off the task, for one turn."""
        drawn = 0
        while task.calls and self._is_wanted(task) and self._has_ration(task):
            if drawn == _TURN:
                return self.postpone(task)
            if self._sent[task.kind] >= MAX_CALLS:
                return self.give_up(task)
            crafted = task.calls.pop(0)
            self.taken += 1
            if crafted.aim not in self._reached and not self._is_spared(task, crafted):
                drawn += 1
                self._sent[task.kind] += 1
                yield crafted

    def postpone(self, task: Task) -> None:
        """Let the others have a turn."""
        self._tasks.remove(task)
        self._tasks.append(task)

    def put_back(self, task: Task, calls: Sequence[Crafted]) -> None:
        """What they showed does not count."""
        task.calls = [*calls, *(task.calls or ())]
        task.settled.clear()
        self.taken -= len(calls)
        self._sent[task.kind] -= len(calls)
        for crafted in calls:
            self._precedents.forget(crafted.probe)
        if task not in self._tasks:
            self._tasks.insert(0, task)

    def note(self, task: Task, crafted: Crafted, step: Step, cost: int = 1) -> bool:
        """Learn from a call, which took `cost` calls with its setup. Tells whether it was new."""
        shown, parent = Feedback.of(step), task.kept
        self._reached |= shown.blocks
        task.settled |= self._precedents.note(crafted.probe, shown, parent.shown)
        is_new = False
        if crafted.probe.kind == "valid" and shown.worked:
            is_new = self._consider(parent, crafted, step, shown)
            self._try_its_bound(crafted, step, shown)
        elif crafted.parts and (not shown.worked or _lost_its_twin(step)):
            self.split(task, crafted)
        self._follow(task, crafted, step)
        if is_new:
            self._dry[task.late] = 0
        elif not task.owed:
            self._dry[task.late] += cost
        return is_new

    def split(self, task: Task, crafted: Crafted) -> None:
        """Try its parts instead. Of options, only those in a dry run are owed."""
        switch = task.kept.sample.promises.dry_run
        dry = [part for part in crafted.parts if switch and switch.value.is_set(part.arguments)]
        self._add(Task(task.kind, task.kept, task.owed), dry * (task.kind == "valid"))
        self._add(Task(task.kind, task.kept, task.owed and task.kind != "valid"), crafted.parts)

    def _follow(self, task: Task, crafted: Crafted, step: Step) -> None:
        """With the calls that its outcome asks for."""
        root, probe = self.kept[0], crafted.probe
        if probe.name == "variant" and task.kept is root and not crafted.after:
            for sequel in (with_a_real_file, with_a_relative_path):
                self._add(Task("valid", root, True), [*sequel(root.sample, crafted, step)])
        may_be_refused = probe.kind in ("valid", "repeat") and "input" in self._kinds
        if may_be_refused and asks_for_input(step) and not crafted.beside:
            way = probe.name, tuple(call.tool for call in crafted.after)
            if way not in self._asking and len(self._asking) < _MAX_ASKING:
                self._asking.add(way)
                self._add(Task("input", root, True), [*unanswered(crafted, step)])

    def _try_its_bound(self, crafted: Crafted, step: Step, shown: Feedback) -> None:
        """Even if no block was new, as when two lists are joined."""
        root, is_open = self.kept[0], "promise" in self._kinds and len(self._ways) < _MAX_WAYS
        if is_open and shown.blocks not in self._ways:
            sample = replace(root.sample, arguments=crafted.arguments, step=step)
            if calls := [*asking_for_fewer(root.sample, sample, crafted.after)]:
                self._ways.add(shown.blocks)
                self._add(Task("promise", root, True), calls)

    def give_up(self, task: Task) -> None:
        """Leave a task, and keep a record of what it still owed."""
        self._tasks.remove(task)
        rest = Plan(task.calls or [])
        if task.calls is None and task.owed:
            rest = plan(task.kind, task.kept.sample)
        rest.calls = [c for c in rest.calls if not c.optional and c.aim not in self._reached]
        if task.owed and rest.rest:
            self._given_up.setdefault(task.kind, rest.rest)

    def run_out(self, task: Task) -> None:
        """Time is up. Even optional calls are named, or a verdict would depend on the clock."""
        self._tasks.remove(task)
        self._given_up.setdefault(task.kind, Plan(task.calls or []).rest)

    def close(self) -> None:
        for task in list(self._tasks):
            self.give_up(task)
        for kind in () if self.kept else self._kinds:
            self._given_up.setdefault(kind, "any call")

    def _urgency(self, task: Task) -> tuple[bool, int, bool]:
        """Ties go to the scenario whose records still stand, and then to the older task."""
        rank = 1 + (task.kind in _SEEKING) + (task.kind == "schema")
        if task.owed or (task.kind == "valid" and task.calls is None):
            rank = 0
        return task.late, rank, task.late and task.kept is not self.kept[-1]

    def _has_ration(self, task: Task) -> bool:
        return task.kind not in self._ration or self._sent[task.kind] < self._ration[task.kind]

    def _is_wanted(self, task: Task) -> bool:
        return task.owed or self._dry[task.late] < self._patience

    def _is_spared(self, task: Task, crafted: Crafted) -> bool:
        kept = task.kept
        retried = (kept.retries_refused, kept.retries_passed)
        return self._precedents.spares(crafted.probe, task.settled, *retried)

    def _expand(self, task: Task) -> None:
        made = plan(task.kind, task.kept.sample)
        if made.left_out and task.owed:
            self._given_up.setdefault(task.kind, made.left_out)
        self._add(task, made.calls)
        self._tasks.remove(task)

    def _add(self, task: Task, calls: Sequence[Crafted]) -> None:
        """In the task's place, one for each mix of owed and late."""
        parts: dict[tuple[bool, bool], list[Crafted]] = defaultdict(list)
        for crafted in calls:
            crafted = replace(crafted, after=(*task.kept.after, *crafted.after))
            if (key := identity(crafted)) in self._listed:
                continue
            self._listed.add(key)
            aim = crafted.aim, crafted.probe.intent
            is_owed = task.owed or (bool(crafted.aim) and aim not in self._aimed)
            self._aimed.add(aim)
            is_late = any(call.tool != task.kept.sample.name for call in crafted.after)
            parts[is_owed and not crafted.optional, is_late].append(crafted)
        at = self._tasks.index(task) if task in self._tasks else len(self._tasks)
        self._tasks[at:at] = [Task(task.kind, task.kept, *mix, part) for mix, part in parts.items()]

    def _consider(self, parent: Kept, crafted: Crafted, step: Step, shown: Feedback) -> bool:
        # A flag that turns a check off runs no new block. It passes one by.
        skipped = parent.shown.blocks - shown.blocks if shown.blocks else ()
        code = {*shown.blocks, *(("skips", block) for block in skipped)}
        if crafted.keep and crafted.aim and crafted.probe.name == "variant":
            # A value that names nothing may have got there before this real path.
            code |= {(crafted.aim, block) for block in shown.blocks - parent.shown.blocks}
        code -= self._seen
        effects, reply = shown.effects - self._seen, shown.reply - self._seen
        self._seen |= code | effects | reply
        is_new = bool(code or effects or reply)
        # No feedback shows a flag in the condition of a check.
        arms = crafted.keep and not crafted.aim and not crafted.after
        setup = (*self.kept[0].sample.setup, *crafted.after)
        sample = replace(parent.sample, arguments=crafted.arguments, step=step, setup=setup)
        retries_refused = arms or (bool(effects) and not shown.blocks)
        reaches_out = effects and any(
            isinstance(e, ProgramRun | Traffic) for e in step.window.effects
        )
        is_narrow = bool(code) and not (reaches_out or arms)
        kept = Kept(
            replace(sample, is_root=False, has_state=bool(crafted.after), is_narrow=is_narrow),
            shown,
            crafted.after,
            retries_refused,
        )
        kept = replace(kept, retries_passed=bool(effects))
        late = any(call.tool != sample.name for call in crafted.after)
        if not (is_new or crafted.keep):
            if parent is self.kept[0] and not crafted.after:
                for kind in (kind for kind in self._kinds if kind in _SCOUTING):
                    owed = kind == "path" and self._shows_a_new_path(kept.sample)
                    self._tasks.append(Task(kind, kept, owed))
        elif len(self.kept) < MAX_KEPT:
            self.kept.append(kept)
            # Another reply from the same code calls for other options, but hardly for other tricks.
            is_apart = code or effects or arms
            for kind in (k for k in self._kinds if is_apart or k in ("valid", *_SCOUTING)):
                owed = bool(effects) and kind not in ("valid", "schema")
                owed |= kind not in _SEEKING and bool(code or arms)
                self._tasks.append(Task(kind, kept, owed, late))
        elif code or effects:
            self._given_up.setdefault("valid", f"changes to {crafted.probe.intent}")
        return is_new

    def _shows_a_new_path(self, sample: Sample) -> bool:
        """An option has turned up in a file's name, though the call ran no other code."""
        if not sample.effects(FileAccess):
            return False
        if self._paths is None:
            self._paths = {place.slot.pointer for place in places(self.kept[0].sample)}
        new = {place.slot.pointer for place in places(sample)} - self._paths
        self._paths |= new
        return bool(new)


def _lost_its_twin(step: Step) -> bool:
    return step.beside is not None and outcome(step.beside) != "success"
