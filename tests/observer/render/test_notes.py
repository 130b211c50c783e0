from tests.support.audits import audit_of, claim
from toolwitness.render.grouping import notes


def test_notes_on_an_sdks_leniency_come_last():
    lenient = 'accepted a call in which n is "1", not an integer, as the SDKs do'
    claims = [claim(f"{name}/input-schema", notes=(lenient,)) for name in "ab"]
    audit = audit_of(*claims, claim("c/read-only", notes=("left a lock",)))
    assert [tools for _, tools in notes(audit.report)] == [["c"], ["a", "b"]]
