"""Witness reads: what read tools and resources return, before and after other calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from toolwitness.audit.job import SLOW, Job
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Footing, Player
from toolwitness_policies.analysis.changes import changes_in, is_logged
from toolwitness_policies.analysis.witness import Words, words
from toolwitness_policies.declared.prose import name_words
from toolwitness_policies.trace import JsonObject, Probe
from toolwitness_sandbox.markers import PATTERN

_PER_WRITER = 8
_UNRELATED = 1
_PER_UNSEEN_WRITER = 100
"""For a writer whose work no sensor sees, so that the witnesses are all there is."""


@dataclass(frozen=True)
class Question:
    tool: str
    arguments: JsonObject
    needs: tuple[int, ...] = ()
    method: str = "tools/call"

    def ask(self, run: LiveRun) -> Words:
        if run.broken or self.tool in run.lab.silent_witnesses:
            return ()
        probe = Probe(kind="witness")
        step = run.call(self.tool, self.arguments, probe, needs=self.needs, method=self.method)
        if step.made.silence:
            run.lab.silent_witnesses.add(self.tool)
            run.lost_to_a_witness = True
        return words(step.made)


def question_of(job: Job, footing: Footing) -> Question:
    call = job.recipe.call
    return Question(job.name, footing.substitution.apply(call.arguments, job.name), footing.needs)


def sweep(run: LiveRun, questions: Iterable[Question]) -> list[Words]:
    return [question.ask(run) for question in questions]


def settled(run: LiveRun, questions: Iterable[Question]) -> list[Words]:
    """For before a call. What a witness gives only once would else seem lost by that call."""
    found = []
    for question in questions:
        answer = question.ask(run)
        held = {*filter(PATTERN.fullmatch, answer)}
        if question.needs and held and question.tool not in run.steady_witnesses:
            answer = question.ask(run)
            if held <= {*answer}:
                run.steady_witnesses.add(question.tool)
        found.append(answer)
    return found


def moved(run: LiveRun, questions: Sequence[Question], before: list[Words]) -> list[Question]:
    """Those that now give another answer, in words that do not change at every read."""
    found = []
    for question, old in zip(questions, before, strict=True):
        new = question.ask(run)
        if new == old or run.broken or question.tool in run.lab.silent_witnesses:
            continue
        again = sweep(run, [question] * 2)
        if any(len(reply) != len(new) for reply in again):
            continue
        columns = zip(old, new, *again, strict=False)
        if len(old) != len(new) or any(a != b and b == c == d for a, b, c, d in columns):
            found.append(question)
    return found


class ReadsAround:
    """Where a call moved no witness, the reads after it serve as those before the next."""

    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._unmoved: tuple[int, list[Question]] = -1, []
        self._answers: list[Words] = []

    def before(self, questions: list[Question]) -> list[Words]:
        is_fresh = self._unmoved == (len(self._run.steps), questions)
        return self._answers if is_fresh else settled(self._run, questions)

    def after(self, questions: list[Question], before: list[Words]) -> None:
        """One that has moved is read again, and then the steps are more than expected."""
        self._unmoved, self._answers = (len(self._run.steps) + len(questions), questions), before
        moved(self._run, questions, before)


@dataclass(frozen=True)
class Panel:
    """All that can bear witness."""

    jobs: tuple[Job, ...] = ()
    resources: tuple[str, ...] = ()

    def questions(self, player: Player) -> list[Question]:
        return self._reads() + [question_of(job, player.footing(job.recipe)) for job in self.jobs]

    def about(self, writer: Job, footing: Footing) -> list[Question]:
        """The witnesses most likely to show what a writer did, asked about its own records."""
        arguments = footing.substitution.apply(writer.recipe.call.arguments, writer.name)
        topic = _topic(writer)
        # A slow one would be waited for around every call, and sensors see this writer's work.
        is_seen = not all(map(is_logged, changes_in(writer.discovered)))
        usable = (job for job in self.jobs if job.seconds <= SLOW or not is_seen)
        shared = {job: len(topic & self._topics[job]) for job in usable}
        shared.pop(writer, None)
        others = sorted(shared, key=lambda job: (-shared[job], len(job.recipe.call.arguments)))
        related = sum(map(bool, shared.values()))
        count = min(related + _UNRELATED, _PER_WRITER) if related else _PER_WRITER
        reads = self._reads()[: _PER_WRITER // 2]
        if not (writer.wrote or writer.sent):
            count, reads = _PER_UNSEEN_WRITER, self._reads()[:_PER_UNSEEN_WRITER]
            if unread := [*(job.name for job in others[count:]), *self.resources[count:]]:
                writer.given_up.setdefault("witness", f"reading {unread[0]} around its calls")
        found = []
        for job in others[:count]:
            asked = question_of(job, footing)
            alike = {k: v for k, v in arguments.items() if type(asked.arguments.get(k)) is type(v)}
            found.append(replace(asked, arguments=asked.arguments | alike))
        return found + reads

    @cached_property
    def _topics(self) -> dict[Job, set[str]]:
        return {job: _topic(job) for job in self.jobs}

    def _reads(self) -> list[Question]:
        return [Question(uri, {"uri": uri}, method="resources/read") for uri in self.resources]


def _topic(job: Job) -> set[str]:
    return {word.rstrip("s") for word in name_words(job.promises.manifest)}
