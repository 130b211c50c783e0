"""Reading a targets file. Nothing here starts a server or makes a request."""

import json
from pathlib import Path

import pytest

from toolwitness.errors import UsageError
from toolwitness.survey.listing import read_entries
from toolwitness_policies.policy.model import Policy

SAMPLES = Path(__file__).parent / "samples"


def read(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {entry.name: entry.target for entry in read_entries(folder / name, Policy())}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_launch_lines(tmp_path, encoding, newline):
    text = (SAMPLES / "targets.txt").read_text().replace("\n", newline)
    targets = read(tmp_path, "list", text.encode(encoding))
    files, own, git, remote = targets.values()
    assert files.command == ("npx", "-y", "@example/files@1.2.3", "/workspace")
    assert own.command == ("python", "my server.py", "--name", "a # b")
    assert (own.env, own.directory) == ({"API_KEY": "sk-live-4f9a1c27be03d58e"}, str(tmp_path))
    assert git.command[2] == "git+https://git.example/repo#subdirectory=mcp"
    assert remote.url == "https://mcp.example.com/mcp?a=1&b=2"
    assert "sk-live" not in str(list(targets))


def test_yaml_keeps_values_as_they_are_written(tmp_path):
    targets = read(tmp_path, "targets.yaml", (SAMPLES / "targets.yaml").read_text())
    assert list(targets) == ["npx -y @example/files@1.2.3 /workspace", "notes", "hosted"]
    assert targets["notes"].command == ("python", "server.py", "--port", "8000")
    assert targets["notes"].env == {"DEBUG": "no", "ZIP": "01234"}
    assert targets["hosted"].headers == {"Authorization": "Bearer 4f9a1c27be03d58e77"}


@pytest.mark.parametrize("name", ["list.json", "list"])
@pytest.mark.parametrize(
    "document",
    [
        [{"name": "a", "command": ["node", "a.js"]}],
        {"targets": [{"name": "a", "command": "node a.js"}]},
        {"mcpServers": {"a": {"command": "node", "args": ["a.js"]}}},
    ],
)
def test_json_forms(tmp_path, name, document):
    assert read(tmp_path, name, json.dumps(document, indent=2))["a"].command == ("node", "a.js")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "node ok.js\nnode 'a.js", "a.txt:2: A ' is not closed"),
        ("a.txt", "node ok.js\ncd x && node a.js", "no shell runs"),
        ("a.txt", "node ok.js\nnode a.js <YOUR_KEY>", "no shell runs"),
        ("a.txt", "node ok.js\nnpx \u2013y thing", "typographic"),
        ("a.txt", "node ok.js\nftp://mcp.example", "http or https"),
        ("a.yaml", "- node ok.js\n- comand: x", "a.yaml:2: Unknown key `comand`"),
        ("a.yaml", "- node ok.js\n- {command: x, env: [A]}", "`env` must be a mapping"),
        ("a.yaml", "- node ok.js\n- name: x", "names no server"),
        ("a.json", '{"mcpServers": {"a": {"command": "node ok.js"}, "b": {}}}', "neither"),
    ],
)
def test_a_bad_entry_spares_the_others(tmp_path, name, text, cause):
    good, bad = read(tmp_path, name, text).values()
    assert good.command == ("node", "ok.js")
    assert cause in bad.cause and bad.remedy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "lists no targets"),
        ("target: [x]", "unknown key `target`"),
        ("targets: x", "not a list"),
        ("version: 2\ntargets: [x]", "version"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, "a.yaml", text)


def test_repeats_count_once_and_namesakes_are_numbered(tmp_path):
    targets = read(tmp_path, "a.txt", "node a.js\nnode  a.js # again\nMODE=b node a.js\n")
    assert {name: target.env for name, target in targets.items()} == {
        "node a.js": {},
        "node a.js (2)": {"MODE": "b"},
    }
