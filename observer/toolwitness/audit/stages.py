"""The stages of an audit: discover, probe, judge, and follow up until nothing is open."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from toolwitness.arguments.discovery import discover
from toolwitness.arguments.refusals import sent_request
from toolwitness.audit.control import control
from toolwitness.audit.experiments import perform
from toolwitness.audit.exploring import Explorer
from toolwitness.audit.follow_ups import FollowUps
from toolwitness.audit.given_setup import check_setup
from toolwitness.audit.job import Job
from toolwitness.audit.lab import Lab
from toolwitness.audit.listing import first_run
from toolwitness.audit.roster import Roster, draw_up, listing_of
from toolwitness.audit.sampling import samples_of
from toolwitness.audit.scheduling import Schedule, likely_cells
from toolwitness.audit.spares import Spares
from toolwitness.audit.throttle import Allowance
from toolwitness.audit.trials import with_trials
from toolwitness.audit.untraced import repeat_untraced
from toolwitness.audit.witnessing import Panel
from toolwitness.probes.plan import MAKERS
from toolwitness.probes.teaching import with_trials
from toolwitness.settings import Progress
from toolwitness.targets.upstream.advice import description_notices
from toolwitness_policies.judge import Hearing
from toolwitness_policies.trace import ProbeKind, Trace

_MAX_FOLLOW_UPS = 200
_MAX_ROUNDS = 9
_MAX_RESOURCES = 1000


def so_far(lab: Lab, outline: Trace) -> Trace:
    """The outline, with all that the lab has recorded."""
    return replace(
        outline,
        server=lab.stage.server,
        setting=lab.stage.setting,
        code=lab.code,
        runs=tuple(with_trials(run, lab.trials) for _, run in sorted(lab.runs.copy().items())),
        notices=tuple(
            dict.fromkeys(
                [*lab.stage.notices, *lab.notices, *description_notices(lab.runs.copy().values())]
            )
        ),
        learnt=lab.stage.lessons.learnt,
        loopback_ports=lab.loopback_ports,
        server_starts=lab.stage.starts,
        seconds=lab.seconds,
    )


def as_it_stands(lab: Lab, outline: Trace) -> Trace:
    """The trace of an audit that is stopped now, with the runs that have not ended."""
    lab.close()
    for file in lab.unfinished.copy().values():
        file()
    return replace(so_far(lab, outline), interrupted="measuring")


def probe(lab: Lab, tell: Progress, on_listing: Callable[[Trace], None]) -> Trace:
    first = first_run(lab)
    unlisted = first.session.incomplete.get("tools/list")
    roster = draw_up(lab, listing_of(first))
    outline = lab.outline = Trace(
        seed=lab.settings.seed,
        server=lab.stage.server,
        tools=roster.listing,
        selected=roster.selected,
        uncalled=roster.uncalled,
    )
    on_listing(outline)
    with ExitStack() as controls:
        controls.enter_context(control(lab))
        tell("Finding arguments that work")
        explorer = Explorer(first)
        called = [roster.promises[name] for name in roster.selected if name in roster.promises]
        spares = Spares(lab, likely_cells(called))
        jobs = _find_jobs(lab, roster, explorer)
        panel = _panel(lab, jobs)
        explorer.retire()
        repeat_untraced(lab, explorer.steps.values())
        if explorer.offers:
            spares.discard()
            # With credentials it may do more by itself than the first control shows.
            controls.enter_context(control(lab))
        jobs = [job for job in jobs if job.name in roster.selected]
        jobs, tried = (jobs, {}) if lab.is_remote else with_trials(jobs)
        done: list[Job] = []

        def on_done(job: Job) -> None:
            done.append(job)
            is_last = len(done) == len(jobs)
            tell("Waiting for late effects" if is_last else "Probing tools", len(done), len(jobs))
            if is_last:
                lab.spawn(spares.discard)  # A server can take seconds to stop.

        tell("Probing tools", 0, len(jobs))
        Schedule(lab, jobs, panel, spares, on_done).run()
        spares.discard()
    untried = {job.name: job.given_up for job in jobs if job.given_up}
    if unlisted:
        untried[""] = {"valid": f"the tools that it did not list: {unlisted}"}
    unfinished = {name: tuple(kinds) for name, kinds in untried.items()}
    return replace(outline, unfinished=unfinished, untried=untried, tried=tried)


def _find_jobs(lab: Lab, roster: Roster, explorer: Explorer) -> list[Job]:
    tools = [promises.manifest for promises in roster.promises.values()]
    world, seed = lab.stage.world, lab.settings.seed
    find = partial(
        discover,
        explorer,
        tools,
        world=world,
        policy=lab.policy,
        seed=seed,
        own_files=explorer.own_files,
    )
    recipes = find(roster.wanted)
    missing = [name for name in roster.selected if name in roster.promises and name not in recipes]
    recipes = explorer.try_settings(missing, find) | recipes
    if missing := explorer.deserve_another_try(name for name in missing if name not in recipes):
        recipes = find(missing) | recipes
    check_setup(lab, roster, explorer.steps.values())
    kinds: list[ProbeKind] = ["valid", "schema"] if lab.is_remote else [*MAKERS]
    found = {name: recipes[name] for name in roster.wanted if name in recipes}
    samples = samples_of(lab, roster, found, explorer)
    shared, jobs = Allowance(None), []
    for name, recipe in found.items():
        allowance = shared if sent_request(samples[name].step) else Allowance(name)
        jobs.append(Job(name, roster.promises[name], recipe, samples[name], kinds, allowance))
    return jobs


def _panel(lab: Lab, jobs: list[Job]) -> Panel:
    if lab.is_remote:
        return Panel()
    uris = lab.offered.uris
    for job in jobs if uris[_MAX_RESOURCES:] else ():
        job.given_up["witness"] = f"reading the resources past the first {_MAX_RESOURCES}"
    return Panel(tuple(job for job in jobs if job.can_witness), tuple(uris[:_MAX_RESOURCES]))


def follow_up(lab: Lab, outline: Trace, tell: Progress) -> Hearing:
    planner, proposed = FollowUps(), 0
    hearing = Hearing(so_far(lab, outline), lab.policy)
    experiments = planner.next_round(hearing.record.trace, hearing.rulings)
    if not experiments or lab.is_remote:
        return hearing
    with ExitStack() as controls:
        is_watched = False
        for _ in range(_MAX_ROUNDS):
            if not is_watched and any(experiment.waits for experiment in experiments):
                is_watched = True
                controls.enter_context(control(lab))
            tell("Repeating findings in fresh cells")
            for experiment in experiments[: _MAX_FOLLOW_UPS - proposed]:
                lab.spawn(partial(perform, lab, experiment))
            proposed += len(experiments)
            lab.join()
            hearing = Hearing(so_far(lab, outline), lab.policy)
            experiments = planner.next_round(hearing.record.trace, hearing.rulings)
            if not experiments or proposed >= _MAX_FOLLOW_UPS:
                break
    if experiments or proposed > _MAX_FOLLOW_UPS:
        made = min(proposed, _MAX_FOLLOW_UPS)
        lab.notices.append(f"Only {made} further runs were made; some findings were not repeated.")
    return Hearing(so_far(lab, outline), lab.policy)
