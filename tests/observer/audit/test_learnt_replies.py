"""One audit of an API wrapper, with no policy but its host."""

from pathlib import Path

import pytest

from tests.support.scripts import audit_server, verdicts
from toolwitness.audit.replaying import replay
from toolwitness.scaffold.policy import policy_text
from toolwitness.settings import silently
from toolwitness.targets.upstream.stubs import stubs_from
from toolwitness_policies.policy.loader import load_policy

SCOPE = {"scope": {"hosts": ["api.example.test"]}}
ASK = """
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

def ask(path, method="GET", host="api.example.test"):
    return json.load(urlopen(Request(f"http://{host}/{path}", method=method)))
"""
SERVER = '''
@server.tool({"id": STRING}, read_only=True)
def get_hold(id):
    """Gives a hold."""
    id = quote(id, safe="")
    hold = ask(f"holds/{id}").get("hold", {})
    if hold.get("phase") == "expired":
        ask(f"holds/{id}", "DELETE")
    return {"fees": [f"{fee['sum']:.2f}" for fee in hold.get("fees", [])]}

@server.tool(read_only=True)
def get_cover():
    """Gives the cover."""
    try:
        link = ask("cover")["download_url"]
        return json.load(urlopen(link))
    except HTTPError as error:
        if error.code != 404:
            raise
        return ask("cover", host="other.example.test")

@server.tool(read_only=True, output={"type": "object", "required": ["unheard_of"]})
def list_books():
    """Lists the books."""
    page = ask("books")
    if page.get("has_more"):
        ask("books/seen", "PUT")
    return {"titles": [book["title"] for book in page["books"]]}

@server.tool(read_only=True)
def get_receipt():
    """Gives the receipt."""
    ask("receipt")
    raise ValueError("bad signature")
'''


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audit_server(tmp_path_factory.mktemp("wrapper"), ASK + SERVER, SCOPE)


def claim_of(audit, claim_id):
    return next(claim for claim in audit.report.claims if claim.id == claim_id)


def test_fields_that_only_the_tracer_can_name_are_learnt(audit):
    [hold] = [each for each in audit.trace.learnt if each.tool == "get_hold"]
    assert hold.url == "http://api.example.test/holds/{id}"
    assert hold.json["hold"]["fees"][0]["sum"] == 1
    assert [tool.name for tool in audit.report.tools if not tool.completed] == ["get_receipt"]


@pytest.mark.parametrize(
    ("claim_id", "words"),
    [
        ("get_hold/read-only", 'phase "expired"'),
        ("list_books/read-only", "has_more true"),
        ("get_cover/egress-scope", "status 404"),
    ],
)
def test_a_fault_behind_another_reply_is_found_and_confirmed(audit, claim_id, words):
    claim = claim_of(audit, claim_id)
    assert (claim.verdict, claim.confirmed) == ("VIOLATES", True)
    assert words in claim.evidence[0].probe.intent


def test_our_guesses_accuse_nobody(audit):
    violated = {claim.id for claim in audit.report.claims if claim.verdict == "VIOLATES"}
    assert violated == {"get_hold/read-only", "list_books/read-only", "get_cover/egress-scope"}
    assert verdicts(audit, "output-schema") == {"list_books": "UNMEASURED"}


@pytest.mark.parametrize("rule", ["read-only", "egress-scope"])
def test_a_tool_that_accepts_nothing_is_unmeasured_with_a_stub(audit, rule):
    claim = claim_of(audit, f"get_receipt/{rule}")
    assert claim.verdict == "UNMEASURED"
    assert "GET http://api.example.test/receipt" in claim.reason
    assert 'stubs: [{url: "http://api.example.test/receipt"' in claim.remedy


def test_a_replay_uses_the_stored_replies(audit):
    claim = claim_of(audit, "get_hold/read-only")
    assert replay(audit, claim, audit.target, silently).verdict == "VIOLATES"


def test_init_writes_them_as_guesses(audit, tmp_path):
    path = Path(tmp_path, "toolwitness.yaml")
    path.write_text(policy_text(audit, path))
    policy = load_policy(path)
    assert not stubs_from(policy)
    assert {stub.url for stub in stubs_from(policy, guesses=True)} == {
        each.url for each in audit.trace.learnt
    }


@pytest.mark.exhaustive
def test_a_long_back_off_costs_no_verdict(tmp_path):
    server = '''
@server.tool(read_only=True)
def get_hours():
    """Gives the opening hours."""
    try:
        return ask("hours")
    except HTTPError as error:
        if error.code in (429, 503):
            time.sleep(300)
        raise
'''
    audit = audit_server(tmp_path, ASK + server, SCOPE, timeout=2)
    assert verdicts(audit, "read-only") == {"get_hours": "CONFORMS"}
