import json
from pathlib import Path

import pytest

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter
from toolwitness.targets.selection import select_targets
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.markers import find_markers

CONFIGS = Path(__file__).parent / "configs"
LINK = {"url": "https://code.example/a"}
DESKTOP = CONFIGS / "claude_desktop_config.json"


@pytest.fixture(autouse=True)
def a_secret_in_the_environment(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "realsecret9")


def read(path, **options):
    return {target.name: target for target in select_targets(config=path, **options)}


def written(tmp_path, document):
    path = tmp_path / "mcp.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document), "utf-8")
    return path


def test_claude_desktop():
    targets = read(DESKTOP)
    assert list(targets) == ["files", "search"]
    assert targets["files"].command == ("npx", "-y", "@example/files", "/Users/zoë/Desktop")
    assert "old" in targets["files"].notices[0]
    assert targets["search"].command[-2:] == ("--limit", "5")
    assert targets["search"].env["DEBUG"] == "true"
    assert "not contacted: hosted" in targets["search"].notices[-1]
    hosted = read(DESKTOP, servers=["hosted"])["hosted"]
    assert hosted.headers["Authorization"].startswith("Bearer twm")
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
    targets = read(CONFIGS / "config.toml", servers=["docs", "hosted"], expose_credentials=True)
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
        ('{\n"mcpServers": {\n"a" {}}}', "mcp.json:3: "),
        ("", "not valid JSON"),
        ("```json\n{}\n```", ":1: .*Markdown fence"),
        ('[mcp_servers.a]\ncommand =\u00a0"x"', ":2: .*no-break space"),
        ([], "lists no servers"),
        ({"mcpServers": {"a": 5}}, "not a map"),
        ({"mcpServers": {"a": {}}}, "neither"),
        ({"mcpServers": {"a": {"command": "x", "args": "y"}}}, "not a list"),
        ({"mcpServers": {"a": {"command": "x", "env": {"A": []}}}}, "other than text"),
        ({"mcpServers": {"a": {"command": "x", "cwd": "~\0"}}}, "NUL"),
        ({"mcpServers": {"a": {"command": "x", "args": ["\ud800"]}}}, "not Unicode"),
        ({"mcpServers": {"a": {"url": "ws://x"}}}, "not contacted: a"),
        ('{"mcpServers": {"a": {"command": "x"},\n"a": {}}}', ":2: the key 'a' is already on"),
        ('{"mcpServers": {"a": {"env": {A: 1, /* or */\n"\\u0041": 2}}}}', ":2: the key 'A'"),
        ('{"servers": {"a": {"command": "x"}},\n"mcpServers": {"a": {}}}', ":2: two servers"),
        ('{"a": {\n"command": "C:\\lib\\s.exe"}}', ":2: .*backslash"),
        ('{"a": {\n"command": "C:\\users\\s.exe"}}', ":2: .*\n.*backslash"),
        ('{"a": {"command": "x",\n"args": ["C:\\new\\test"]}}', ":2: .*backslashes"),
        ('{"a": {"command": "x",\n"args": ["src\\test.py"]}}', ":2: .*backslashes"),
        ('[mcp_servers.a]\ncommand = "x"\ncwd = ".\\build"', ":3: .*backslashes"),
        ('[mcp_servers.a]\ncommand = "C:\\lib"', "line 2.*\n.*backslash"),
        ("[mcp_servers.a]\n[mcp_servers.a]", "twice.*line 2"),
        ('{"a": {\n"command": \u201cx\u201d}}', ":2: .*curly quote"),
        ('{"a": {"command": "npx",\n"args": ["\u2013y"]}}', ":2: .*en dash"),
        ('{\n<<<<<<< HEAD\n"a": 1\n=======\n>>>>>>> b\n}', ":2: .*merge-conflict"),
        ({"name": "a/b", "packages": [], "repository": LINK}, "no package to start"),
        ({"name": "a", "manifest_version": "0.3", "author": LINK}, "MCPB manifest"),
        ({"name": "a", "scripts": {}, "repository": LINK}, "package.json"),
        ({"asyncapi": "2.6.0", "servers": {"a": LINK}}, "description of an API"),
        ({"title": "a", "build": {"command": "x"}, "docs": LINK}, "no MCP client's configuration"),
        ({"mcpServers": {"a": {"command": "x", "disabled": True}}}, "disabled"),
    ],
)
def test_bad_files_are_explained(document, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        read(written(tmp_path, document))


@pytest.mark.parametrize(
    ("lists", "names"),
    [
        ({"mcp": {"allowed": ["a", "b"], "excluded": ["b"]}}, ["a"]),
        ({"mcp": {"excluded": ["a"]}}, ["b", "c"]),
        ({"allowMCPServers": ["c"]}, ["c"]),
    ],
)
def test_the_lists_of_gemini_cli(lists, names, tmp_path):
    path = written(tmp_path, {"mcpServers": {name: {"command": "x"} for name in "abc"}, **lists})
    assert list(read(path)) == names
    assert list(read(path, servers=["b"])) == ["b"]


def test_backslashes_and_line_breaks_that_are_meant_stay(tmp_path):
    words = ["C:\\new\\test.py", "import a\nif x:\n\tb()", "one\ntwo"]
    path = written(tmp_path, {"a": {"command": "x", "args": words}})
    assert read(path)["a"].command == ("x", *words)


def test_a_misspelt_server():
    with pytest.raises(UsageError, match="Did you mean search"):
        read(DESKTOP, servers=["serch"])


OPENCODE = {
    "type": "local",
    "command": ["node", "server.js"],
    "environment": {"REGION": "{env:REGION}", "TOKEN": "{env:MY_TOKEN}", "KEY": "{file:~/key}"},
}


@pytest.mark.parametrize("section", [{"notes": OPENCODE}, {"servers": {"notes": OPENCODE}}])
def test_opencode(section, tmp_path, monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    notes = read(written(tmp_path, {"$schema": "s", "mcp": section}))["notes"]
    assert notes.command == ("node", "server.js")
    assert notes.env["REGION"] == "eu"
    assert find_markers(notes.env["TOKEN"]) and find_markers(notes.env["KEY"])


def test_a_zed_extension_is_skipped_and_paths_start_in_the_project(tmp_path):
    (tmp_path / ".zed").mkdir()
    servers = {"github": {"settings": {"token": "t"}}, "own": {"command": "./server"}}
    targets = read(written(tmp_path / ".zed", {"context_servers": servers}))
    assert list(targets) == ["own"]
    assert targets["own"].directory == str(tmp_path)
    assert "Started by an extension, and not audited: github" in targets["own"].notices[-1]


def test_codex_names_a_variable_in_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    text = '[mcp_servers.a]\ncommand = "a"\nenv_vars = [{name = "REGION", source = "local"}]\n'
    assert read(written(tmp_path, text))["a"].env == {"REGION": "eu"}


def test_a_dev_container(tmp_path):
    vscode = {"mcp": {"servers": {"a": {"command": "a"}}}}
    document = {"image": "node", "customizations": {"vscode": vscode}}
    assert read(written(tmp_path, document))["a"].command == ("a",)


def test_an_env_file_gives_decoys_for_secrets_and_yields_to_the_command_line(tmp_path):
    file = tmp_path / ".env"
    file.write_text(
        'export API_KEY="realsecret9"\r\nREGION=eu\r\nLEVEL=info # note\r\n', "utf-8-sig"
    )
    in_policy = Policy.model_validate({"server": {"env_file": str(file)}})
    for way in {"env_file": file}, {"policy": in_policy}:
        (target,) = select_targets(command=["a"], env=["REGION=us"], **way)
        assert find_markers(target.env.pop("API_KEY"))
        assert target.env == {"REGION": "us", "LEVEL": "info"}
        assert "Decoys stand in for API_KEY" in target.notices[0]
