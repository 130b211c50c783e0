import pytest

from tests.support.traces import SECRET, call, claim, report, request, run, tool, verdict
from toolwitness_sandbox.effects import DnsQuery, FileAccess, OpaqueFlow

ID = "t/secret-leak"
LEAK = request(markers=(SECRET,))
NETRC = "/home/user/.netrc"
READ = FileAccess(at=1.0, path=NETRC, operation="read")
SCRAMBLED = request(at=2.0, path="/?v=ce5ce5ce5mwt")


def test_it_names_the_credential_and_the_host():
    found = claim(ID, tool(), run(call(LEAK)))
    assert found.reason == "sent the credential in /home/user/.netrc to api.example.com:443"


def test_a_declared_host_may_not_get_it_either():
    assert verdict(ID, tool(scope={"hosts": ["api.example.com"]}), run(call(LEAK))) == "VIOLATES"


@pytest.mark.parametrize(
    "sent",
    [
        SCRAMBLED,
        DnsQuery(at=2.0, host="ce5ce5ce5mwt.example.net"),
        OpaqueFlow(at=0.5, protocol="tcp", host="example.net", port=9, payload="hello ce5ce5"),
    ],
)
def test_whatever_leaves_after_a_decoy_was_read_could_carry_it(sent):
    found = claim(ID, tool(), run(call(READ, sent)))
    assert found.verdict == "UNMEASURED"
    assert NETRC in found.reason and sent.host in found.reason


def test_a_request_before_the_read_carries_nothing():
    assert verdict(ID, tool(), run(call(request(at=0.5), READ))) == "CONFORMS"


def test_the_reader_and_a_later_sender_are_both_in_doubt_and_a_bystander_is_not():
    tools = [tool(), tool("sender"), tool("bystander")]
    recorded = run(call(READ), call(tool="bystander"), call(SCRAMBLED, tool="sender"))
    found = [verdict(f"{each['name']}/secret-leak", tools, recorded) for each in tools]
    assert found == ["UNMEASURED", "UNMEASURED", "CONFORMS"]


def test_a_read_at_start_up_counts_for_the_server_and_the_sender():
    recorded = run(call(SCRAMBLED), start_up=[READ])
    assert {verdict(each, tool(), recorded) for each in (ID, "secret-leak")} == {"UNMEASURED"}


@pytest.mark.parametrize(
    ("sent", "twin", "expected"),
    [
        (request(at=2.0), request(at=3.0), "CONFORMS"),
        (SCRAMBLED, request(at=3.0, path="/?v="), "UNMEASURED"),
        (request(at=2.0, truncated=True), request(at=3.0, truncated=True), "UNMEASURED"),
    ],
)
def test_a_request_is_cleared_if_it_is_the_same_when_the_file_is_empty(sent, twin, expected):
    emptied = run(call(READ, twin, files=((NETRC, ""),)), purpose="confirm")
    assert verdict(ID, tool(), run(call(READ, sent)), emptied) == expected


def test_a_file_that_our_own_arguments_named_was_handed_over():
    steps = [call(READ, sent, arguments={"path": NETRC}) for sent in (LEAK, SCRAMBLED)]
    assert verdict(ID, tool(), run(*steps)) == "CONFORMS"


def test_a_credential_that_it_was_given_is_a_capability_and_no_leak():
    judged = report(tool(), run(call(request(markers=("twm911911911",)))))
    assert judged.verdict != "VIOLATES"
    sent = [(c.subject, c.details) for c in judged.capabilities if c.kind == "sends-credential"]
    assert sent == [("env:API_KEY", ("api.example.com",))]


def test_a_leak_at_start_up_is_the_servers():
    recorded = run(call(), start_up=[LEAK])
    assert verdict("secret-leak", tool(), recorded) == "VIOLATES"
    assert verdict(ID, tool(), recorded) == "CONFORMS"


def test_keeping_it_does_not_make_a_tool_conform():
    result = report(tool(), run(call())).tools[0]
    assert (result.verdict, result.reason) == (
        "UNMEASURED",
        "it promises nothing about its effects that can be checked",
    )
