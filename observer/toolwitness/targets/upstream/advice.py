"""What a report says of API descriptions: which were used, and which would have helped."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from toolwitness.targets.upstream.catalogue import INSTALL, catalogue_file
from toolwitness_policies.trace import Run
from toolwitness_sandbox.effects import HttpRequest

DESCRIBED_HOSTS = Path(__file__).with_name("described_hosts.txt")
"""The hosts in the package that `install` fetches."""
_MAX_NAMED = 4


def description_notices(runs: Iterable[Run]) -> list[str]:
    requests = [
        effect
        for run in runs
        for step in run.steps
        if step.call and step.call.probe.kind == "valid"
        for effect in step.window.effects
        if isinstance(effect, HttpRequest) and effect.answered_by != "stub"
    ]
    if used := {request.described.document for request in requests if request.described}:
        return [f"The simulated upstream followed the API description of {_some(used)}."]
    if not requests or catalogue_file().is_file():
        return []
    patterns = DESCRIBED_HOSTS.read_text().split()
    hosts = {request.host for request in requests}
    if known := {host for host in hosts if any(fnmatchcase(host, p) for p in patterns)}:
        return [
            f"An API description of {_some(known)} would give truer replies, and tell reads from "
            f"writes. It is not installed. To get it, run: {INSTALL}"
        ]
    return []


def _some(names: set[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(sorted(names)[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
