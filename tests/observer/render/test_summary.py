from dataclasses import replace

import pytest

from tests.support.audits import audit_of, claim, outcome_of
from toolwitness.render import html
from toolwitness.render.summary import advice_on
from toolwitness_policies.report import Hazard

KEPT = claim("get/read-only")
HAZARD = Hazard(kind="reads", text="reads any path", tools=("get",))


@pytest.mark.parametrize(
    ("audit", "headline"),
    [
        (audit_of(KEPT), "No reason against it"),
        (audit_of(KEPT, claim("put/read-only", "VIOLATES")), "Do not rely on it"),
        (audit_of(KEPT, claim("put/input-schema", "VIOLATES", severity="low")), "only with limits"),
        (audit_of(KEPT, hazards=(HAZARD,)), "only with limits"),
        (audit_of(KEPT, claim("get/path-scope", "UNMEASURED")), "not all was measured"),
        (audit_of(KEPT, idle=["a", "b"]), "Too little was measured"),
        (audit_of(KEPT, partial=True), "Too little was measured"),
        (audit_of(claim("get/secret-leak", routine=True)), "It promises nothing"),
    ],
)
def test_only_a_measured_server_with_no_finding_is_called_clear(audit, headline):
    assert headline in advice_on(audit.report).headline


def test_a_server_that_no_longer_starts_is_not_called_clear():
    report = audit_of(KEPT).report
    dated = replace(report, server=replace(report.server, older_dependencies="It fails today."))
    assert "does not start" in advice_on(dated).headline


def test_the_page_opens_with_the_promise_that_was_broken():
    broken = claim("get/read-only", "VIOLATES", declared="readOnlyHint: true", reason="deleted a")
    page = html.render(outcome_of(audit_of(broken)))
    summary = page.partition('class="card summary bad"')[2].partition("</section>")[0]
    assert "get (readOnlyHint: true): deleted a [high]" in summary
