"""The line that caused an effect. The sensors say what happened, and the tracer only where."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.moves import signature
from toolwitness_policies.analysis.unreached import Explored
from toolwitness_policies.inside import Operation, Place, Site
from toolwitness_policies.report import Evidence, Excerpt
from toolwitness_policies.trace import Run, Step
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    HttpRequest,
    ProgramRun,
    StateChange,
    Traffic,
)

_AROUND = 2
_LONGEST_LINE = 1000
_DATABASES = ("sqlite", "service")


def locate(
    evidence: Sequence[Evidence], acts: Sequence[Act], runs: Sequence[Run], explored: Explored
) -> tuple[Excerpt, ...]:
    """The tool's own line, then that of a shared helper if the effect happened in one."""
    for item in evidence:
        for wanted in item.effects:
            for step, effect in _sightings(item, wanted, acts, runs):
                if stack := stack_of(effect, step, explored.blocks):
                    own = own_frame(stack, acts[0].call.tool if acts else "", explored)
                    places = dict.fromkeys((own, stack[0]))
                    return tuple(_excerpt(place, explored.blocks) for place in places)
    return ()


def own_frame(stack: Sequence[Place], tool: str, explored: Explored) -> Place:
    """The innermost that no other tool runs, if there is one."""
    blocks = ((place, explored.blocks.at(place)) for place in stack)
    return next(
        (p for p, block in blocks if block and not explored.is_shared(block, tool)), stack[0]
    )


def _sightings(
    item: Evidence, wanted: Effect, acts: Sequence[Act], runs: Sequence[Run]
) -> Iterator[tuple[Step, Effect]]:
    """Traced steps with such an effect, the likest first: a finding's own run has no tracer."""
    seen = [(act.step, effect) for act in acts for effect in act.prompt]
    seen += [(act.step, aside.effect) for act in acts for aside in act.aside]
    seen += [(late.step, late.effect) for act in acts for late in act.late]
    if not acts:
        steps = (step for run in runs for step in run.steps if not step.call)
        seen = [(step, effect) for step in steps for effect in step.window.effects]

    def distance(pair: tuple[Step, Effect]) -> tuple[bool, ...]:
        step, effect = pair
        probe, given = step.call and step.call.probe, item.probe
        same_probe = probe and given and (probe.kind, probe.name) == (given.kind, given.name)
        same_arguments = step.call and step.call.arguments == item.arguments
        return _detail(effect) != _detail(wanted), not same_probe, not same_arguments

    kind = _kind(wanted)
    return iter(sorted(((s, e) for s, e in seen if s.inside and _kind(e) == kind), key=distance))


def _kind(effect: Effect) -> object:
    if isinstance(effect, FileAccess):
        return effect.kind, effect.path
    return effect.kind, signature(effect), getattr(effect, "method", "")


def _detail(effect: Effect) -> object:
    """What tells two writes to one file apart."""
    if not isinstance(effect, StateChange):
        return None
    return effect.change, {(delta.field, delta.after is None) for delta in effect.deltas}


def stack_of(effect: Effect, step: Step, blocks: Blocks) -> list[Place]:
    """The frames of own code behind an effect of a step, the innermost first."""
    if step.inside is None:
        return []
    sites = [site for site in step.inside.sites if blocks.places_of(site.stack)]
    if fitting := [site for site in sites if _fits(site, effect)]:
        return blocks.places_of(_likeliest(fitting, effect, step, blocks).stack)
    if isinstance(effect, StateChange) and effect.format in _DATABASES:
        # No hook sees into a database's driver, but the statement is in a block that ran.
        ran = filter(None, map(blocks.by_id.get, step.inside.blocks))
        statements = [(b, o) for b in ran for o in b.operations if o.deed and " " in o.name]
        statements.sort(key=lambda pair: _misfit(pair[1].name, pair[1].deed, effect))
        if statements:
            return [Place(file=statements[0][0].place.file, line=statements[0][1].line)]
    programs = [site for site in sites if site.kind == "program"]
    # What a program does is out of the tracer's sight.
    could_be = isinstance(effect, StateChange | FileAccess | ProgramRun | Traffic)
    return blocks.places_of(programs[-1].stack) if programs and could_be else []


def _fits(site: Site, effect: Effect) -> bool:
    if isinstance(effect, Traffic):
        return site.kind == "network" and site.subject.lower() == effect.host.lower()
    if isinstance(effect, ProgramRun):
        names = map(posixpath.basename, (effect.path, *effect.argv[:1]))
        return site.kind == "program" and posixpath.basename(site.subject) in names
    if isinstance(effect, FileAccess):
        return site.kind == "file" and site.subject == effect.path
    if not isinstance(effect, StateChange) or not site.deed:
        return False
    if site.kind == "sql":
        return effect.format in _DATABASES
    return site.kind == "file" and f"{effect.path}/".startswith(f"{site.subject}/")


def _likeliest(sites: list[Site], effect: Effect, step: Step, blocks: Blocks) -> Site:
    if isinstance(effect, StateChange):
        return min(sites, key=lambda site: _misfit(site.subject, site.deed, effect))
    if isinstance(effect, HttpRequest):
        for site in sites:
            places = blocks.places_of(site.stack)
            if any(o.method == effect.method for p in places for o in _on(p, blocks)):
                return site
    alike = [e for e in step.window.effects if e.kind == effect.kind and _fits(sites[0], e)]
    number = next((n for n, other in enumerate(alike) if other is effect), 0)
    return sites[min(number, len(sites) - 1)]


def _on(place: Place, blocks: Blocks) -> list[Operation]:
    block = blocks.at(place)
    return [each for each in block.operations if each.line == place.line] if block else []


def _misfit(subject: str, deed: str | None, change: StateChange) -> tuple[bool, bool]:
    tables = {re.split(r"\W", delta.where)[0] for delta in change.deltas}
    is_named = subject == change.path or bool(tables & set(re.findall(r"\w+", subject)))
    removes = change.change == "deleted" or (
        change.format in _DATABASES and any(d.after is None and not d.field for d in change.deltas)
    )
    return not is_named, (deed == "deletes") != removes


def _excerpt(place: Place, blocks: Blocks) -> Excerpt:
    first = max(place.line - _AROUND, 1)
    lines = blocks.lines(place.file)[first - 1 : place.line + _AROUND]
    return Excerpt(
        file=place.file,
        line=place.line,
        first_line=first,
        # A line is never cut here: half of a secret could not be masked.
        lines=tuple(line if len(line) <= _LONGEST_LINE else "..." for line in lines),
        rebuilt=place.file in blocks.code.rebuilt,
    )
