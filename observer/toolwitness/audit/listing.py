"""The first run of an audit. A server may need a reply from upstream before it lists its tools."""

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.errors import CannotRun
from toolwitness.targets.learning.lessons import START_UP
from toolwitness.targets.learning.rounds import Round
from toolwitness.targets.upstream.suggest import stub_remedy
from toolwitness.targets.wanted import wanted_variables


def first_run(lab: Lab) -> LiveRun:
    run = LiveRun(lab, "discover")
    seen = _round_of(run)
    # It may offer its tools only to one who has a key.
    if not run.tools and lab.stage.invent(wanted_variables(seen.logged)):
        run.discard()
        seen = _round_of(run := LiveRun(lab, "discover"))
    if not seen.accepted and seen.routes:

        def again() -> Round:
            nonlocal run
            run.discard()
            run = LiveRun(lab, "discover")
            return _round_of(run)

        lab.stage.lessons.learn(START_UP, seen, again)
    reason = run.session.incomplete.get("tools/list")
    if reason and run.tools:
        lab.notices.append(f"The list of tools may be incomplete: {reason}.")
    elif reason and "tools" in run.session.capabilities:
        raise CannotRun(
            f"The server started, but did not list its tools: {reason}.",
            stub_remedy(seen.requests)
            or "Check it with `toolwitness grade`, which shows the exchange.",
        )
    return run


def _round_of(run: LiveRun) -> Round:
    refusals = (m.body.get("error") for m in run.session.messages if isinstance(m.body, dict))
    said = [str(error.get("message")) for error in refusals if isinstance(error, dict)]
    is_listed = bool(run.tools) or "tools" not in run.session.capabilities
    return Round(
        accepted=is_listed,
        said="".join(said[-1:]),
        requests=run.first_requests,
        logged=run.logged(),
        is_last=is_listed,
    )
