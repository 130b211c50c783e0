"""A stored run, judged under other terms."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.bundles import toolwitness
from tests.support.finishing import finish
from tests.support.stored import unpack
from toolwitness.bundle.read import read_bundle
from toolwitness.cli.app import app
from toolwitness.finish.output import Output


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("sample"), "bundle")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def claims(*arguments):
    report = json.loads(run("report", *arguments, "--format", "json").stdout)
    return {claim["id"]: claim for claim in report["claims"]}


def test_it_can_be_judged_under_another_policy(bundle, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("scope: {hosts: [other.example.com]}\nseverity: {read-only: low}")
    judged = claims(bundle, "--policy", policy)
    assert judged["sync_status/egress-scope"]["verdict"] == "VIOLATES"
    assert judged["list_notes/read-only"]["severity"] == "low"
    assert f"--policy {policy}" in judged["sync_status/egress-scope"]["repeat"]
    allowed = claims(bundle, "--allow-host", "sync.example.com")
    assert allowed["sync_status/egress-scope"]["verdict"] != "VIOLATES"


def test_a_bad_policy_is_bad_usage(bundle, tmp_path):
    (tmp_path / "policy.yaml").write_text("scop: {}")
    done = toolwitness("report", bundle, "--policy", tmp_path / "policy.yaml")
    assert (done.returncode, "scope" in done.stderr) == (2, True)


def test_a_change_against_a_baseline_stays_in_the_bundle(bundle, tmp_path):
    (tmp_path / "baseline.yaml").write_text("tools: {count_words: {digest: 'sha256:00'}}")
    finish([read_bundle(bundle)], Output(out=tmp_path / "b", baseline=tmp_path / "baseline.yaml"))
    assert claims(tmp_path / "b")["count_words/stable-manifest"]["verdict"] == "VIOLATES"
    assert "description_drift" in (tmp_path / "b/binding/count_words/summary.md").read_text()


def test_a_page_with_other_verdicts_is_written_beside_the_bundle(tmp_path):
    bundle = unpack(tmp_path, "bundle")
    page, policy = tmp_path / f"{bundle.name}.report.html", tmp_path / "policy.yaml"
    policy.write_text("scope: {hosts: [other.example.com]}")
    done = toolwitness("report", bundle, "--policy", policy, cwd=tmp_path)
    assert f"The page to pass on is {page.name}" in done.stderr
    assert "other.example.com" in page.read_text()
    assert toolwitness("verify", bundle).returncode == 0

    toolwitness("report", bundle, cwd=tmp_path)
    assert "other.example.com" not in page.read_text()

    page.write_text("The user's own.")
    done = toolwitness("report", bundle, "--policy", policy, cwd=tmp_path)
    assert "was left alone" in done.stderr and page.read_text() == "The user's own."
