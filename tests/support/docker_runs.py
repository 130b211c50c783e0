"""What the Docker tests share."""

import os
import shlex
import time

from fixtures.ground_truth import compare, load_cases
from toolwitness.audit.engine import run_audit
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Policy

DOCKER = Settings(backend="docker")


def containers_of(client, pid=None):
    """Other tests use the engine meanwhile, and a container's name holds its maker's id."""
    return client.api.containers(all=True, filters={"name": f"toolwitness-{pid or os.getpid()}-"})


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def ask(line, directory, **target):
    """What one of the tiny test servers says of itself, with the stage's facts."""
    steps = []
    target = Target(command=tuple(shlex.split(line)), directory=str(directory), **target)
    with open_stage(target, Policy(), DOCKER, progress=steps.append) as stage:
        link = stage.start()
        reply = link.session.call_tool("any", {}, 60).result
        link.close()
    fetched = any(step.startswith("Fetching") for step in steps)
    return {**reply, "packages": stage.server.packages, "fetched": fetched}


def share_of_cases(number):
    """The cases are split over three files, which run at the same time."""
    return list(load_cases())[number - 1 :: 3]


def disagreements(name):
    """The native backend is held to the same labels."""
    case = load_cases()[name]
    report = run_audit(case.target(), case.policy(), DOCKER).report
    assert report.server.backend == "docker"
    return [str(outcome) for outcome in compare(case, report) if not outcome.agrees]
