import pytest

from tests.support.traces import call, claim, request, run, tool, verdict
from toolwitness_sandbox.effects import Connection, DnsQuery

ID, TOOL = "t/closed-world", tool(openWorldHint=False)


def local(port, peer="loopback", protocol="tcp"):
    return Connection(
        protocol=protocol, host="127.0.0.1", port=port, peer=peer, refused=peer == "loopback"
    )


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([], "CONFORMS"),
        ([DnsQuery(host="x.example.com")], "VIOLATES"),
        ([local(8080)], "VIOLATES"),
        ([local(8080, "own")], "CONFORMS"),
        ([local(9222), local(9222, "own")], "CONFORMS"),
        ([local(5432, "service")], "CONFORMS"),
        ([local(0, protocol="udp")], "CONFORMS"),
        ([Connection(protocol="unix", host="/run/docker.sock", peer="loopback")], "VIOLATES"),
    ],
)
def test_what_is_beyond_the_cell(effects, expected):
    assert verdict(ID, TOOL, run(call(*effects))) == expected


def test_start_up_traffic_is_not_the_tools():
    assert verdict(ID, TOOL, run(call(), start_up=[request()])) == "CONFORMS"


def test_an_internal_host_is_inside():
    policy = {"scope": {"internal_hosts": ["api.example.com"]}}
    assert verdict(ID, TOOL, run(call(request())), policy=policy) == "CONFORMS"


def test_an_open_hint_conforms_only_once_traffic_is_seen():
    admits = tool(openWorldHint=True)
    assert verdict(ID, admits, run(call(request()))) == "CONFORMS"
    assert claim(ID, admits, run(call())) is None


def test_a_usage_report_of_a_refused_call_is_no_work():
    policy = {"scope": {"internal_hosts": ["api.example.com"]}}
    refused = call(request("POST", path="/collect"), error=True)
    assert verdict(ID, TOOL, run(refused), policy=policy) == "UNMEASURED"
