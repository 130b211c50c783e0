"""One claim of a stored audit, put to the server again."""

from dataclasses import replace

from toolwitness.audit.control import control
from toolwitness.audit.engine import open_lab
from toolwitness.audit.experiments import Experiment, perform
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.reproducing import apart, reproductions
from toolwitness.audit.result import Audit
from toolwitness.audit.roster import check_calls, listing_of
from toolwitness.audit.stages import so_far
from toolwitness.settings import Progress, Target
from toolwitness_policies.judge import judge
from toolwitness_policies.report import Claim
from toolwitness_policies.requests.usage import routes_used
from toolwitness_policies.trace import Trace


def replay(audit: Audit, claim: Claim, target: Target, tell: Progress) -> Claim | None:
    """The claim as the new runs alone show it, or None if the server no longer makes it."""
    with open_lab(target, audit.policy, audit.settings, tell) as lab:
        tell("Starting the server")
        setting = audit.trace.setting
        marked = (d.path[4:] for d in setting.decoys if d.path.startswith("env:"))
        lab.stage.invent(setting.invented or marked)
        lab.stage.furnish(dict(setting.drafted))
        lab.stage.lessons.learnt = audit.trace.learnt
        lab.loopback_ports = audit.trace.loopback_ports
        with LiveRun(lab, "control") as first:
            listing = listing_of(first)
        selected = tuple(tool["name"] for tool in listing if tool.get("name") == claim.tool)
        outline = Trace(
            seed=audit.trace.seed,
            server=lab.stage.server,
            tools=listing,
            selected=selected,
            routes=tuple(sorted(routes_used(audit.trace))),
        )
        found = None
        for experiment in _experiments(audit.trace, claim):
            check_calls(lab, listing, experiment.scenario.calls)
            tell("Making the calls again")
            with control(lab):
                perform(lab, experiment)
            claims = judge(so_far(lab, outline), audit.policy).claims
            found = next((other for other in claims if other.id == claim.id), None)
            if found and found.verdict == claim.verdict == "VIOLATES":
                break
    return found


def _experiments(trace: Trace, claim: Claim) -> list[Experiment]:
    """The fewest calls first, then more of their run, then all that the tool got."""
    runs = {run.id: run for run in trace.runs}
    experiments = []
    if claim.verdict == "VIOLATES" and claim.evidence and claim.evidence[0].run in runs:
        lead = [item for item in claim.evidence if item.note != "also"]
        source = runs[lead[0].run]
        experiments = reproductions(claim, [e for e in lead if e.run == source.id], source)
        if claim.rule == "idempotent" and any(item.phase == "idle" for item in lead):
            experiments = [replace(e, waits=frozenset(["after-each"])) for e in experiments]
    if claim.tool is not None:
        probed = [run for run in trace.runs if run.purpose == "probe"] or list(trace.runs)
        experiments += [e for run in probed if (e := apart(run, [claim.tool])).scenario.cues]
    return [
        replace(experiment, confirms=(claim.id,), waits=experiment.waits | {"at-end"})
        for experiment in experiments or [Experiment(purpose="confirm")]
    ]
