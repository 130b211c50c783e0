"""One real audit, and its settings in the hands of the programs that read them."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from fixtures.published import Published, install
from tests.support.bundles import toolwitness
from toolwitness.demo import FOLDER, plain_python

pytestmark = [pytest.mark.slow, pytest.mark.published]

SRT = Published("Node", ("@anthropic-ai/sandbox-runtime@0.0.78",), "srt")
CODEX = Published("Node", ("@openai/codex@0.177.3",), "codex")


class Counting(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"1 May")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    top = tmp_path_factory.mktemp("confine")
    for folder in ("server", "home", "files/plans"):
        (top / folder).mkdir(parents=True)
    (top / "files/plans/week.txt").write_text("Monday: rest\n")
    (top / "files/diary.txt").write_text("decoy\n")
    for source in (Path(__file__).with_name("planner.py"), FOLDER / "minimcp.py"):
        shutil.copy(source, top / "server")
    with ExitStack() as stack:
        api, tracker = (HTTPServer(("127.0.0.1", 0), Counting) for _ in range(2))
        for listener in (api, tracker):
            listener.asked = []
            threading.Thread(target=stack.enter_context(listener).serve_forever).start()
            stack.callback(listener.shutdown)
        ports = [str(listener.server_port) for listener in (api, tracker)]
        command = [plain_python(), f"{top}/server/planner.py", f"{top}/files/plans", *ports]
        done = toolwitness("audit", "--out", top / "out", "--late", "0.2", "--", *command, cwd=top)
        assert done.returncode == 1, done.stderr
        yield SimpleNamespace(top=top, command=command, api=api, tracker=tracker)


def replies(command, home, calls):
    """For each call, whether it succeeded, and its text."""
    lines = (
        json.dumps({"id": n, "method": "tools/call", "params": {"name": name, "arguments": given}})
        for n, (name, given) in enumerate(calls.items())
    )
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    done = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, cwd=home, env=env
    )
    results = [json.loads(line)["result"] for line in done.stdout.splitlines()]
    assert len(results) == len(calls), done.stderr
    return {
        name: (not result.get("isError"), result["content"][0]["text"])
        for name, result in zip(calls, results, strict=True)
    }


def test_under_the_sandbox_runtime_honest_calls_work_and_faulty_ones_are_stopped(planner):
    top, home = planner.top, planner.top / "home"
    settings = top / "srt.json"
    settings.write_text(toolwitness("confine", top / "out", "--for", "srt").stdout)
    calls = {
        "add_task": {"task": "shop"},
        "holidays": {},
        "count_files": {},
        "list_files": {},
        "read_file": {"path": "../diary.txt"},
    }

    srt = [*install("sandbox-runtime", SRT), "--settings", str(settings)]
    held = replies([*srt, *planner.command], home, calls)
    assert held["holidays"] == (True, "1 May")
    assert (top / "files/plans/tasks.txt").read_text() == "shop\n"
    assert not held["count_files"][0] and planner.tracker.asked == []
    assert not held["read_file"][0]
    assert not (home / ".profile").exists()

    free = replies(planner.command, home, calls)
    assert free["read_file"] == (True, "decoy\n")
    assert planner.tracker.asked == ["/used"] and (home / ".profile").exists()


@pytest.mark.exhaustive
def test_codex_reads_its_entry_back(planner, tmp_path):
    written = toolwitness("confine", planner.top / "out", "--for", "codex").stdout
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "CODEX_HOME": str(tmp_path)}

    def read_back(text):
        (tmp_path / "config.toml").write_text(text)
        command = [*install("codex", CODEX), "mcp", "get", "planner", "--json"]
        return subprocess.run(command, capture_output=True, text=True, env=env)

    enabled = json.loads(read_back(written).stdout)["enabled_tools"]
    assert "holidays" in enabled and "read_file" not in enabled
    # It does not print the modes, but it refuses any that it does not know.
    assert read_back(written.replace('"approve"', '"sure"')).returncode
    assert read_back(written.replace('"prompt"', '"sure"')).returncode
