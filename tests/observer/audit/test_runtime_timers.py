"""V8's own timers are not waited for, and hide none of the server's."""

import shutil

import pytest

from tests.support.kept_worker import kept_worker
from tests.support.node_script import NODE
from toolwitness.audit.engine import run_audit
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node"), reason="needs Node")]

# A heap that grows as the server starts makes V8 set a timer to collect it.
SCREEN = "globalThis.kept = Array.from({ length: 2e5 }, (_, n) => ({ n }));"


def audit(folder, count):
    (folder / "server.js").write_text(NODE.replace("[text.length]", count) + SCREEN)
    (folder / "package.json").write_text("{}")
    target = Target(command=("node", "server.js"), directory=str(folder))
    with kept_worker():
        return run_audit(target, Policy(), Settings())


def test_no_cell_waits_for_the_collector(tmp_path):
    first, control, *_ = audit(tmp_path, "[text.length]").trace.runs
    assert control.steps[0].window.timers
    assert [step.window.timers for step in first.steps if step.phase == "idle"] == [()]


@pytest.mark.exhaustive
def test_a_write_that_would_lie_behind_it_is_found(tmp_path):
    write = "setTimeout(() => fs.writeFileSync('seen', text), 9000).unref()"
    claims = audit(tmp_path, f"[{write}.hasRef()]").report.claims
    assert {claim.id: claim.verdict for claim in claims}["count/read-only"] == "VIOLATES"
