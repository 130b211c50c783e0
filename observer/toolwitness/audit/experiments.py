"""A scenario, played in a fresh cell to settle something."""

from dataclasses import dataclass, field
from typing import Literal

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.player import Player
from toolwitness.audit.scenario import Scenario
from toolwitness_policies.trace import Purpose

Wait = Literal["after-setup", "after-each", "at-end"]


@dataclass(frozen=True, kw_only=True)
class Experiment:
    purpose: Purpose
    scenario: Scenario = field(default_factory=Scenario)
    confirms: tuple[str, ...] = ()
    waits: frozenset[Wait] = frozenset()
    """When to wait for late effects."""
    patient: bool = False
    traced: bool = False


def perform(lab: Lab, experiment: Experiment) -> None:
    in_setup, traced = True, experiment.traced
    with LiveRun(
        lab, experiment.purpose, experiment.confirms, patient=experiment.patient, traced=traced
    ) as run:
        player = Player(run)
        for cue in experiment.scenario.cues:
            if run.broken:
                break
            if in_setup and cue.role in ("subject", "repeat"):
                in_setup = False
                if player.made and experiment.waits & {"after-setup", "after-each"}:
                    run.wait_for_late_effects()
            player.make(cue)
            if "after-each" in experiment.waits and not in_setup:
                run.wait_for_late_effects()
        if "at-end" in experiment.waits:
            run.wait_for_late_effects()
        run.finish()
