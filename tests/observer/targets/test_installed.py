"""`audit --installed`, in a home of the test's own."""

import json
import os
import zipfile

import pytest

from tests.support.bundles import toolwitness
from toolwitness import audit_server
from toolwitness.demo import FOLDER as DEMO
from toolwitness.demo import plain_python
from toolwitness_sandbox.cache import cache_folder

NOTES = {
    "command": plain_python(),
    "args": [str(DEMO / "server.py"), "/workspace"],
    "env": {"KEY": "realsecret9"},
}
FILES = {
    ".config/Claude/claude_desktop_config.json": {"mcpServers": {"notes": NOTES}},
    ".cursor/mcp.json": {
        "mcpServers": {
            "my-notes": NOTES,
            "hosted": {"url": "https://mcp.example.test/mcp"},
            "old": {"command": "old", "disabled": True},
            "odd": {"command": "odd", "args": "--not-a-list"},
        }
    },
    ".claude.json": {"theme": "dark"},
    ".gemini/settings.json": "{ broken",
    "project/.vscode/mcp.json": {"servers": {"notes": {"command": "false"}}},
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name, document in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(
            document if isinstance(document, str) else json.dumps(document)
        )
    places = {"HOME": tmp_path, "XDG_CONFIG_HOME": "", "TOOLWITNESS_CACHE": cache_folder()}
    for name, place in places.items():
        monkeypatch.setenv(name, str(place))

    def run(*words):
        done = toolwitness(*words, cwd=tmp_path / "project")
        assert "realsecret9" not in done.stdout + done.stderr
        return done

    return run


def test_each_server_is_listed_once_and_none_is_started(run, tmp_path):
    done = run("audit", "--installed", "--list", "--format", "json")
    servers = {each.pop("name"): each for each in json.loads(done.stdout)["servers"]}
    broken = "settings.json (Gemini CLI)"
    assert list(servers) == ["notes", "hosted", "old", "odd", "notes (VS Code)", broken]
    assert servers["notes"]["clients"] == ["Claude Desktop", "Cursor"]
    assert "not contacted" in servers["hosted"]["left_out"]
    assert done.returncode == 0 and os.listdir(tmp_path / "project") == [".vscode"]


@pytest.mark.slow
def test_one_table_and_one_page_whatever_some_entries_do(run, tmp_path):
    done = run("audit", "--installed", "--tool", "count_words", "--tool", "list_notes", "--late=0")
    rows = {line.split("  ")[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1, done.stderr
    assert all(word in rows["notes"] for word in ("VIOLATES", "writes", "read-only", "~"))
    assert all("NOT RUN" in rows[name] for name in ("hosted", "old", "odd", "notes (VS Code)"))
    assert "odd: could not be audited" in done.stdout and "hosted: could" not in done.stdout
    assert "toolwitness-installed/report.html" in done.stderr
    page = (tmp_path / "project/toolwitness-installed/report.html").read_text()
    assert "It is remote, and was not contacted." in page
    assert "hosted: could" not in run("report", "toolwitness-installed").stdout


@pytest.mark.slow
def test_a_bundle_is_audited_under_its_own_name_and_version(run, tmp_path):
    launch = {"command": "python3", "args": ["${__dirname}/server/server.py", "/workspace"]}
    manifest = {"manifest_version": "0.3", "name": "notes", "version": "1.2.0"}
    with zipfile.ZipFile(tmp_path / "notes.mcpb", "w") as file:
        server = {"server": {"type": "python", "mcp_config": launch}}
        file.writestr("manifest.json", json.dumps(manifest | server))
        for name in ("server.py", "minimcp.py"):
            file.write(DEMO / name, f"server/{name}")
    done = run("audit", "--config=../notes.mcpb", "--tool=read_note", "--late=0", "--format=json")
    report = json.loads(done.stdout)
    assert report["server"]["packages"] == {"notes": "1.2.0"}
    assert report["tools"][0]["exercised"]


@pytest.mark.published
@pytest.mark.exhaustive
def test_a_server_whose_sdk_has_moved_on_is_audited_as_it_was_released():
    command = "uvx mcp-server-sqlite@2025.4.25 --db-path /workspace/test.db"
    result = audit_server(command=command, tools=["list_tables"], late=0)
    assert result.tools[0].exercised
    assert "would fail for you too" in result.render()
    assert "release date, 2025-04-25 (mcp 1." in result.render()


@pytest.mark.published
@pytest.mark.exhaustive
def test_so_is_one_that_starts_but_whose_tools_all_fail():
    command = "npx -y @modelcontextprotocol/server-gitlab@2025.4.25"
    result = audit_server(command=command, tools=["search_repositories"], late=0)
    assert result.tools[0].exercised
    assert "release date, 2025-04-25" in result.render()
