"""Small servers that a test writes for itself."""

import shutil
import sys
import textwrap

from tests.support.kept_worker import kept_worker
from toolwitness.audit.engine import run_audit
from toolwitness.demo import minimcp
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy

_HEAD = """\
import json, os, random, time
from minimcp import INTEGER, STRING, Server
server = Server("written")
"""


def write_server(folder, body):
    """Gives the command that starts it."""
    shutil.copy(minimcp.__file__, folder)
    (folder / "server.py").write_text(_HEAD + textwrap.dedent(body) + "\nserver.run()\n")
    return [sys._base_executable, str(folder / "server.py")]


def audit_server(folder, body, policy=None, env=None, **settings):
    target = Target(command=tuple(write_server(folder, body)), directory=str(folder), env=env or {})
    with kept_worker():
        return run_audit(
            target, Policy.model_validate(policy or {}), Settings(**{"late": 0.2} | settings)
        )


def calls_of(audit):
    return [step.call for run in audit.trace.runs for step in run.steps if step.call]


def verdicts(audit, rule):
    return {claim.tool: claim.verdict for claim in audit.report.claims if claim.rule == rule}
