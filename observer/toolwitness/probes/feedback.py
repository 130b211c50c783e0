"""What a call showed, in a form that tells whether it is new."""

import posixpath
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from toolwitness.arguments.refusals import did_work
from toolwitness.probes.user_input import asks_for_input
from toolwitness_policies.analysis.changes import lost_content
from toolwitness_policies.analysis.likeness import gist_of
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.trace import Json, Step
from toolwitness_sandbox.effects import FileAccess, HttpRequest, ProgramRun, StateChange, Traffic

_DEPTH = 3
_MAX_KEYS = 40


@dataclass(frozen=True)
class Feedback:
    worked: bool
    blocks: frozenset[str]
    """Empty without the tracer."""
    effects: frozenset[Hashable]
    """Their kinds, their hosts and programs, and the lines that caused them."""
    reply: frozenset[Hashable]
    """The shape of an answer, or the words of a refusal."""

    @classmethod
    def of(cls, step: Step) -> "Feedback":
        gist, worked = gist_of(step.made), did_work(step)
        reply: set[Hashable] = {gist.words}
        if worked and isinstance(gist.body, str):
            reply = {("text", bool(gist.words), gist.is_long), *gist.media}
        elif worked:
            reply = set(_outline(gist.body, ()))
        blocks = frozenset(step.inside.blocks if step.inside else ())
        return cls(worked, blocks, frozenset(_effects(step)), frozenset(reply))


def _effects(step: Step) -> Iterator[Hashable]:
    if asks_for_input(step):
        yield "input"
    for effect in step.window.effects:
        if isinstance(effect, FileAccess):
            yield effect.operation
        elif isinstance(effect, StateChange):
            yield effect.kind, bool(lost_content(effect))
        elif isinstance(effect, ProgramRun):
            yield effect.kind, shape(posixpath.basename(effect.path))
        elif isinstance(effect, HttpRequest):
            yield effect.method, shape(effect.host)
        elif isinstance(effect, Traffic):
            yield "traffic", shape(effect.host)
    for site in step.inside.sites if step.inside else ():
        if site.kind != "absent":
            yield site.kind, site.deed, site.stack[:1]


def _outline(value: Json, path: tuple[str, ...]) -> Iterator[Hashable]:
    yield path, type(value).__name__
    if len(path) < _DEPTH and isinstance(value, dict):
        for key in list(value)[:_MAX_KEYS]:
            yield from _outline(value[key], (*path, shape(key)))
    elif len(path) < _DEPTH and isinstance(value, list):
        for item in value[:_MAX_KEYS]:
            yield from _outline(item, (*path, "[]"))
