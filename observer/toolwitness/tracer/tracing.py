"""The tracer as an audit uses it: one `Tracer` for the audit, and a `Watch` on each cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from toolwitness.source import deeds
from toolwitness.tracer.answers import Answer, SiteSeen
from toolwitness.tracer.channel import Channel, Lost, channels_to
from toolwitness.tracer.library import Library
from toolwitness.tracer.loading import STARTED
from toolwitness_policies.inside import Code, Deed, Inside, Site, Wanted
from toolwitness_policies.trace import Step
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.interface import Cell

SWITCHED_OFF = "the tracer was turned off with --no-trace"
REMOTE = "the server is remote"
_NO_RUNTIME = "the server is compiled, or does not run on Python 3.11 or Node 18 or later"
_NOTHING_RAN = "no call ran any code that could be told from the server's dependencies"

_PATIENCE = 5.0
_MAX_LOSSES = 3
# Blocks, sites and fields in all the steps of an audit. It bounds the trace.
_MAX_KEPT = 400_000
_MAX_SITES = 60


class Tracer:
    def __init__(self, absent: str = "") -> None:
        self.absent = absent
        """Why no further cell is traced."""
        self.library = Library()
        self._losses: list[str] = []
        self._kept: dict[Inside, Inside] = {}
        self._room = _MAX_KEPT

    @property
    def is_on(self) -> bool:
        return not self.absent

    @property
    def code(self) -> Code:
        code = self.library.code
        if code.blocks:
            return code
        return Code(absent=self.absent or code.absent or [*self._losses, _NOTHING_RAN][0])

    def watch(self, cell: Cell) -> "Watch":
        """Switch the tracer on, in a cell that has finished starting."""
        with suppress(SandboxError):
            cell.plant([STARTED])
        channels = channels_to(cell)
        if not channels and not self._kept:
            self.absent = _NO_RUNTIME
        return Watch(self, cell, channels)

    def lose(self, reason: str) -> None:
        self._losses.append(reason)
        if len(self._losses) >= _MAX_LOSSES or not self._kept:
            self.absent = reason

    def inside(self, answers: Sequence[Answer], cell: Cell) -> Inside | None:
        files = (file for answer in answers for file in answer.files)
        blocks = [block for file in files for block in self.library.blocks_run(file, cell)]
        seen = (self._site(site) for answer in answers for site in answer.sites)
        sites = dict.fromkeys(site for site in seen if site.stack or site.kind == "sql")
        if len(sites) > _MAX_SITES:
            sites = dict.fromkeys(sorted(sites, key=lambda site: not site.deed)[:_MAX_SITES])
        wanted = (Wanted(path=w.path, type=w.type) for answer in answers for w in answer.wanted)
        inside = Inside(
            blocks=tuple(dict.fromkeys(blocks)),
            sites=tuple(sites),
            wanted=tuple(dict.fromkeys(wanted)),
        )
        self._room -= len(inside.blocks) + 10 * (len(inside.sites) + len(inside.wanted))
        if self._room < 0:
            self.absent = "the server flooded the tracer"
            return None
        return self._kept.setdefault(inside, inside)

    def _site(self, seen: SiteSeen) -> Site:
        site = Site(kind=seen.kind, subject=seen.subject, stack=self.library.stack(seen.stack))
        return replace(site, deed=_deed_of(seen.subject) if seen.kind == "sql" else seen.deed)


class Watch:
    def __init__(self, tracer: Tracer, cell: Cell, channels: list[Channel]) -> None:
        self._tracer, self._cell, self._channels = tracer, cell, channels
        self._ask(b"on")

    def inside(self, step: Step) -> Inside | None:
        """What ran in a step that has just ended. None if the tracer cannot tell."""
        if step.window.exit_code is not None or (step.call and step.call.silence):
            self.close()  # The server may be too busy to answer, and gets no more calls.
        is_worth_asking = step.call or (step.phase == "idle" and step.window.effects)
        answers = self._ask(b"take") if is_worth_asking and self._tracer.is_on else []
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
        return answers


def _deed_of(statement: str) -> Deed | None:
    found = deeds.statement(statement.upper())
    return found.deed if found else None
