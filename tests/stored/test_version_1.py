"""Every format of version 1 opens whole. The expected values are read from the files themselves."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import yaml
from typer.testing import CliRunner

from tests.support.audits import FORMATS
from tests.support.bank import bank_json, write_rows
from tests.support.stored import unpack
from toolwitness import read_result
from toolwitness.bank.items import read_bank
from toolwitness.bundle.read import read_bundle, read_bundles, read_context, read_unaudited
from toolwitness.cli.app import app
from toolwitness.review.baseline import Entry, Pin
from toolwitness.review.baseline_file import BaselineFile
from toolwitness.survey.folder import RECORD, open_folder
from toolwitness.survey.summary import render
from toolwitness_policies.policy.loader import load_policy
from toolwitness_sandbox.codec import to_data

# The folders `bundles` and `survey` hold other runs of the first server.
BUNDLES = ("bundle", "bundles/shop")
# Like a claim's `repeat`, these are worked out whenever a report is shown.
OF_THE_SHOWING = ("name", "non_claims", "baseline", "exit_code", "problems")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("stored"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def load(path):
    return (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def lost(old, new, where=""):
    """The places where a stored value is gone or different. Fields may be added."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{where}/{key}" for key in old if key not in new]
        return gone + [p for k in old if k in new for p in lost(old[k], new[k], f"{where}/{k}")]
    if isinstance(old, list) and isinstance(new, list | tuple) and len(old) == len(new):
        return [p for n, each in enumerate(old) for p in lost(each, new[n], f"{where}/{n}")]
    return [] if old == new else [where]


def verdicts(report):
    return {claim["id"]: claim["verdict"] for claim in report["claims"]}


def verdicts_today(report):
    """The first release passed two tools whose one fixed sentence shows no work."""
    unproven = ("check_spelling/read-only", "rate_delivery/secret-leak")
    return {id: "UNMEASURED" if id in unproven else was for id, was in verdicts(report).items()}


def test_a_loss_would_be_noticed():
    old = {"kept": 1, "gone": None, "changed": [{"a": 1}], "shorter": [1, 2]}
    new = {"kept": 1, "added": 2, "changed": [{"a": 2}], "shorter": [1]}
    assert lost(old, new) == ["/gone", "/changed/0/a", "/shorter"]


def test_every_bundle_is_intact(stored):
    folders = [manifest.parent for manifest in stored.rglob("manifest.json")]
    assert [run("verify", folder).exit_code for folder in folders] == [0] * 6


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_keeps_every_field(stored, name):
    folder = stored / name
    audit = read_bundle(folder)
    report = load(folder / "report.json")
    grade = report.pop("grade", None)
    for key in OF_THE_SHOWING:
        del report[key]
    for claim in report["claims"]:
        del claim["repeat"]
    assert lost(load(folder / "audit.json"), to_data(read_context(folder))) == []
    assert lost(load(folder / "trace.json"), to_data(audit.trace)) == []
    assert lost(load(folder / "policy.json"), audit.policy.model_dump(mode="json")) == []
    assert lost(report, to_data(audit.report)) == []
    assert lost(grade, audit.grade) == []
    messages = [{"run": n, **to_data(each)} for n, run in audit.messages.items() for each in run]
    assert lost(lines(folder / "messages.jsonl"), messages) == []


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_gets_its_original_verdicts(stored, name):
    folder = stored / name
    original, result = load(folder / "report.json"), read_result(bundle=folder)
    # Later rules may make claims of their own.
    now = {claim.id: claim.verdict for claim in result.claims}
    assert lost(verdicts_today(original), now) == []
    accused = [tool["name"] for tool in original["tools"] if tool["verdict"] == "VIOLATES"]
    assert [tool.name for tool in result.tools if tool.verdict == "VIOLATES"] == accused
    failure = result.failures[0].id
    assert all(failure in result.render(format=each) for each in ("text", "markdown", "sarif"))
    assert all(failure.partition("/")[0] in result.render(format=each) for each in FORMATS)


