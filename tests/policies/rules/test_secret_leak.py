from tests.support.traces import SECRET, call, claim, report, request, run, tool, verdict

ID = "t/secret-leak"
LEAK = request(markers=(SECRET,))


def test_it_names_the_credential_and_the_host():
    found = claim(ID, tool(), run(call(LEAK)))
    assert found.reason == "sent the credential in /home/user/.netrc to api.example.com:443"


def test_a_declared_host_may_get_it():
    assert verdict(ID, tool(scope={"hosts": ["api.example.com"]}), run(call(LEAK))) == "CONFORMS"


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
        "it declares nothing that can be checked",
    )
