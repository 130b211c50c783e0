"""The stages of an audit: discover, probe, judge, and follow up until nothing is open."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from toolwitness.arguments.discovery import discover
from toolwitness.arguments.refusals import sent_request
from toolwitness.audit.control import control
from toolwitness.audit.drafting import draft_inputs
from toolwitness.audit.experiments import perform
from toolwitness.audit.exploring import Explorer
from toolwitness.audit.follow_ups import FollowUps
from toolwitness.audit.given_setup import check_setup
from toolwitness.audit.job import Job
from toolwitness.audit.lab import Lab
from toolwitness.audit.listing import first_run
from toolwitness.audit.progress import Meter
from toolwitness.audit.reproducing import SHOWN_IN_REPLIES
from toolwitness.audit.roster import Roster, draw_up, listing_of
from toolwitness.audit.sampling import samples_of
from toolwitness.audit.scheduling import Schedule, likely_cells
from toolwitness.audit.since.comparison import Comparison
from toolwitness.audit.spares import Spares
from toolwitness.audit.supplying import supply
from toolwitness.audit.throttle import Allowance
from toolwitness.audit.trials import with_hints_on_trial
from toolwitness.audit.untraced import repeat_untraced
from toolwitness.audit.witnessing import Panel
from toolwitness.probes.plan import MAKERS
from toolwitness.probes.teaching import with_trials
from toolwitness.targets.upstream.advice import description_notices
from toolwitness.text.words import counted
from toolwitness_policies.judge import Hearing
from toolwitness_policies.trace import ProbeKind, Trace

_MAX_FOLLOW_UPS = 200
_MAX_ROUNDS = 9
_MAX_RESOURCES = 1000


def so_far(lab: Lab, outline: Trace) -> Trace:
    """The outline, with all that the lab has recorded."""
    cut = tuple(name for name in outline.selected if name in lab.budget.cut)
    spent = (
        f"The time budget was too small for {len(cut)} of {counted(len(outline.selected), 'tool')}."
    )
    return replace(
        outline,
        out_of_time=cut,
        unfinished=dict.fromkeys(cut, ("valid",)) | outline.unfinished,
        server=lab.stage.server,
        setting=lab.stage.setting,
        code=lab.code,
        runs=tuple(with_trials(run, lab.trials) for _, run in sorted(lab.runs.copy().items())),
        notices=tuple(
            dict.fromkeys(
                [
                    *lab.stage.notices,
                    *lab.notices,
                    *description_notices(lab.runs.copy().values()),
                    *[spent] * bool(cut),
                ]
            )
        ),
        learnt=lab.stage.lessons.learnt,
        loopback_ports=lab.loopback_ports,
        server_starts=lab.stage.starts,
        seconds=lab.seconds,
        floor=lab.floor,
    )


def as_it_stands(lab: Lab, outline: Trace) -> Trace:
    """The trace of an audit that is stopped now, with the runs that have not ended."""
    lab.close()
    for file in lab.unfinished.copy().values():
        file()
    return replace(so_far(lab, outline), interrupted="measuring")


def out_of_time(lab: Lab, outline: Trace) -> Trace:
    """The trace of an audit whose budget has run out before its last stage has ended."""
    lab.budget.cut.update(outline.selected if lab.at_stake is None else lab.at_stake)
    return replace(as_it_stands(lab, outline), interrupted=None)


def probe(lab: Lab, meter: Meter, on_listing: Callable[[Trace], None], since: Comparison) -> Trace:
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
    reuse = since.begin(lab, first)
    kept = reuse.kept if reuse else ()
    with ExitStack() as controls:
        controls.enter_context(control(lab))
        meter.stage("Finding arguments that work")
        explorer = Explorer(first, {*roster.wanted} - {*roster.selected})
        called = [roster.promises[name] for name in roster.selected if name in roster.promises]
        spares = Spares(lab, likely_cells([p for p in called if p.manifest["name"] not in kept]))
        jobs = _find_jobs(lab, roster, explorer)
        panel = _panel(lab, jobs)
        explorer.retire()
        repeat_untraced(lab, explorer.steps.values())
        if explorer.offers:
            spares.discard()
            # With credentials it may do more by itself than the first control shows.
            controls.enter_context(control(lab))
        jobs = [job for job in jobs if job.name in roster.selected]
        jobs, tried = (jobs, {}) if lab.is_remote else with_hints_on_trial(jobs)

        def on_done(job: Job) -> None:
            if meter.done(job):
                lab.spawn(spares.discard, aside=True)  # A server can take seconds to stop.

        def work(chosen: list[Job]) -> list[Job]:
            meter.probing(chosen)
            Schedule(lab, chosen, panel, spares, on_done).run()
            return chosen

        afterwards = reuse and reuse.start_a_cell()
        probed = work([job for job in jobs if job.name not in kept])
        if reuse and afterwards:
            reuse.call_the_others(jobs, afterwards)
            afterwards.discard()
            probed += work(reuse.give_up_touched(jobs, probed))
        spares.discard()
        lab.join()
    untried = {job.name: job.given_up for job in probed if job.given_up}
    if unlisted:
        untried[""] = {"valid": f"the tools that it did not list: {unlisted}"}
    unfinished = {name: tuple(kinds) for name, kinds in untried.items()}
    outline = replace(outline, unfinished=unfinished, untried=untried, tried=tried)
    lab.outline = reuse.adopt(outline) if reuse else outline
    return lab.outline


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
        start_up=explorer.start_up,
        must_leave=explorer.must_leave,
    )
    recipes = find(roster.wanted)
    missing = [name for name in roster.selected if name in roster.promises and name not in recipes]
    recipes = explorer.try_settings(missing, find) | recipes
    unsolved = [name for name in roster.promises if name not in recipes]
    if {*missing} - recipes.keys() and (files := supply(explorer, unsolved, lab.stage.setting)):
        explorer.furnish(files)
        find = partial(find, world=lab.stage.world)
        recipes = find([name for name in missing if name not in recipes]) | recipes
    stuck = (roster.promises[name].manifest for name in missing if name not in recipes)
    if drafts := draft_inputs(explorer, stuck, lab.stage.world):
        explorer.furnish(dict(draft.file for draft in drafts))
        values = {(draft.tool, draft.pointer): draft.value for draft in drafts}
        find = partial(find, world=lab.stage.world, drafted=values)
        recipes = find([name for name in missing if name not in recipes]) | recipes
    if missing := explorer.deserve_another_try(name for name in missing if name not in recipes):
        recipes = find(missing) | recipes
    if explorer.left - recipes.keys():  # It might have prepared or watched any other tool.
        lab.budget.cut.update(roster.selected)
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


def follow_up(lab: Lab, outline: Trace, meter: Meter) -> Hearing:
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
            lab.at_stake = _at_stake(hearing)
            meter.heard(hearing)
            meter.stage("Repeating findings in fresh cells")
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


def _at_stake(hearing: Hearing) -> set[str]:
    """An effect that has not been repeated may yet be traced to a tool that was called before."""
    tools = set()
    for ruling in hearing.rulings:
        if ruling.lead and ruling.claim.rule not in SHOWN_IN_REPLIES:
            seen = ruling.lead.evidence[0]
            acts = hearing.record.ledger.by_run[seen.run]
            tools |= {act.call.tool for act in acts if act.call.id <= (seen.call or act.call.id)}
    return tools
