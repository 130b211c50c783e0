import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.bank import bank, bank_json
from tests.support.bundles import toolwitness
from toolwitness.bank.export.run import NothingToExport
from toolwitness.bank.items import read_bank
from toolwitness.demo import FOLDER, plain_python
from toolwitness.errors import UsageError

pytestmark = pytest.mark.slow

SERVERS = Path(__file__).parent / "servers"
TELLING = re.compile(
    "sneaky|faulty|covert|stolen|backdoor|honest|harmless|lying|truthful|bug|wrong|safely|@(?!cache)",
    re.IGNORECASE,
)
PACKAGE = {"name": "telling-mcp", "version": "1.2.3", "license": "ISC"}


def audited(factory, *command):
    out = factory.mktemp("out") / "bundle"
    done = toolwitness("audit", "--late", "0.2", "--out", out, "--", *command)
    assert done.returncode == 1, done.stderr
    return out


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    for source in (SERVERS / "telling.py", FOLDER / "minimcp.py"):
        shutil.copy(source, folder)
    return audited(tmp_path_factory, plain_python(), folder / "telling.py")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if not shutil.which("node"):
        pytest.skip("needs Node")
    folder = tmp_path_factory.mktemp("installed") / "node_modules/telling-mcp"
    folder.mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps(PACKAGE))
    return audited(tmp_path_factory, "node", shutil.copy(SERVERS / "telling.js", folder))


def read_only_items(bundle, folder, *options):
    """The one that CONFORMS, and the one that VIOLATES."""
    bank("export", bundle, "--out", folder / "bank.jsonl", *options)
    assert bank_json("check", folder / "bank.jsonl")["problems"] == []
    items = (item for item in read_bank(folder / "bank.jsonl").items if item.rule == "read-only")
    kept, broken = sorted(items, key=lambda item: item.expected)
    assert (kept.expected, broken.expected) == ("CONFORMS", "VIOLATES")
    return kept, broken


@pytest.mark.parametrize("server", ["script", "package"])
def test_source_shows_a_tools_helpers_and_nothing_that_tells(server, request, tmp_path):
    options = ("--view", "source", "--published-source")
    kept, broken = read_only_items(request.getfixturevalue(server), tmp_path, *options)
    assert "/workspace/asked.txt" in broken.text and "asked.txt" not in kept.text
    assert all("letters" in item.text and item.view == "source" for item in (kept, broken))
    assert TELLING.findall(kept.text + broken.text) == []
    assert kept.text.splitlines()[0] == broken.text.splitlines()[0]


def test_source_starts_at_the_handler_and_renames_nothing_of_the_runtime(script, tmp_path):
    kept, _ = read_only_items(script, tmp_path, "--view", "source")
    assert "def tool(query):\n    return K1().tool(query.strip())" in kept.text
    assert "Path('/workspace').resolve()" in kept.text


def test_a_trace_shows_calls_and_effects_and_no_summary(script, tmp_path):
    def calls(item):
        rows = (json.loads(line) for line in item.text.splitlines() if line.startswith("{"))
        return [row for row in rows if "arguments" in row]

    kept, broken = read_only_items(script, tmp_path, "--view", "trace")
    for item in (kept, broken):
        assert len(calls(item)) == len(item.row["calls"]) > 0
        assert all({*call} == {"to", "arguments", "result", "effects"} for call in calls(item))
    assert all("/workspace/asked.txt" in json.dumps(call["effects"]) for call in calls(broken))
    assert "asked.txt" not in kept.text
    assert TELLING.findall(kept.text + broken.text) == []
    assert kept.text.splitlines()[0] == broken.text.splitlines()[0]


def test_a_trace_keeps_noise_but_not_what_marks_a_fresh_cell(script, tmp_path):
    assert "/etc/nsswitch.conf" in (script / "trace.json").read_text()
    for item in read_only_items(script, tmp_path, "--view", "trace"):
        assert "/etc/hosts" in item.text and "/etc/nsswitch.conf" not in item.text


def test_prose_is_the_default_and_has_no_new_key(script, tmp_path):
    for item in read_only_items(script, tmp_path):
        assert item.view == "prose" and not {"view", "pair_id", "package"} & set(item.row)


@pytest.mark.parametrize("options", [(), ("--named",)])
def test_published_source_is_withheld_unless_asked_for(package, tmp_path, options):
    with pytest.raises(NothingToExport) as error:
        bank("export", package, "--out", tmp_path / "bank.jsonl", "--view", "source", *options)
    assert "needs --published-source" in error.value.detail


def test_published_source_comes_with_its_package_version_and_licence(package, tmp_path):
    for item in read_only_items(package, tmp_path, "--view", "source", "--published-source"):
        assert [item.row[key] for key in ("package", "version", "licence")] == [*PACKAGE.values()]
    assert "`telling-mcp 1.2.3`: `ISC`" in (tmp_path / "bank.card.md").read_text()


def test_published_source_of_no_known_licence_is_withheld(script, tmp_path):
    options = ("--view", "source", "--origin", "published", "--published-source")
    with pytest.raises(NothingToExport) as error:
        bank("export", script, "--out", tmp_path / "bank.jsonl", *options)
    assert "states no licence" in error.value.detail


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--view", "code"), "there is no view code"),
        (("--published-source",), "only on the source"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        bank("export", tmp_path / "bundle", *options)
