"""What the Docker tests share."""

import os
import shlex

from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Policy

DOCKER = Settings(backend="docker")


def containers_of(client, pid=None):
    """Other tests use the engine meanwhile, and a container's name holds its maker's id."""
    return client.api.containers(all=True, filters={"name": f"toolwitness-{pid or os.getpid()}-"})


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
