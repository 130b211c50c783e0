"""Recorded calls, made again in a fresh cell."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.substitution import Substitution
from toolwitness_policies.trace import Purpose, Run, Step

Wait = Literal["after-setup", "after-each", "at-end"]


@dataclass(frozen=True, kw_only=True)
class Experiment:
    purpose: Purpose
    steps: tuple[Step, ...]
    subjects: frozenset[str] = frozenset()
    """The tools under test. Calls to other tools are setup."""
    confirms: tuple[str, ...] = ()
    waits: frozenset[Wait] = frozenset()
    """When to wait for late effects."""
    patient: bool = False


def with_needs(run: Run, call_ids: Iterable[int | None]) -> tuple[Step, ...]:
    """These calls of a run and all that prepared them, in their order."""
    steps = {step.call.id: step for step in run.steps if step.call}
    chosen: set[int] = set()
    pending = [call_id for call_id in call_ids if call_id is not None]
    while pending:
        call_id = pending.pop()
        if call_id not in chosen and call_id in steps and (call := steps[call_id].call):
            chosen.add(call_id)
            pending += call.needs
    return tuple(steps[call_id] for call_id in sorted(chosen))


def perform(lab: Lab, experiment: Experiment) -> None:
    substitution = Substitution()
    new_ids: dict[int, int] = {}
    in_setup = True
    with LiveRun(lab, experiment.purpose, experiment.confirms, patient=experiment.patient) as run:
        for step in experiment.steps:
            old = step.call
            if old is None or run.broken:
                break
            if in_setup and old.tool in experiment.subjects:
                in_setup = False
                if new_ids and experiment.waits & {"after-setup", "after-each"}:
                    run.wait_for_late_effects()
            if step.restored:
                run.tidy()
            new = run.call(
                old.tool,
                substitution.apply(old.arguments),
                old.probe,
                needs=[new_ids[need] for need in old.needs if need in new_ids],
                shape=old.shape,
                method=old.method,
            ).call
            assert new is not None
            new_ids[old.id] = new.id
            if old.probe.kind in ("setup", "valid"):
                substitution.learn(old, new)
            if "after-each" in experiment.waits and not in_setup:
                run.wait_for_late_effects()
        if "at-end" in experiment.waits:
            run.wait_for_late_effects()
        run.finish()
