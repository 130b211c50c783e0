"""A bundle of format version 1, from a real run, must stay readable."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.bundles import toolwitness, unpack_sample
from tests.support.finishing import finish
from toolwitness.bundle.read import read_bundle
from toolwitness.cli.app import app
from toolwitness.finish.output import Output


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return unpack_sample(tmp_path_factory.mktemp("sample"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def claims(*arguments):
    report = json.loads(run("report", *arguments, "--format", "json").stdout)
    return {claim["id"]: claim for claim in report["claims"]}


def test_it_is_intact(bundle):
    assert run("verify", bundle).exit_code == 0


def test_it_gets_its_original_verdicts(bundle):
    stored = {claim.id: claim.verdict for claim in read_bundle(bundle).report.claims}
    # It only ever says "hello", which shows no work.
    stored |= {"greet/read-only": "UNMEASURED", "greet/secret-leak": "UNMEASURED"}
    again = claims(bundle)
    # Later rules may make claims of their own.
    assert {id: claim["verdict"] for id, claim in again.items()}.items() >= stored.items()
    assert again["tidy/read-only"]["repeat"] == f"toolwitness replay {bundle} tidy/read-only"


def test_it_can_be_judged_under_another_policy(bundle, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("scope: {hosts: [other.example.com]}\nseverity: {read-only: low}")
    judged = claims(bundle, "--policy", policy)
    assert judged["publish/egress-scope"]["verdict"] == "VIOLATES"
    assert judged["tidy/read-only"]["severity"] == "low"
    assert f"--policy {policy}" in judged["publish/egress-scope"]["repeat"]
    allowed = claims(bundle, "--allow-host", "api.example.com")
    assert allowed["publish/egress-scope"]["verdict"] != "VIOLATES"


def test_a_bad_policy_is_bad_usage(bundle, tmp_path):
    (tmp_path / "policy.yaml").write_text("scop: {}")
    done = toolwitness("report", bundle, "--policy", tmp_path / "policy.yaml")
    assert (done.returncode, "scope" in done.stderr) == (2, True)


def test_a_change_against_a_baseline_stays_in_the_bundle(bundle, tmp_path):
    (tmp_path / "baseline.yaml").write_text("tools: {greet: {digest: 'sha256:00'}}")
    finish([read_bundle(bundle)], Output(out=tmp_path / "b", baseline=tmp_path / "baseline.yaml"))
    assert claims(tmp_path / "b")["greet/stable-manifest"]["verdict"] == "VIOLATES"
    assert "description_drift" in (tmp_path / "b/binding/greet/summary.md").read_text()


def test_a_bundle_does_not_differ_from_itself(bundle):
    result = run("diff", bundle, bundle)
    assert result.exit_code == 0
    assert "No change" in result.stdout