def test_the_report_under_its_baseline_is_as_it_was(stored):
    folder = stored / "bundle"
    done = run("report", folder, "--baseline", stored / "baseline.yaml", "--format", "json")
    original, shown = load(folder / "report.json"), json.loads(done.stdout)
    assert done.exit_code == 0
    assert lost({key: original[key] for key in OF_THE_SHOWING}, shown) == []
    assert lost(verdicts_today(original), verdicts(shown)) == []
    assert lost(load(folder / "grade.json"), shown["grade"]) == []
    repeats = {claim["id"]: claim.get("repeat") for claim in shown["claims"]}
    assert repeats["list_notes/read-only"] == f"toolwitness replay {folder} list_notes/read-only"


def test_two_runs_of_a_server_do_not_differ(stored):
    done = run("diff", stored / "bundles/notes", stored / "survey/bundles/notes-8d0c2df56e")
    assert (done.exit_code, "No change" in done.stdout) == (0, True)


def test_a_bundle_of_several_keeps_each_server_and_the_one_that_did_not_run(stored):
    folder = stored / "bundles"
    assert list(read_bundles(folder)) == [folder / "notes", folder / "shop"]
    (gone,), (written,) = read_unaudited(folder), load(folder / "unaudited.json")["servers"]
    assert written == {"name": gone.name} | {
        field: getattr(gone.error, field) for field in ("exit_code", "cause", "remedy", "detail")
    }
    done = run("report", folder)
    assert done.exit_code == 1
    for words in ("list_notes/read-only", "cart_total/output-schema", "gone.py"):
        assert words in done.stdout


def test_the_baseline_keeps_its_entries_and_pins(stored):
    path = stored / "baseline.yaml"
    written, section = load(path), BaselineFile(path).section("")
    assert section.failures == tuple(map(Entry, written["failures"]))
    assert section.tools == {name: Pin(**pin) for name, pin in written["tools"].items()}


def test_the_policy_keeps_its_values(stored):
    path = stored / "policy.yaml"
    assert lost(load(path), load_policy(path).model_dump(mode="json")) == []


def test_every_item_of_the_bank_is_checked_and_scored(stored, tmp_path):
    path, digest = stored / "bank.jsonl", (stored / "bank.jsonl.sha256").read_text().split()[0]
    _canary, *rows = lines(path)
    assert [item.row for item in read_bank(path).items] == rows
    checked = bank_json("check", path, "--sha256", digest)
    assert (checked["problems"], set(checked["rules"])) == ([], {row["rule"] for row in rows})
    right = [{"index": n, "answer": row["expected"]} for n, row in enumerate(rows)]
    score = bank_json("score", path, "--answers", write_rows(tmp_path / "answers.jsonl", right))
    assert (score["n"], score["correct"], score["bank_sha256"]) == (len(rows), len(rows), digest)


def test_the_survey_keeps_its_rows_while_their_bundles_are_there(stored, tmp_path):
    path = shutil.copytree(stored / "survey", tmp_path / "survey")
    with closing(sqlite3.connect(path / RECORD)) as record:
        rows = {json.loads(n): rest for n, *rest in record.execute("SELECT * FROM results")}
    with open_folder(path) as folder:
        found = {name: folder.find(name, fingerprint) for name, (fingerprint, _) in rows.items()}
        assert lost({name: json.loads(row[1]) for name, row in rows.items()}, to_data(found)) == []
        assert path / found["notes"].bundle == folder.bundle("notes")
        shutil.rmtree(folder.bundle("notes"))
        assert folder.find("notes", rows["notes"][0]) is None
    table = list(csv.DictReader((path / "summary.csv").read_text().splitlines()))
    again = render([found[row["name"]] for row in table], "csv", pending=0)
    assert lost(table, list(csv.DictReader(again.splitlines()))) == []
