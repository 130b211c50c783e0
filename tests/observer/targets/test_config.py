import json
from pathlib import Path

import pytest

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter
from toolwitness.targets.selection import select_targets
from toolwitness_sandbox.markers import find_markers

CONFIGS = Path(__file__).parent / "configs"
DESKTOP = CONFIGS / "claude_desktop_config.json"


@pytest.fixture(autouse=True)
def a_secret_in_the_environment(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "realsecret9")


def read(path, **options):
    return {target.name: target for target in select_targets(config=path, **options)}


def written(tmp_path, document):
    path = tmp_path / "mcp.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def test_claude_desktop():
    targets = read(DESKTOP)
    assert list(targets) == ["files", "search", "hosted"]
    assert targets["files"].command == ("npx", "-y", "@example/files", "/Users/zoë/Desktop")
    assert "old" in targets["files"].notices[0]
    assert targets["search"].command[-2:] == ("--limit", "5")
    assert targets["search"].env["DEBUG"] == "true"
    assert targets["hosted"].headers["Authorization"].startswith("Bearer twm")
    assert list(read(DESKTOP, servers=["old"])) == ["old"]


def test_vs_code():
    api = read(CONFIGS / "mcp.jsonc")["api"]
    assert api.command == ("node", f"{CONFIGS}/server.js", "https://api.example.test//v1")
    assert api.env["REGION"] == "eu"
    assert find_markers(api.env["A"])
    assert find_markers(api.env["B"])


def test_the_workspace_folder_of_a_file_named_with_a_tilde(monkeypatch):
    monkeypatch.setenv("HOME", str(CONFIGS))
    assert read("~/mcp.jsonc")["api"].command[1] == f"{CONFIGS}/server.js"


def test_codex():
    targets = read(CONFIGS / "config.toml", expose_credentials=True)
    assert list(targets) == ["docs", "hosted"]
    assert targets["docs"].directory == "/opt/docs"
    assert targets["docs"].env == {"DOCS_PASSWORD": "realsecret1"}
    assert targets["hosted"].headers == {"X-Region": "eu", "Authorization": "Bearer realsecret9"}


def test_claude_code_projects(tmp_path):
    def servers(word):
        return {"mcpServers": {"db": {"command": "x", "args": [word, "${NOT_SET:-5}"]}}}

    path = written(tmp_path, {**servers("user"), "projects": {"/a": servers("a"), "/b": {}}})
    commands = {name: target.command for name, target in read(path).items()}
    assert commands == {"db": ("x", "user", "5"), "/a:db": ("x", "a", "5")}


@pytest.mark.parametrize("sample", sorted(CONFIGS.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it_and_without_real_secrets(sample, encoding, tmp_path):
    copy = tmp_path / sample.name
    copy.write_bytes(sample.read_bytes())
    expected = read(copy)
    copy.write_bytes(sample.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert read(copy) == expected
    assert "realsecret" not in repr(expected)


@pytest.mark.parametrize(
    "words",
    [
        ["--token=hunter2"],
        ["--db-password", "hunter2=="],
        ["-e", "apiKey=hunter2"],
        ["postgresql://me:hunter2@db/x"],
        ["--url", "https://x.test/mcp?a=1&api_key=hunter2"],
        ["--header", "Authorization: Bearer hunter2"],
        ["--header", "X-Api-Key:hunter2"],
        ["--config", '{"nested": {"githubToken": "hunter2"}}'],
        ['HEADERS={"Authorization": "Bearer hunter2", "Version": "2"}'],
        ["Server=db;Password=hunter2;User=me"],
        ["ghp_hunter2AAAAAAAAAAAAAAAAAAAA"],
        ["https://x.test/s/hunter2Zk9xQ2b7Lm4Rt8Yw1Vc3/mcp"],
    ],
)
def test_secrets_become_decoys(words):
    filtered = " ".join(SecretFilter(keep=False).arguments(words))
    assert "hunter2" not in filtered
    assert "ghp_" not in filtered
    assert find_markers(filtered)


@pytest.mark.parametrize(
    "words",
    [
        ["@modelcontextprotocol/server-sequential-thinking@2025.7.1"],
        ["awslabs.aws-documentation-mcp-server@latest"],
        ["--from", "git+https://x.test/a@0123456789abcdef0a1b2c3d4e5f6a7b8c9d0e1f"],
        ["--max-tokens", "500", "USE_AUTH=true", "--no-auth", "/data"],
        ["/nix/store/0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d-node/bin/node"],
        ["--auth-url", "https://x.test:8443/a", "registry.test/mcp-auth:latest"],
    ],
)
def test_other_values_stay(words):
    assert SecretFilter(keep=False).arguments(words) == words


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ('{\n"mcpServers": {\n"a" {}}}', "line 3"),
        ("", "not valid JSON"),
        ([], "lists no servers"),
        ({"mcpServers": {"a": 5}}, "not a map"),
        ({"mcpServers": {"a": {}}}, "neither"),
        ({"mcpServers": {"a": {"command": "x", "args": "y"}}}, "not a list"),
        ({"mcpServers": {"a": {"command": "x", "env": {"A": []}}}}, "other than text"),
        ({"mcpServers": {"a": {"command": "x", "cwd": "~\0"}}}, "NUL"),
        ({"mcpServers": {"a": {"command": "x", "args": ["\ud800"]}}}, "not Unicode"),
        ({"mcpServers": {"a": {"url": "ws://x"}}}, "http or https"),
        ({"mcpServers": {"a": {"command": "x", "disabled": True}}}, "disabled"),
    ],
)
def test_bad_files_are_explained(document, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        read(written(tmp_path, document))


def test_a_misspelt_server():
    with pytest.raises(UsageError, match="Did you mean search"):
        read(DESKTOP, servers=["serch"])
