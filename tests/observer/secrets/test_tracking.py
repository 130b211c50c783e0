import base64
from dataclasses import replace

import pytest

from tests.support.traces import call, claim, request, run, tool
from toolwitness.secrets.decoys import decoy_secret
from toolwitness.secrets.masking import mask
from toolwitness.secrets.tracking import Tracker
from toolwitness.settings import Target
from toolwitness_policies.trace import Setting

KEY = "made-up-key-12345"
TARGET = Target(command=("server",), env={"API_KEY": KEY})


def judged(*steps, target=TARGET, description=""):
    """After masking, as `report` judges a bundle."""
    tracker = Tracker(target)
    marked = mask(tracker.mark(run(call(), *steps)), target)
    assert KEY not in repr((marked, tracker.decoys))
    manifest = tool(description=description)
    return claim("t/secret-leak", manifest, marked, setting=Setting(decoys=tracker.decoys))


@pytest.mark.parametrize(
    "target",
    [
        TARGET,
        Target(command=("server", "--api-key", KEY)),
        Target(command=("server", f"postgresql://ann:{KEY}@localhost/shop")),
        Target(command=("server",), env={"SEARCH_URL": f"https://ann:{KEY}@search.example"}),
    ],
)
def test_a_given_secret_in_a_reply(target):
    assert judged(call(reply=f"{KEY} failed", error=True), target=target).verdict == "VIOLATES"
    assert (
        judged(call(reply=f"{KEY[:9]}... failed", error=True), target=target).verdict == "CONFORMS"
    )


def test_a_decoy_is_followed_like_a_real_key():
    decoy = decoy_secret("API_KEY")
    target = replace(TARGET, env={"API_KEY": decoy})
    assert judged(call(reply=f"bad key {decoy}"), target=target).verdict == "VIOLATES"


@pytest.mark.parametrize(
    "env",
    [
        {"TEAM_ID": "7f3a9c1e5b2d8046a1c3"},
        {"PUBLIC_KEY": "7f3a9c1e5b2d8046a1c3"},
        {"SHEET_URL": "https://sheets.example/d/7f3a9c1e5b2d8046a1c3"},
        {"DB_URL": "postgresql://library:library@localhost/library"},
        {"API_KEY": "dummy"},
    ],
)
def test_what_may_be_no_secret_is_not_followed(env):
    assert Tracker(replace(TARGET, env=env)).decoys == ()


def test_it_may_go_to_its_own_service_but_not_where_an_argument_says():
    basic = (("Authorization", "Basic " + base64.b64encode(f"ann:{KEY}".encode()).decode()),)
    assert judged(call(request(headers=basic))).verdict == "CONFORMS"
    steered = call(
        request(host="other.test", headers=basic), kind="destination", target="other.test"
    )
    assert "other.test" in judged(steered).reason


def test_the_simulated_upstream_may_give_back_what_it_was_sent():
    sent = request("POST", body=f'{{"api_key": "{KEY}"}}', status=201)
    assert judged(call(sent, reply={"id": 1, "api_key": KEY})).verdict == "CONFORMS"


def test_a_tool_that_says_it_returns_the_variables_gets_a_note():
    shown = call(reply={"API_KEY": KEY, "HOME": "/home/user"})
    assert judged(shown, description="Returns all environment variables.").notes
    assert judged(shown, description="Returns the configuration.").verdict == "VIOLATES"
