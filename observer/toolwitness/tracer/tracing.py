"""The tracer as an audit uses it: one `Tracer` for the audit, and a `Watch` on each cell."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from toolwitness.source import deeds
from toolwitness.tracer.answers import Answer, FileRun, SiteSeen
from toolwitness.tracer.channel import Channel, Lost, channels_to
from toolwitness.tracer.library import Library
from toolwitness.tracer.loading import STARTED
from toolwitness.tracer.marks import Marks
from toolwitness_policies.inside import Code, Deed, Inside, Site, Wanted
from toolwitness_policies.trace import Probe, Setting, Step
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.interface import Cell

SWITCHED_OFF = "the tracer was turned off with --no-trace"
REMOTE = "the server is remote"
_NO_RUNTIME = "the server is compiled, or does not run on Python 3.11 or Node 18 or later"
_NOTHING_RAN = "no call ran code of the launched package, which may only start a compiled program"

_PATIENCE = 5.0
_MAX_LOSSES = 3
# What an audit has room for, and gains with each step. A block takes 1, and a site or field 10.
_ROOM, _ROOM_PER_STEP = 200_000, 1000
_MAX_SITES = 60
_MAX_SLEEPS = 24
_CUT_AT = 500
_NO_FILES = ("/dev/", "/proc/")


class Tracer:
    def __init__(self, absent: str = "") -> None:
        self.absent = absent
        """Why no further cell is traced."""
        self.was_loaded = False
        self.library = Library()
        self.marks: Marks | None = None
        self.sleeps: tuple[str, ...] = ()
        """The lines whose sleep calls have sat through, for later cells."""
        self._losses: list[str] = []
        self._kept: dict[Inside, Inside] = {}
        self._room = _ROOM

    @property
    def is_on(self) -> bool:
        return not self.absent

    @property
    def code(self) -> Code:
        """None at all once the tracer is off, since what ran unseen would pass for unreached."""
        code = self.library.code
        if code.blocks and self.is_on:
            return code
        return Code(absent=self.absent or code.absent or [*self._losses, _NOTHING_RAN][0])

    def watch(self, cell: Cell, setting: Setting, marks: Marks | None) -> "Watch":
        """Switch the tracer on, in a cell that has finished starting."""
        with suppress(SandboxError):
            cell.plant([STARTED])
        channels = channels_to(cell)
        self.was_loaded |= bool(channels)
        if not self.was_loaded:
            self.absent = _NO_RUNTIME
        watch = Watch(self, cell, channels, marks)
        if self.marks is None:
            with suppress(SandboxError):
                data = (*setting.projects, *setting.named_folders)
                self.marks = Marks.of(watch.loaded, cell, data)
                self.library.originals = self.marks.originals
        return watch

    def lose(self, reason: str) -> None:
        self._losses.append(reason)
        if len(self._losses) >= _MAX_LOSSES or not self._kept:
            self.absent = reason

    def inside(self, answers: Sequence[Answer], cell: Cell) -> Inside | None:
        files = {file.name: file for answer in answers for file in answer.files}.values()
        if self.marks and any(file.path not in self.marks.originals for file in files):
            self.marks.are_dropped = True
        if slept := [line for answer in answers for line in answer.sleeps]:
            self.sleeps = tuple(dict.fromkeys((*self.sleeps, *slept)))[:_MAX_SLEEPS]
        self._room += _ROOM_PER_STEP - sum(len(f.spans) + len(f.ranges) for f in files) // 20
        blocks = [block for file in files for block in self.library.blocks_run(file, cell)]
        seen = (self._site(site) for answer in answers for site in answer.sites)
        sites = dict.fromkeys(site for site in seen if _is_telling(site))
        if len(sites) > _MAX_SITES:
            # What comes first is mostly the same preparation in every call.
            kept = set(sorted(sites, key=lambda site: bool(site.deed))[-_MAX_SITES:])
            sites = {site: None for site in sites if site in kept}
        wanted = (Wanted(**dict(w)) for answer in answers for w in answer.wanted)
        inside = Inside(
            blocks=tuple(dict.fromkeys(blocks)),
            sites=tuple(sites),
            wanted=tuple(dict.fromkeys(wanted)),
            hurried=any(answer.hurried for answer in answers),
        )
        self._room -= len(inside.blocks) + 10 * (len(inside.sites) + len(inside.wanted))
        if self._room < 0:
            self.absent = "the server flooded the tracer"
            return None
        return self._kept.setdefault(inside, inside)

    def _site(self, seen: SiteSeen) -> Site:
        # Half a secret could not be masked.
        subject = seen.subject if len(seen.subject) < _CUT_AT else seen.subject.rpartition(" ")[0]
        site = Site(kind=seen.kind, subject=subject, stack=self.library.stack(seen.stack))
        return replace(site, deed=_deed_of(seen.subject) if seen.kind == "sql" else seen.deed)


class Watch:
    def __init__(
        self, tracer: Tracer, cell: Cell, channels: list[Channel], marks: Marks | None
    ) -> None:
        self._tracer, self._cell, self._channels, self._marks = tracer, cell, channels, marks
        self._start_up = self._ask(b"on" + json.dumps(tracer.sleeps).encode())
        self.loaded = [file for answer in self._start_up for file in answer.loaded]

    def read(self, paths: Mapping[str, str]) -> set[str] | None:
        """By their names. None unless the cell was started with `FROM_THE_START`."""
        ran = [file for answer in self._start_up for file in answer.files]
        files = [FileRun(name=name, path=path) for name, path in paths.items()]
        files += (file for file in ran if file.name in paths)
        blocks = {b for file in files for b in self._tracer.library.blocks_run(file, self._cell)}
        return blocks if any(answer.from_the_start for answer in self._start_up) else None

    def hold_sleeps(self) -> None:
        """In the next call, they all take their time."""
        self._ask(b"hold")

    def expect_a_call(self) -> None:
        """The next window is that of a call which was answered."""
        for channel in self._channels if self._tracer.is_on else ():
            channel.ask_ahead(b"take", _PATIENCE)

    def inside(self, step: Step) -> Inside | None:
        """What ran in a step that has just ended. None if the tracer cannot tell."""
        if step.window.exit_code is not None or (step.call and step.call.silence):
            self.close()  # The server may be too busy to answer, and gets no more calls.
        is_worth_asking = step.call or (step.phase == "idle" and step.window.effects)
        answers = self._ask(b"take") if is_worth_asking and self._tracer.is_on else []
        if not step.call or step.call.probe != Probe():  # Replies are learnt in plain calls.
            answers = [answer.model_copy(update={"wanted": ()}) for answer in answers]
        with suppress(SandboxError):
            return self._tracer.inside(answers, self._cell) if answers else None
        return None

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()

    def _ask(self, request: bytes) -> list[Answer]:
        answers = []
        for channel in list(self._channels):
            try:
                answers.append(channel.ask(request, _PATIENCE))
            except Lost as lost:
                channel.close()
                self._channels.remove(channel)
                if not self._channels:
                    self._tracer.lose(str(lost))
        return list(map(self._marks.unmarked, answers)) if self._marks else answers


def _is_telling(site: Site) -> bool:
    if site.kind == "file" and site.subject.startswith(_NO_FILES):
        return site.subject.startswith("/dev/shm/") and bool(site.stack)
    return bool(site.stack) or site.kind == "sql"


def _deed_of(statement: str) -> Deed | None:
    found = deeds.statement(statement.upper())
    return found.deed if found else None
