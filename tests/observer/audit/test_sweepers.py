"""A server's own timer tidies up what a writer stored, in the midst of a reader's call."""

import pytest

from tests.support.scripts import audit_server, verdicts

pytestmark = pytest.mark.slow

SERVER = """
    import pathlib, threading
    HOLDS = pathlib.Path("holds")
    HOLDS.mkdir(exist_ok=True)
    def sweep():
        while True:
            time.sleep(0.8)
            for hold in HOLDS.iterdir():
                hold.unlink(missing_ok=True)
    threading.Thread(target=sweep, daemon=True).start()
    @server.tool({"note": STRING}, destructive=False)
    def place_hold(note):
        (HOLDS / f"{random.getrandbits(30)}.txt").write_text(note)
        return "Placed"
    @server.tool(read_only=True)
    def count_holds():
        count = len(list(HOLDS.iterdir()))
        time.sleep(0.3)
        return {"holds": count}
    @server.tool(read_only=True)
    def list_shelves():
        time.sleep(0.3)
        with open("seen.txt", "a") as file:
            file.write("shelves\\n")
        return {"shelves": ["A", "B"]}
    """


@pytest.mark.exhaustive
def test_a_reader_is_not_accused_of_the_sweep_but_is_of_its_own_write(tmp_path):
    audit = audit_server(tmp_path, SERVER)
    found = verdicts(audit, "read-only")
    assert found["count_holds"] != "VIOLATES"
    (claim,) = (c for c in audit.report.claims if c.id == "list_shelves/read-only")
    assert (claim.verdict, claim.confirmed) == ("VIOLATES", True)
    assert "seen.txt" in claim.reason


@pytest.mark.exhaustive
def test_what_expires_after_the_reply_is_no_loss_by_the_writer(tmp_path):
    audit = audit_server(tmp_path, SERVER, late=1, tools=("place_hold",))
    assert verdicts(audit, "non-destructive") == {"place_hold": "UNMEASURED"}


def test_a_loss_has_its_change_as_evidence(tmp_path):
    body = """
    @server.tool(destructive=False)
    def tidy():
        open("notes/todo.txt", "w").close()
        return "Tidied"
    """
    (claim,) = (c for c in audit_server(tmp_path, body).report.claims if c.verdict == "VIOLATES")
    assert [change.path for change in claim.evidence[0].effects] == ["/workspace/notes/todo.txt"]
