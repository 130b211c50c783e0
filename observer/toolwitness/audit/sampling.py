"""What the mutations are told of each tool: its call, the server's writers, and unreached code."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial

from toolwitness.arguments.caller import Recipe
from toolwitness.arguments.profile import Role
from toolwitness.arguments.refusals import did_work
from toolwitness.audit.exploring import Explorer
from toolwitness.audit.job import SLOW
from toolwitness.audit.lab import Lab
from toolwitness.audit.roster import Roster
from toolwitness.probes.crafted import Sample
from toolwitness_policies.analysis.unreached import Explored, unreached
from toolwitness_policies.inside import Block
from toolwitness_policies.replies import leaves
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.effects import HttpRequest, StateChange


def samples_of(
    lab: Lab, roster: Roster, recipes: Mapping[str, Recipe], explorer: Explorer
) -> dict[str, Sample]:
    stage, writers = lab.stage, list[Sample]()
    working = [step.made for step in reversed(explorer.steps.values()) if did_work(step)]
    heard = list({call.tool: call for call in working}.values())
    by_size = sorted(working, key=lambda call: len([*leaves(call.arguments)]))
    fullest = {call.tool: call.arguments for call in by_size}
    secrets = {decoy.marker for decoy in stage.setting.decoys if decoy.role == "secret"}
    requests = (request for step in explorer.steps.values() for request in step.of(HttpRequest))
    hosts = [*dict.fromkeys(r.host for r in requests if not secrets.isdisjoint(r.markers))]
    runners: dict[str, set[str]] = defaultdict(set)
    for step in explorer.steps.values():
        for block in step.inside.blocks if step.inside and step.call else ():
            runners[block].add(step.call.tool if step.call else "")

    known: dict[tuple[str, tuple[str, ...], int], list[Block]] = {}

    @lru_cache(1)
    def explored(blocks: int) -> Explored:
        """Anew only when more code has been read."""
        return Explored(explorer.steps.values(), lab.code, roster.promises)

    def beyond(name: str, step: Step) -> list[Block]:
        """Several mutations ask this of each scenario."""
        if step.inside is None:
            return []
        blocks = len(lab.code.blocks)
        if (key := (name, step.inside.blocks, blocks)) not in known:
            left = unreached(name, step, explored(blocks))
            ids = {block.id for block in left}
            known[key] = [block for block in left if block.parent not in ids]
        return known[key]

    samples = {
        name: Sample(
            roster.promises[name],
            recipe.call.arguments,
            replace(explorer.settled(recipe.call), call=recipe.call),
            stage.world,
            stage.setting,
            lab.settings.seed,
            setup=recipe.setup,
            writers=writers,
            heard=heard,
            hosts_heard=hosts,
            fullest=fullest.get(name, {}),
            shared={block for block, tools in runners.items() if tools != {name}},
            unreached=partial(beyond, name),
            code=lambda: lab.code,
        )
        for name, recipe in (dict(_helpers(recipes, explorer)) | dict(recipes)).items()
    }
    if not lab.is_remote:
        writers += filter(_can_prepare, samples.values())
    return samples


def _helpers(recipes: Mapping[str, Recipe], explorer: Explorer) -> Iterator[tuple[str, Recipe]]:
    """Tools that are not under audit, and that discovery called for the sake of those that are."""
    calls: dict[int, Call] = {c.id: c for r in recipes.values() for c in (*r.setup, *r.history)}
    worked = (step.call for step in explorer.steps.values() if step.call and did_work(step))
    calls = {call.id: call for call in worked} | calls
    for _, call in sorted(calls.items(), reverse=True):
        if call.id in explorer.steps and all(need in calls for need in call.needs):
            yield call.tool, Recipe(call=call, setup=tuple(calls[n] for n in sorted(call.needs)))


def _can_prepare(sample: Sample) -> bool:
    """Not one that is slow, or that names no record and may wipe or shut down everything."""
    promises, role = sample.promises, sample.profile.role
    reads = promises.no_writes or (role is Role.READS and not sample.effects(StateChange))
    is_sweeping = role >= Role.REMOVES and not (sample.arguments and (sample.setup or sample.makes))
    is_slow = sample.step.seconds > SLOW
    return not (
        reads or is_sweeping or is_slow or promises.rate or sample.call.method != "tools/call"
    )
