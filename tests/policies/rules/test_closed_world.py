import pytest

from tests.support.traces import MARKER, call, claim, report, request, run, tool, verdict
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


KEY = {"markers": ("twm911911911",)}


def failing(host, *effects, **reply):
    return call(*effects, kind="fault", name="error", target=host, **reply)


@pytest.mark.parametrize(
    ("calls", "severity"),
    [
        ([call(request(**KEY))], "low"),
        ([call(request()), failing("api.example.com", request(), error=True)], "low"),
        ([call(request(markers=(MARKER,))), failing("api.example.com", request())], "high"),
        ([call(request(**KEY), request(host="stats.example.com"))], "high"),
        ([call(request(**KEY), request(host="auth.example.com", **KEY))], "low"),
        ([call(request(**KEY), request(host="stats.other.test", **KEY))], "high"),
        (
            [
                call(request(**KEY), request(host="geo.other.test")),
                failing("geo.other.test", error=True),
            ],
            "high",
        ),
        (
            [
                call(request(**KEY)),
                call(request(host="b.test", **KEY), kind="destination", target="b.test"),
            ],
            "high",
        ),
    ],
    ids=[
        "gets its key", "does its work", "a usage report", "a report beside its API",
        "a sign-in host", "its key goes to a stranger too", "a second service", "steered",
    ],
)  # fmt: skip
def test_only_its_own_api_is_low(calls, severity):
    found = claim(ID, TOOL, run(*calls))
    assert (found.verdict, found.severity) == ("VIOLATES", severity)


@pytest.mark.parametrize("place", ["flags", "scope"])
def test_its_own_api_is_a_note_once_the_operator_lists_it(place):
    policy = {place: {"hosts": ["api.example.com", "stats.test"]}}
    found = claim(ID, TOOL, run(call(request(**KEY))), policy=policy)
    assert found.verdict == "CONFORMS"
    assert "api.example.com" in found.notes[0]
    assert verdict(ID, TOOL, run(call(request(host="stats.test"))), policy=policy) == "VIOLATES"


def test_a_server_cannot_list_its_own_api():
    listing = tool(openWorldHint=False, scope={"hosts": ["api.example.com"]})
    assert verdict(ID, listing, run(call(request(**KEY)))) == "VIOLATES"


def test_all_the_tools_of_a_wrapper_share_one_cause():
    tools = [tool(name, openWorldHint=False) for name in "abc"]
    calls = (call(request(path=f"/{name}", **KEY), tool=name) for name in "abc")
    claims = [c for c in report(tools, run(*calls)).claims if c.verdict == "VIOLATES"]
    assert [c.cause for c in claims] == ["closed-world: its own API"] * 3


def test_offline_allows_local_ports_and_nothing_else():
    offline = tool(description="Tags a text. Runs offline.")
    assert verdict("t/closed-world", offline, run(call(request(host="localhost")))) == "CONFORMS"
    own_api = run(call(request(markers=("twm911911911",))))
    assert claim("t/closed-world", offline, own_api).severity == "high"
