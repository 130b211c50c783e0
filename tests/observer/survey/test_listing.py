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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# Ours\n\n- `node a.js --x 1,2`\n- [x] npx -y b # new\n"),
        ("a.txt", "* node a.js --x 1,2\n2. `npx -y b`\n"),
        ("a.md", "```yaml\n- command: node a.js --x 1,2\n- npx -y b\n```\n"),
        ("a.txt", "```sh\n$ node a.js --x 1,2\n(env) me@desk:~/x$ npx -y b\n```\n"),
        ("a.txt", "PS C:\\my work> node a.js --x 1,2\n% npx -y b\n"),
        ("a.csv", 'Name,Command,Notes\na,"node a.js --x 1,2",ours\n,,\nb, npx -y b\n'),
        ("a.txt", "command;args\nnode;a.js --x 1,2\nnpx;-y b\n"),
        ("a.tsv", "name\tcommand\na\tnode a.js --x 1,2\nb\tnpx -y b\n"),
        ("a.csv", '"node a.js --x 1,2"\nnpx -y b\n'),
    ],
)
def test_a_list_as_people_write_it(tmp_path, name, text):
    commands = [target.command for target in read(tmp_path, name, text).values()]
    assert commands == [("node", "a.js", "--x", "1,2"), ("npx", "-y", "b")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "node a\n<<<<<<< HEAD\nnode b\n=======\nnode c\n>>>>>>> x", ":2: .*conflict"),
        ("a.csv", "a,node a.js\n", ":1: .*no header"),
        ("a.csv", "name,command\na,node a.js --x 1,2", ":2: .*no header"),
        ("a.csv", "command,version\nnpx a,2", ":1: the column `version`"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_line(tmp_path, name, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, name, text)


@pytest.mark.parametrize(
    "line", ["Our servers", "notes: npx a", "notes,npx a", "notes\tnpx a", "* [a](https://a.test)"]
)
def test_text_is_not_taken_for_a_command(tmp_path, line):
    _, bad = read(tmp_path, "a.txt", f"node ok.js\n{line}").values()
    assert bad.cause.startswith("a.txt:2: This reads as text")
