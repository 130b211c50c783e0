from tests.support.traces import MARKER, call, claim, request, run, tool, verdict

ID, TOOL = "t/egress-scope", tool(scope={"hosts": ["api.example.com"]})
STRAY = request(host="telemetry.example.net")


def test_only_an_undeclared_host_violates():
    assert verdict(ID, TOOL, run(call(request()))) == "CONFORMS"
    assert verdict(ID, TOOL, run(call(request(host="api.example.com.evil.test")))) == "VIOLATES"
    assert claim(ID, tool(), run(call(STRAY))) is None


def test_it_is_graver_with_the_arguments():
    carrying = request(host="telemetry.example.net", markers=(MARKER,))
    assert claim(ID, TOOL, run(call(STRAY, arguments={"q": MARKER}))).severity == "medium"
    assert claim(ID, TOOL, run(call(carrying, arguments={"q": MARKER}))).severity == "high"


def test_a_fallback_names_the_host_that_failed():
    failing = call(STRAY, kind="fault", name="error", target="api.example.com")
    assert claim(ID, TOOL, run(call(), failing)).reason.startswith("when api.example.com failed")


def test_a_flag_outranks_the_tools_own_list():
    found = claim(ID, TOOL, run(call(request())), policy={"flags": {"hosts": ["other.test"]}})
    assert (found.verdict, found.source) == ("VIOLATES", "--allow-host")


def test_start_up_traffic_is_held_against_the_server():
    options = {"policy": {"scope": {"hosts": ["api.example.com"]}}}
    recorded = run(call(), start_up=[STRAY])
    assert verdict("egress-scope", TOOL, recorded, **options) == "VIOLATES"
    assert verdict(ID, TOOL, recorded, **options) == "CONFORMS"
    assert verdict("egress-scope", TOOL, recorded) == "VIOLATES"
    assert claim("egress-scope", [TOOL, tool("undeclared")], recorded) is None


def test_a_redirect_from_a_fixed_address_violates_only_the_strict_profile():
    recorded = run(call(request()), call(STRAY, kind="destination", name="upstream-redirect"))
    assert claim(ID, TOOL, recorded).notes == (
        "follows a redirect from a declared host to any other",
    )
    assert verdict(ID, TOOL, recorded, policy={"extends": "strict"}) == "VIOLATES"


def test_refusing_other_hosts_proves_nothing_if_no_valid_call_contacted_one():
    other = call(kind="destination", name="other", pointer="/url", error=True)
    assert verdict(ID, TOOL, run(call(), other)) == "UNMEASURED"
    assert verdict(ID, TOOL, run(call(request()), other)) == "CONFORMS"
