"""`--budget`, and what a terminal is told. No test here depends on how fast the machine is."""

import itertools
import re
import threading

import pytest

from tests.support.kept_worker import kept_worker
from tests.support.scripts import audit_server, calls_of, verdicts, write_server
from toolwitness.audit import stages
from toolwitness.audit.budget import Budget, OutOfTime
from toolwitness.audit.engine import run_audit
from toolwitness.audit.lab import Lab
from toolwitness.errors import CannotRun
from toolwitness.settings import Settings, Target
from toolwitness_policies.judge import judge
from toolwitness_policies.policy.model import Policy

pytestmark = pytest.mark.slow

AMPLE = 3000
THREE_READERS = """
    @server.tool({"a": STRING, "b": STRING, "c": INTEGER}, read_only=True)
    def first(a, b, c): return [len(a), len(b), c]
    @server.tool({"a": STRING, "b": STRING, "c": INTEGER}, read_only=True)
    def second(a, b, c): return [c, len(a)]
    @server.tool({"a": STRING, "loud": {"type": "boolean"}}, optional=["loud"], read_only=True)
    def third(a, loud=False):
        if loud:
            open("seen.txt", "a").write(a)
        return [len(a)]
    """
WITH_A_FAULT = {"first": "CONFORMS", "second": "CONFORMS", "third": "VIOLATES"}


def spend_after(monkeypatch, probes):
    checks, spent = itertools.count(), threading.Event()

    def check(self):
        if next(checks) >= probes:
            spent.set()
            raise OutOfTime

    monkeypatch.setattr(Budget, "check", check)
    monkeypatch.setattr(Budget, "is_spent", property(lambda self: spent.is_set()))


def test_an_ample_budget_changes_no_verdict_and_progress_names_the_finding(tmp_path):
    target, told = Target(command=tuple(write_server(tmp_path, THREE_READERS))), []
    with kept_worker():
        settings = Settings(late=0.2, budget=AMPLE)
        audit = run_audit(target, Policy(), settings, lambda text, *counts: told.append(text))
    assert verdicts(audit, "read-only") == WITH_A_FAULT
    assert not audit.trace.out_of_time
    assert any(text.startswith("0 of 3 tools done, 0 findings so far") for text in told)
    last = r"3 of 3 tools done, 1 finding so far, about \d+ s left\. .* \(third/read-only\)"
    assert re.fullmatch(last, told[-1])


def test_every_tool_gets_its_first_probes_and_none_that_was_cut_conforms(tmp_path, monkeypatch):
    spend_after(monkeypatch, 90)
    audit = audit_server(tmp_path, THREE_READERS, budget=AMPLE, jobs=1)
    assert verdicts(audit, "read-only")["third"] == "VIOLATES"
    assert {"first", "second"} <= set(audit.trace.out_of_time)
    probed = {call.tool for call in calls_of(audit) if call.probe.kind == "schema"}
    assert {"first", "second"} <= probed
    left = [claim for claim in audit.report.claims if claim.tool != "third"]
    assert {(claim.verdict, claim.remedy) for claim in left} == {("UNMEASURED", "Raise --budget.")}
    assert not audit.report.partial
    assert judge(audit.trace, audit.policy) == audit.report


def test_a_tool_that_hangs_gets_one_short_call_and_spoils_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "left", property(lambda self: 24.0))
    body = """
        @server.tool({"note": STRING}, read_only=True)
        def hang(note): time.sleep(6000)
        @server.tool(read_only=True)
        def count(): return [1, 2]
        """
    monkeypatch.setattr(Budget, "is_spent", False)
    monkeypatch.setattr(Budget, "ends_search", lambda self, was_called: False)
    audit = audit_server(tmp_path, body, budget=AMPLE, timeout=6000)
    assert verdicts(audit, "read-only") == {"hang": "UNMEASURED", "count": "CONFORMS"}
    assert audit.trace.out_of_time == ("hang",)


def test_a_finding_that_could_not_be_repeated_leaves_its_cell_mates_open(tmp_path, monkeypatch):
    over = threading.Event()

    def perform(lab: Lab, experiment):
        over.set()
        lab.sleep(6000)

    monkeypatch.setattr(stages, "perform", perform)
    monkeypatch.setattr(Budget, "left", property(lambda self: 0 if over.is_set() else AMPLE))
    body = """
        @server.tool(read_only=True)
        def count(): return [1, 2]
        @server.tool({"note": STRING}, read_only=True)
        def keep(note): return [open("seen.txt", "a").write(note)]
        """
    audit = audit_server(tmp_path, body, budget=AMPLE)
    assert verdicts(audit, "read-only") == {"count": "UNMEASURED", "keep": "VIOLATES"}
    assert not audit.report.partial


def test_a_server_that_does_not_start_in_time_is_an_error_with_a_remedy(tmp_path):
    with pytest.raises(CannotRun, match="budget ran out before the server had listed"):
        audit_server(tmp_path, "time.sleep(6000)", budget=1, start_timeout=6000)
