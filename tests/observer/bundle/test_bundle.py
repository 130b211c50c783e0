import errno
import json
import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.audits import HOSTILE, audit_full_of, audit_of, claim, outcome_of
from tests.support.inert import assert_inert
from tests.support.schemas import assert_bundle_matches_schemas, published_schemas
from toolwitness.bundle import folder as folders
from toolwitness.bundle.manifest import DamagedManifest, manifest_of, read_manifest
from toolwitness.bundle.read import read_bundle, read_bundles, read_unaudited
from toolwitness.bundle.schemas import schemas
from toolwitness.bundle.write import write_bundle
from toolwitness.cli.app import app
from toolwitness.errors import CannotRun, UsageError
from toolwitness.review.outcome import Unaudited
from toolwitness.settings import Target
from toolwitness_policies.digest import digest
from toolwitness_policies.policy.model import Policy

AUDIT = audit_full_of("word")
UNAUDITED_VERSION_1 = {
    "format": "toolwitness.unaudited/1",
    "servers": [
        {
            "name": "broken",
            "exit_code": 3,
            "cause": "It did not start.",
            "remedy": "Mend it.",
            "detail": "its last words",
        }
    ],
}


@pytest.fixture
def bundle(tmp_path):
    write_bundle(outcome_of(AUDIT), tmp_path / "bundle")
    return tmp_path / "bundle"


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def verify(*arguments):
    result = CliRunner().invoke(app, ["verify", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def reseal(folder):
    files = contents(folder)
    del files["manifest.json"]
    (folder / "manifest.json").write_bytes(manifest_of(files).encode())


def test_an_audit_comes_back_exactly(tmp_path):
    tools = {"*": {"expect": {"read_only": True}}, "a": {"scope": {"hosts": []}}}
    policy = Policy.model_validate({"tools": tools, "stubs": [{"url": "*", "json": {"a": None}}]})
    audit = replace(audit_full_of(HOSTILE), policy=policy)
    write_bundle(outcome_of(audit), tmp_path / "new/bundle")
    again = read_bundle(tmp_path / "new/bundle")
    assert again == audit
    assert again.policy.for_tool("a") == policy.for_tool("a")
    assert_bundle_matches_schemas(tmp_path / "new/bundle")
    (summary,) = tmp_path.rglob("summary.md")
    assert_inert(summary.read_text(), "markdown")


def test_the_published_schemas_are_current():
    for name, schema in schemas().items():
        remedy = "run: python -m toolwitness.bundle.schemas schemas"
        assert published_schemas().get(name) == schema, remedy


def test_tool_names_cannot_choose_paths(tmp_path):
    names = ["../../up", "/abs", "Same", "same", ".", "nul"]
    write_bundle(outcome_of(audit_of(*(claim(f"{n}/x") for n in names))), tmp_path / "b")
    assert os.listdir(tmp_path) == ["b"]
    made = sorted(os.listdir(tmp_path / "b/binding"))
    assert made == ["Same", "abs", "nul-2", "same-2", "unnamed", "up"]


def test_one_changed_byte_in_any_file_is_named(bundle):
    assert verify(bundle)[0] == 0
    for name, data in contents(bundle).items():
        at = random.Random(name).randrange(len(data))
        (bundle / name).write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        code, output = verify(bundle)
        assert code == 1
        assert output.count("FAILED") == 1
        assert f"FAILED {bundle / name} " in output
        (bundle / name).write_bytes(data)


def test_no_byte_of_the_manifest_can_change_unseen(bundle):
    data = (bundle / "manifest.json").read_bytes()
    # The entries in the middle are like those at either end.
    for at in (*range(250), *range(len(data) - 150, len(data))):
        other = b"\t" if data[at : at + 1].isspace() else bytes([data[at] ^ 1])
        (bundle / "manifest.json").write_bytes(data[:at] + other + data[at + 1 :])
        with pytest.raises(DamagedManifest, match=r"manifest\.json"):
            read_manifest(bundle)


def test_missing_added_and_linked_files_are_named(bundle, tmp_path):
    (bundle / "trace.json").unlink()
    (bundle / "extra.txt").write_text("x")
    (bundle / "policy.json").rename(tmp_path / "policy.json")
    (bundle / "policy.json").symlink_to(tmp_path / "policy.json")
    code, output = verify(bundle)
    assert code == 1
    for line in ("trace.json is missing", "extra.txt is not in", "policy.json is not a regular"):
        assert line in output


def test_a_digest_from_elsewhere_shows_a_resealed_bundle(bundle):
    digest = verify(bundle)[1].split()[-1]
    assert verify(bundle, "--digest", digest)[0] == 0
    (bundle / "report.html").write_text("all is well")
    reseal(bundle)
    assert (verify(bundle)[0], verify(bundle, "--digest", digest)[0]) == (0, 1)


@pytest.mark.parametrize("name", ["trace.json", "manifest.json"])
def test_a_truncated_bundle_is_explained(bundle, name):
    os.truncate(bundle / name, 100)
    with pytest.raises(UsageError, match=f"{name} is cut short"):
        read_bundle(bundle)
    assert verify(bundle)[0] == 1


@pytest.mark.parametrize("name", ["manifest.json", "trace.json"])
def test_a_newer_format_is_explained(bundle, name):
    data = json.loads((bundle / name).read_text())
    (bundle / name).write_text(json.dumps(data | {"format": data["format"][:-1] + "2"}))
    if name != "manifest.json":
        reseal(bundle)
    with pytest.raises(UsageError, match=r"has the format .*/2; .*\n.*Upgrade"):
        read_bundle(bundle)


@pytest.mark.parametrize("text", ["[]", "{", '{"format": "toolwitness.trace/1"}', "[" * 100_000])
def test_a_malformed_file_is_explained(bundle, text):
    (bundle / "trace.json").write_text(text)
    reseal(bundle)
    with pytest.raises(UsageError, match=r"trace\.json is malformed"):
        read_bundle(bundle)


def test_what_is_no_bundle_is_explained(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        read_bundle(tmp_path / "absent")
    with pytest.raises(UsageError, match=r"has no manifest\.json"):
        read_bundle(tmp_path)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_bundle_replaces_a_bundle_whole(bundle, platform, monkeypatch):
    monkeypatch.setattr(folders.sys, "platform", platform)
    write_bundle(outcome_of(audit_of(claim("other/x"))), bundle)
    assert os.listdir(bundle / "binding") == ["other"]
    assert os.listdir(bundle.parent) == ["bundle"]


def test_nothing_of_the_users_is_replaced(bundle, tmp_path):
    (bundle / "my-notes.md").write_text("mine")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/manifest.json").write_text('{"name": "an extension"}')
    before = contents(tmp_path)
    for folder in (bundle, tmp_path / "app", tmp_path):
        with pytest.raises(UsageError, match="cannot write a bundle"):
            write_bundle(outcome_of(AUDIT), folder)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_old_bundle(bundle, monkeypatch):
    before, write = contents(bundle.parent), Path.write_bytes

    def fill_up(path, data):
        if path.name == "trace.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(UsageError, match="No space left"):
        write_bundle(outcome_of(audit_of()), bundle)
    assert contents(bundle.parent) == before


def test_a_remote_servers_effects_are_unavailable_and_its_transport_is_recorded(tmp_path):
    audit = audit_of(claim("word/input-schema"), target=Target(url="https://mcp.test/mcp"))
    server = replace(audit.trace.server, transport="http", remote=True)
    audit = replace(audit, trace=replace(audit.trace, server=server, runs=AUDIT.trace.runs))
    write_bundle(outcome_of(audit), tmp_path)
    files = {p.stem: json.loads(p.read_text()) for p in tmp_path.rglob("*.json")}
    assert files["transport-context"]["endpoint"] == "https://mcp.test/mcp"
    cell = files["binding-cell"]
    assert (cell["capture_status"], cell["outcome"]) == ("unavailable", "inconclusive")
    assert cell["visible_tool_set_digest"] == digest(files["context-descriptor-set"]["descriptors"])
    assert {each["status"] for each in files["audit"]["sensors"]} == {"unavailable"}
    assert_bundle_matches_schemas(tmp_path)


def test_a_sensors_fault_is_recorded(bundle):
    sensors = json.loads((bundle / "audit.json").read_text())["sensors"]
    assert sensors[0] == {"sensor": "state", "status": "faulty", "faults": {"word": 1}}
    assert {each["status"] for each in sensors[1:]} == {"healthy"}


def test_several_servers_get_a_bundle_each(tmp_path):
    audits = [replace(AUDIT, target=Target(name=name)) for name in ("one", "two")]
    write_bundle(outcome_of(*audits), tmp_path)
    assert read_bundles(tmp_path) == {tmp_path / "one": audits[0], tmp_path / "two": audits[1]}
    assert verify(tmp_path)[0] == verify(tmp_path / "two")[0] == 0
    with pytest.raises(UsageError, match="several servers"):
        read_bundle(tmp_path)


def test_report_still_fails_for_a_server_that_could_not_be_audited(tmp_path):
    broken = Unaudited("broken", CannotRun("It did not start.", "Mend it.", "its last words"))
    write_bundle(replace(outcome_of(AUDIT), unaudited=(broken,)), tmp_path)
    assert json.loads((tmp_path / "unaudited.json").read_text()) == UNAUDITED_VERSION_1
    (stored,) = read_unaudited(tmp_path)
    assert (stored.name, repr(stored.error)) == ("broken", repr(broken.error))
    result = CliRunner().invoke(app, ["report", str(tmp_path), "--format", "json"])
    assert [error["name"] for error in json.loads(result.stdout)["errors"]] == ["broken"]


def test_a_listed_server_without_a_bundle_is_not_passed_over(tmp_path):
    (tmp_path / "manifest.json").write_bytes(manifest_of({}, ("one",)).encode())
    with pytest.raises(UsageError, match="lacks the bundle of its server one"):
        read_bundles(tmp_path)
