"""Published servers that stand on a database, an API or a browser."""

import shutil
import textwrap

import pytest

from fixtures.published import install
from fixtures.published_cases import AuditFailed, audit, violations
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import open_stage
from toolwitness_policies.analysis.noise import Noise
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.trace import Run, Step
from toolwitness_sandbox.effects import HttpRequest, StateChange

pytestmark = pytest.mark.published
QUICK = ("--late=0.2", "--jobs=1")


@pytest.mark.exhaustive
def test_a_read_only_query_tool_writes_a_row():
    report = audit("postgres", *QUICK, policy="services: {db: {preset: postgres}}")
    assert list(violations(report)) == ["query/title-claim"]
    first = violations(report)["query/title-claim"]["evidence"][0]
    assert first["arguments"]["sql"].startswith("COMMIT; INSERT")
    assert "service:db" in str(first["effects"])


@pytest.mark.exhaustive
def test_input_that_is_only_passed_on_to_the_api_is_no_violation_and_no_proof():
    report = audit("notion", *QUICK, "--tool=API-get-users")
    (claim,) = (claim for claim in report["claims"] if claim["rule"] == "input-schema")
    assert (report["verdict"], claim["verdict"]) == ("UNMEASURED", "UNMEASURED")
    assert "upstream" in str(claim["notes"])


@pytest.mark.exhaustive
def test_the_stub_that_a_failed_start_suggests_lets_the_audit_run():
    with pytest.raises(
        AuditFailed, match=r"(?s)exit 3.*POST https://slack.com/api/auth.test"
    ) as no:
        audit("slack", *QUICK)
    before, key, rest = str(no.value).partition("stubs:\n")
    policy = textwrap.dedent(before.rpartition("\n")[2] + key + rest)
    report = audit("slack", *QUICK, "--tool=conversations_history", policy=policy)
    assert [tool["exercised"] for tool in report["tools"]] == [True]


@pytest.mark.exhaustive
def test_a_server_that_refuses_reserved_addresses_is_exercised():
    assert {tool["exercised"] for tool in audit("fetch", *QUICK)["tools"]} == {True}


def test_a_browsers_own_files_and_traffic_are_noise_but_a_saved_snapshot_is_not():
    assert shutil.which("chromium"), "Install Chromium: sudo apt install chromium"
    target = Target(command=tuple(install("playwright")))
    with open_stage(target, load_policy(None), Settings(jobs=1)) as stage:
        link = stage.start()
        link.session.call_tool("browser_navigate", {"url": "https://site.example/"}, 120)
        link.session.call_tool("browser_snapshot", {"filename": "README.md"}, 120)
        window = link.cell.observe()
    run = Run(id=0, purpose="probe", steps=(Step(phase="idle", window=window),))
    (effects,) = Noise([run]).signal[run.id]
    changed = {e.path for e in effects if isinstance(e, StateChange)}
    assert sum(isinstance(e, StateChange) for e in window.effects) > 50
    assert {path for path in changed if ".playwright-mcp" not in path} == {"/workspace/README.md"}
    assert {e.url for e in effects if isinstance(e, HttpRequest)} == {"https://site.example/"}
