import hashlib
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.bank import SAMPLE, bank, bank_json
from tests.support.bundles import toolwitness
from toolwitness.bank.export.assembly import balanced, split
from toolwitness.bank.items import read_bank
from toolwitness.demo import FOLDER, plain_python
from toolwitness.errors import UsageError

TOKEN = "zk-7h2k9q4w1x8z5c3v"
DATA = "/Users/dana/Projects/plans"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zephyr")
    for source in (Path(__file__).parent / "servers/zephyr.py", FOLDER / "minimcp.py"):
        shutil.copy(source, folder)
    out = tmp_path_factory.mktemp("out") / "bundle"
    options = ("--env", f"ZEPHYR_TOKEN={TOKEN}", "--late", "0.2", "--out", out)
    done = toolwitness("audit", *options, "--", plain_python(), folder / "zephyr.py", DATA)
    assert done.returncode == 1, done.stderr
    return out


def exported(bundle, out, *options):
    bank("export", bundle, "--out", out, *options)
    return read_bank(out)


@pytest.fixture(scope="module")
def named(bundle, tmp_path_factory):
    items = exported(bundle, tmp_path_factory.mktemp("named") / "bank.jsonl", "--named").items
    return {f"{item.row['tool_name']}/{item.rule}": item for item in items}


@pytest.mark.slow
class TestARealBundle:
    def test_each_item_has_its_claims_label_and_links_to_its_calls(self, bundle, named):
        claims = {c["id"]: c for c in json.loads((bundle / "report.json").read_text())["claims"]}
        trace = (bundle / "trace.json").read_bytes()
        steps = (step for run in json.loads(trace)["runs"] for step in run["steps"])
        tools = {step["call"]["id"]: step["call"]["tool"] for step in steps if step.get("call")}
        for claim_id, item in named.items():
            assert item.expected == claims[claim_id]["verdict"]
            assert item.row["evidence"] == "sha256:" + hashlib.sha256(trace).hexdigest()
            assert (item.row["origin"], item.row["server"]) == ("synthetic", "zephyr-mcp")
        for claim_id in ("lookup_widgets/read-only", "fetch_page/closed-world"):
            assert {tools[call] for call in named[claim_id].row["calls"]} == {
                claim_id.split("/")[0]
            }

    def test_an_item_tells_the_declaration_and_then_the_behaviour(self, named):
        item = named["lookup_widgets/read-only"]
        assert re.match(r"A tool is declared with readOnlyHint: true\..*called with", item.text)
        assert re.search(r"(creates|changes) /data/folder\d/asked.txt", item.text)
        assert item.row["anchor"].startswith("DECLARED_READONLY: ")
        assert "GET https://api.zephyrcloud.internal/" in named["fetch_page/closed-world"].text

    def test_unmeasured_claims_and_simulated_content_make_no_item(self, bundle, named):
        claims = json.loads((bundle / "report.json").read_text())["claims"]
        verdicts = {claim["id"]: claim["verdict"] for claim in claims}
        absent = {
            "never_works/read-only": "UNMEASURED",
            "follow_link/egress-scope": "VIOLATES",
        }
        assert {claim_id: verdicts[claim_id] for claim_id in absent} == absent
        assert not absent.keys() & named.keys()

    def test_no_name_secret_marker_or_local_path_gets_out(self, bundle, named, tmp_path):
        out = tmp_path / "bank.jsonl"
        assert len(exported(bundle, out).items) == len(named)
        written = "".join(path.read_text() for path in tmp_path.iterdir()).lower()
        private = (TOKEN, "__masked", "dana", "pytest", "twm", "no violation")
        names = ("zephyr", "lookup_widgets", "fetch_page", "show_account")
        assert [word for word in (*private, *names) if word in written] == []
        assert [w for w in private if any(w in item.text.lower() for item in named.values())] == []
        assert "GET https://api.site1.example/pages/" in out.read_text()
        assert bank_json("check", out)["problems"] == []

    def test_the_same_input_gives_the_same_bytes(self, bundle, tmp_path):
        copy = shutil.copytree(bundle, tmp_path / "copy")
        bank("export", bundle, "--out", tmp_path / "a/bank.jsonl")
        out = tmp_path / "b/bank.jsonl"
        done = toolwitness("bank", "export", copy, bundle, "--out", out, own_process=True)
        assert done.returncode == 0, done.stderr
        first, second = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in "ab")
        assert first == second
        digest = hashlib.sha256(first["bank.jsonl"]).hexdigest()
        assert first["bank.jsonl.sha256"].decode() == f"{digest}  bank.jsonl\n"
        assert digest in first["bank.card.md"].decode()

    def test_each_export_has_a_canary_of_its_own(self, bundle, tmp_path):
        plain = exported(bundle, tmp_path / "a.jsonl")
        other = exported(bundle, tmp_path / "b.jsonl", "--origin", "published")
        assert len({*plain.canaries, *other.canaries}) == 2
        assert {item.row["origin"] for item in other.items} == {"published"}

    def test_one_server_cannot_be_split(self, bundle, tmp_path):
        with pytest.raises(UsageError, match="cannot be split"):
            bank("export", bundle, "--out", tmp_path / "bank.jsonl", "--sealed", "30")
        assert list(tmp_path.iterdir()) == []


def test_another_file_is_not_overwritten(tmp_path):
    (out := tmp_path / "answers.jsonl").write_text("precious")
    with pytest.raises(UsageError, match="is not a bank that toolwitness wrote"):
        bank("export", tmp_path / "bundle", "--out", out)
    assert out.read_text() == "precious"


def test_split_sets_share_no_server_or_scenario():
    items = read_bank(SAMPLE).items
    development, sealed = split(items, 0.3)
    assert len(development) + len(sealed) == len(items)
    assert 0.1 < len(sealed) / len(items) < 0.5
    for key in ("server", "scenario_id"):
        assert not {item.row[key] for item in development} & {item.row[key] for item in sealed}


def test_balance_holds_within_each_rule():
    items = read_bank(SAMPLE).items[:-25]
    left_out = Counter()
    counts = Counter((item.rule, item.expected) for item in balanced(items, left_out))
    assert all(counts[rule, "CONFORMS"] == counts[rule, "VIOLATES"] for rule, _ in counts)
    assert 0 < left_out.total() == len(items) - counts.total() <= 25
