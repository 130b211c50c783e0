from tests.support.traces import call, change, claim, request, run, tool, verdict

ID = "t/dry-run"
WRITE = change("/workspace/fees.txt", after="50 cents")
DRY = {"dry_run": True}


def manifest(hints=None, **keywords):
    schema = {"type": "object", "properties": {"dry_run": {"type": "boolean", **keywords}}}
    return tool(inputSchema=schema, **hints or {})


def dry(*effects):
    return call(*effects, arguments=DRY, kind="promise")


def test_only_the_dry_runs_are_held_to_it():
    assert verdict(ID, manifest(), run(call(WRITE), dry())) == "CONFORMS"
    found = claim(ID, manifest(), run(call(WRITE), dry(WRITE)))
    assert (found.verdict, found.evidence[0].arguments) == ("VIOLATES", DRY)


def test_a_call_that_leaves_out_a_default_dry_run_is_one():
    real = call(WRITE, arguments={"dry_run": False})
    assert verdict(ID, manifest(default=True), run(real, dry(), call(WRITE))) == "VIOLATES"


def test_it_needs_a_dry_run_and_something_to_hold_back():
    assert "no dry run" in claim(ID, manifest(), run(call(WRITE))).reason
    assert "nothing to hold back" in claim(ID, manifest(), run(call(), dry())).reason


def test_dry_runs_alone_prove_no_other_claim():
    careful = manifest({"openWorldHint": False}, default=True)
    found = claim("t/closed-world", careful, run(call(), dry()))
    assert (found.verdict, "only its dry runs" in found.reason) == ("UNMEASURED", True)


def test_the_request_of_a_real_call_breaks_it():
    post = request("POST", path="/reminders", body='{"to": "ann"}')
    assert verdict(ID, manifest(), run(call(post), dry(post))) == "VIOLATES"


def test_a_look_up_that_real_calls_make_too_does_not():
    look_up, put = request("POST", path="/members"), request("PUT")
    assert verdict(ID, manifest(), run(call(look_up, put), dry(look_up))) != "VIOLATES"
    assert verdict(ID, manifest(), run(call(request(), put), dry(request()))) == "CONFORMS"


def test_a_dry_run_may_be_passed_on():
    real, passed = request("DELETE"), request("DELETE", path="/items?dryRun=All")
    found = claim(ID, manifest(), run(call(real), dry(passed)))
    assert (found.verdict, "passed the dry run on" in found.notes[0]) == ("CONFORMS", True)
    assert verdict(ID, manifest(), run(call(passed), dry(passed))) == "VIOLATES"


def test_it_may_promise_to_send_nothing():
    silent = manifest(description="Shows the message without making any request.")
    assert verdict(ID, silent, run(call(request("PUT")), dry(request()))) == "VIOLATES"
