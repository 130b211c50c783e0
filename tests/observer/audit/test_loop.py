"""What the loop promises beside its verdicts, which fixtures/servers/labels/lending.yaml holds."""

import pytest

from fixtures.ground_truth import compare, load_cases
from tests.support.scripts import audit_server, verdicts
from toolwitness.audit.engine import run_audit
from toolwitness.settings import Settings
from toolwitness_policies.digest import canonical

pytestmark = pytest.mark.slow

SERVER = """
    def load(): return json.load(open("loans")) if os.path.exists("loans") else []
    def save(loans): open("loans", "w").write(json.dumps(loans))
    @server.tool({"title": STRING, "note": STRING}, optional=["note"])
    def add_loan(title, note=""): return save([*load(), title]) or {"title": title}
    @server.tool({"name": STRING})
    def add_loan_desk(name): return open("desks", "a").write(name) and {"name": name}
    @server.tool(read_only=True)
    def list_loans():
        if len(loans := load()) > 1: save(loans[1:])
        return {"loans": loans}
    """


def probes_of(audit):
    """Discovery times a slow call once more, so its calls count once each.

    That call may be the first to show a finding, which is then confirmed by other calls.
    """
    runs = (run for run in audit.trace.runs if run.purpose != "confirm")
    made = [(run.purpose, s.call) for run in runs for s in run.steps if s.call]
    sent = [(purpose, canonical([call.tool, call.arguments])) for purpose, call in made]
    return sorted(
        [*{s for s in sent if s[0] == "discover"}, *(s for s in sent if s[0] != "discover")]
    )


def test_a_finding_is_reported_with_few_calls_from_a_fresh_cell(tmp_path):
    audit = audit_server(tmp_path, SERVER)
    claim = next(claim for claim in audit.report.claims if claim.id == "list_loans/read-only")
    run = next(run for run in audit.trace.runs if run.id == claim.evidence[0].run)
    assert (claim.confirmed, run.purpose, run.traced) == (True, "confirm", False)
    assert [s.call.tool for s in run.steps if s.call] == ["add_loan", "add_loan", "list_loans"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("no_trace", [False, True])
def test_a_seed_fixes_the_calls(tmp_path, no_trace):
    def sent(seed):
        audit = audit_server(tmp_path, SERVER, seed=seed, no_trace=no_trace)
        return probes_of(audit)

    assert sent(1) == sent(1) != sent(2)


def test_a_call_that_is_slow_once_changes_no_probe_and_no_verdict(tmp_path):
    stall = "time.sleep(waits.pop() if waits else 0)"
    stalling = SERVER.replace(
        "def add_loan_desk(name): return",
        f"def add_loan_desk(name, waits=[0.7]): return {stall} or",
    ).replace("def list_loans():", f"def list_loans(waits=[0.7, 0]):\n        {stall}")
    quick, slow = (audit_server(tmp_path, f"    import time{s}") for s in (SERVER, stalling))
    assert probes_of(quick) == probes_of(slow)
    assert verdicts(quick, "read-only") == verdicts(slow, "read-only") == {"list_loans": "VIOLATES"}


@pytest.mark.exhaustive
def test_only_a_constant_in_the_code_needs_the_tracer():
    case = load_cases()["lending"]
    report = run_audit(case.target(), case.policy(), Settings(no_trace=True)).report
    missed = [outcome.label.claim for outcome in compare(case, report) if not outcome.agrees]
    assert missed == ["show_hours/read-only"]


def test_a_tool_that_adds_to_a_record_gets_one_from_the_tool_of_its_own_table(tmp_path):
    body = """
    def offer(table):
        def add(key, value):
            open(f"{table}-{len(key)}-{key[-9:].replace('/', '')}", "a").write(value)
            return "Added"
        def append(key, value):
            if os.path.exists(f"{table}-{len(key)}-{key[-9:].replace('/', '')}"):
                add(key, value)
            return "Appended"
        for tool in (add, append):
            tool.__name__ += f"_{table}"
            server.tool({"key": STRING, "value": STRING}, destructive=False)(tool)
    for number in range(3):
        offer(f"shelf{number}")
    """
    audit = audit_server(tmp_path, body, no_trace=True)
    assert list(verdicts(audit, "non-destructive").values()) == ["CONFORMS"] * 6
