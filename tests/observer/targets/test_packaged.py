"""A registry's server.json, and MCP bundles."""

import hashlib
import io
import json
import stat
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.grading import listening
from toolwitness.errors import UsageError
from toolwitness.targets.packaged import archive
from toolwitness.targets.selection import select_targets
from toolwitness_sandbox.markers import find_markers

NPM = {"registryType": "npm", "identifier": "@example/notes", "version": "1.0.0"}
REMOTE = {"type": "streamable-http", "url": "https://mcp.example.test/mcp"}
MANIFEST = {
    "manifest_version": "0.3",
    "name": "notes",
    "version": "1.2.0",
    "author": {"name": "Example", "url": "https://example.test"},
    "server": {
        "type": "node",
        "mcp_config": {
            "command": "node.exe",
            "args": ["${__dirname}/main.js", "${user_config.dirs}", "--size=${user_config.size}"],
            "env": {"KEY": "${user_config.key}", "PROXY": "${user_config.proxy}"},
            "platform_overrides": {"linux": {"command": "node"}},
        },
    },
    "user_config": {
        "dirs": {"type": "directory", "multiple": True, "default": ["${HOME}/a", "${DESKTOP}"]},
        "size": {"type": "number", "required": True},
        "key": {"type": "string", "required": True, "sensitive": True},
        "proxy": {"type": "string"},
    },
}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLWITNESS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def entry(tmp_path):
    def read(*packages, servers=(), remotes=(REMOTE,)):
        document = {"name": "com.example/notes", "packages": packages, "remotes": remotes}
        document["repository"] = {"url": "https://code.example.test/notes"}
        (tmp_path / "server.json").write_text(json.dumps(document))
        (target,) = select_targets(config=tmp_path / "server.json", servers=servers)
        return target

    return read


def zipped(*members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("manifest.json", json.dumps(MANIFEST))
        for name, content in members:
            file.writestr(name, content)
    return data.getvalue()


def bundle(tmp_path, data):
    (tmp_path / "notes.mcpb").write_bytes(data)
    return select_targets(config=tmp_path / "notes.mcpb")[0]


def test_required_settings_get_stand_ins_by_their_format(entry):
    arguments = [
        {"type": "named", "name": "--dir", "format": "filepath", "isRequired": True},
        {"type": "named", "name": "--db", "format": "filepath", "isRequired": True},
        {"type": "named", "name": "--quiet", "format": "boolean", "default": "true"},
        {"type": "named", "name": "--left-out"},
        {"type": "positional", "value": "{n}-{free}", "variables": {"n": {"format": "number"}}},
    ]
    variables = [
        {"name": "NOTES_KEY", "isSecret": True, "isRequired": True, "value": "typed-in"},
        {"name": "MODE", "isRequired": True, "choices": ["zippiest", "slow"]},
        {"name": "OPTIONAL_KEY", "isSecret": True},
    ]
    target = entry(NPM | {"packageArguments": arguments, "environmentVariables": variables})
    assert target.command == (
        *("npx", "@example/notes@1.0.0", "--dir", "/workspace"),
        *("--db", "/workspace/data.db", "--quiet", "10-{free}"),
    )
    assert target.env.keys() == {"NOTES_KEY", "MODE"}
    assert find_markers(target.env["NOTES_KEY"]) and target.env["MODE"] == "zippiest"
    assert target.url is None and "remote" in target.notices[-1]


def test_one_package_is_chosen_and_the_others_by_their_type(entry):
    image = {"registryType": "oci", "identifier": "acme/notes", "version": "1.0.0"}
    pypi = {"registry_type": "pypi", "identifier": "notes", "version": "1.0.0"}
    assert entry(image, pypi).command == ("uvx", "notes@1.0.0")
    assert entry(image, pypi, servers=["oci"]).image == "acme/notes:1.0.0"
    assert entry(image, servers=["remote"]).url == REMOTE["url"]
    with pytest.raises(UsageError, match=r"no package to start here.*\n--server takes: remote"):
        entry({"registryType": "nuget", "identifier": "Notes"})


def test_a_private_registry_is_not_swapped_for_the_public_one(entry):
    target = entry(NPM | {"registryBaseUrl": "https://packages.example.test"})
    assert "--registry=https://packages.example.test" in target.command


def test_a_package_that_listens_is_reached_at_its_url(entry):
    transport = {"type": "streamable-http", "url": "http://localhost:{port}/mcp"}
    port = {"type": "named", "name": "--port", "format": "number"}
    target = entry(NPM | {"transport": transport, "packageArguments": [port]})
    assert (target.http, target.command[-1]) == ("http://localhost:8080/mcp", "8080")


def test_a_malformed_entry_names_the_place(entry):
    with pytest.raises(UsageError, match=r"not a valid server.json: packages.0.identifier"):
        entry({"registryType": "npm"})


def test_an_unknown_type_and_a_nameless_option_are_refused(entry):
    with pytest.raises(UsageError, match="only of the type 'NPM'"):
        entry(NPM | {"registryType": "NPM"})
    with pytest.raises(UsageError, match="named argument has no name"):
        entry(NPM | {"packageArguments": [{"type": "named", "default": "8000"}]})


def test_a_bundle_is_launched_as_its_manifest_says(tmp_path):
    target = bundle(tmp_path, zipped(("main.js", "// main")))
    node, script, *rest = target.command
    assert (node, Path(script).read_text()) == ("node", "// main")
    assert rest == ["/home/user/a", "/home/user/Desktop", "--size=10"]
    assert list(target.env) == ["KEY"] and find_markers(target.env["KEY"])
    assert target.packages == {"notes": "1.2.0"}


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "/out", link("out")], ids=str)
def test_a_member_that_leaves_the_folder_is_refused(tmp_path, name):
    with pytest.raises(UsageError, match="leads out of its folder"):
        bundle(tmp_path, zipped((name, "..")))
    assert not [*tmp_path.rglob("out")] and not [*tmp_path.rglob("manifest.json")]


def test_a_bundle_past_a_limit_or_cut_short_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="cannot be unpacked"):
        bundle(tmp_path, zipped()[:-30])
    monkeypatch.setattr(archive, "MAX_UNPACKED", 1 << 20)
    with pytest.raises(UsageError, match="unpacks to more than 1 MiB"):
        bundle(tmp_path, zipped(("zeros", bytes(2 << 20))))


def test_a_fetched_bundle_must_have_its_hash(entry):
    data = zipped(("main.js", ""))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(data)

    with listening(Handler) as origin:
        package = {"registryType": "mcpb", "identifier": f"{origin}/notes.mcpb"}
        target = entry(package | {"fileSha256": hashlib.sha256(data).hexdigest()})
        assert target.command[0] == "node"
        with pytest.raises(UsageError, match="not its fileSha256"):
            entry(package | {"fileSha256": "0" * 64})
        with pytest.raises(UsageError, match="has no fileSha256"):
            entry(package)
    with pytest.raises(UsageError, match="not at an https address"):
        entry({"registryType": "mcpb", "identifier": "file:///notes.mcpb", "fileSha256": "0"})
