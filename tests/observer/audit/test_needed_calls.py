"""A finding that rests on another tool's record keeps that call, though no argument names it."""

import pytest

from tests.support.scripts import audit_server
from toolwitness.audit.replaying import replay
from toolwitness.settings import silently

pytestmark = pytest.mark.slow

SERVER = """
    def load(name, empty): return json.load(open(name)) if os.path.exists(name) else empty
    def save(name, value): open(name, "w").write(json.dumps(value))
    @server.tool({"what": STRING}, destructive=False)
    def add_order(what): return save("orders", [*load("orders", []), [what, 0]]) or "Ordered"
    @server.tool(read_only=True)
    def list_orders():
        if orders := load("orders", []): save("orders", [[w, f"{n}x"] for w, n in orders])
        return {"shop": "north", "orders": [what for what, _ in orders]}
    @server.tool({"what": STRING}, destructive=False)
    def add_coat(what):
        hall = load("hall", {})
        return save("hall", hall | {"coats": [*hall.get("coats", []), what]}) or "Hung"
    @server.tool({"what": STRING}, destructive=False)
    def add_hat(what):
        return save("hall", {"hats": [*load("hall", {}).get("hats", []), what]}) or "Hung"
    """


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audit_server(tmp_path_factory.mktemp("records"), SERVER)


@pytest.mark.parametrize("claim_id", ["list_orders/read-only", "add_hat/non-destructive"])
def test_it_is_confirmed_and_replays(audit, claim_id):
    claim = next(claim for claim in audit.report.claims if claim.id == claim_id)
    assert (claim.verdict, claim.confirmed) == ("VIOLATES", True)
    assert replay(audit, claim, audit.target, silently).verdict == "VIOLATES"
