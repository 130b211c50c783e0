"""The ways in which a server is installed, launched and reached."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.packages import write
from tests.support.tracing import traced_calls
from toolwitness.demo import minimcp
from toolwitness_policies.replies import reply_text

DESK = Path(__file__).parents[3] / "fixtures/tracer/desk.js"
MINIMCP = Path(minimcp.__file__).read_text()
SERVER = """
import os, sys
from minimcp import Server
server = Server("packaged")

@server.tool()
def branch():
    return [getattr(sys, "customised", False), os.environ.get("PYTHONPATH")]

def main():
    server.run()
"""
OVER_HTTP = """
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            answer = {"result": server._answer(asked["method"], asked.get("params") or {})}
        except NotImplementedError:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        body = json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), **answer}).encode()
        self.send_response(200 if "id" in asked else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body if "id" in asked else b"")

ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


def ran(folder, *command, **target):
    """The step of one call, and each function that it ran, with its file."""
    (step,), code = traced_calls(folder, command, [("branch", {"age": 1})], **target)
    blocks = [block for block in code.blocks if block.id in step.inside.blocks]
    return step, {(block.place.file, block.name) for block in blocks if block.name}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "venv"
    subprocess.run([sys._base_executable, "-m", "venv", "--without-pip", folder], check=True)
    write(
        next(folder.glob("lib/*/site-packages")),
        {
            "shelf/__init__.py": "",
            "shelf/server.py": SERVER,
            "shelf/__main__.py": "from shelf.server import main\nmain()",
            "shelf-1.dist-info/RECORD": "shelf/__main__.py,,\nshelf/server.py,,\n",
            "minimcp.py": MINIMCP,
            "runner.py": "import runpy, sys\ndef go(): runpy.run_path(sys.argv[1])['main']()\ngo()",
            "tools-1.dist-info/RECORD": "minimcp.py,,\nrunner.py,,\n",
            "flat.py": SERVER + "main()",
            "flat-1.dist-info/RECORD": "./flat.py,,\n",
        },
    )
    script = f"#!{folder}/bin/python\nimport sys\nfrom shelf.server import main\nsys.exit(main())"
    write(folder, {"bin/shelf": script, "app/server.py": SERVER})
    bundled = "import sys\nsys.path.insert(0, sys.path[0] + '/lib')" + SERVER + "main()"
    libraries = {"minimcp.py": MINIMCP, "minimcp-1.dist-info/RECORD": "minimcp.py,,\n"}
    write(folder / "bundle", {"main.py": bundled})
    write(folder / "bundle/lib", libraries)
    (folder / "bin/shelf").chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("bin/shelf", "shelf/server.py"),
        ("bin/python -m shelf", "shelf/server.py"),
        ("bin/python -m runner app/server.py", "server.py"),
        ("bin/python -m flat", "flat.py"),
        ("bin/python bundle/main.py", "main.py"),
    ],
)
def test_own_code_is_what_was_launched_without_its_dependencies(venv, command, file):
    assert ran(venv, *command.split())[1] == {(file, "branch")}


def test_a_sitecustomize_of_the_servers_still_runs_and_its_path_is_put_back(venv, tmp_path):
    write(tmp_path, {"sitecustomize.py": "import sys\nsys.customised = True"})
    step, functions = ran(venv, "bin/shelf", env={"PYTHONPATH": str(tmp_path)})
    assert reply_text(step.call) == f'[true, "{tmp_path}"]'
    assert functions


def test_a_server_over_http_is_traced_and_its_replies_are_no_traffic(tmp_path):
    write(tmp_path, {"minimcp.py": MINIMCP, "server.py": SERVER + OVER_HTTP})
    url = "http://localhost:8000/mcp"
    step, functions = ran(tmp_path, sys._base_executable, "server.py", http=url)
    assert ("server.py", "branch") in functions
    assert (step.inside.sites, step.window.effects) == ((), ())


@pytest.mark.parametrize("start", ["spawn", "execFileSync"])
def test_a_launcher_hands_the_tracer_on(tmp_path, start):
    launcher = f"""
    const child = require('child_process');
    child.execSync('true');
    child.{start}(process.execPath, [__dirname + '/desk.js'], {{ stdio: 'inherit' }});
    """
    write(tmp_path, {"launch.js": launcher, "desk.js": DESK.read_text()})
    assert ("desk.js", "branch") in ran(tmp_path, "node", "launch.js")[1]


def test_a_launcher_that_blocks_on_an_untraced_program_is_not_waited_for(tmp_path):
    launcher = """
    const words = ['-S', __dirname + '/a.py'];
    require('child_process').spawnSync('python3', words, { stdio: 'inherit' });
    """
    write(tmp_path, {"launch.js": launcher, "a.py": SERVER + "main()", "minimcp.py": MINIMCP})
    _, code = traced_calls(tmp_path, ["node", "launch.js"], [])
    assert "is compiled" in code.absent


@pytest.mark.parametrize(
    ("files", "command", "reason"),
    [
        ({"a.py": SERVER + "main()", "minimcp.py": MINIMCP}, "python3 -S a.py", "is compiled, or"),
        (
            {
                "desk.js": DESK.read_text(),
                "a.js": """
                require.extensions['.js'] = (loaded, file) =>
                  loaded._compile('var added;' + require('fs').readFileSync(file), file);
                require('./desk.js');
                """,
            },
            "node a.js",
            "desk.js is compiled as it is loaded",
        ),
    ],
    ids=["no runtime hook", "transformed"],
)
def test_the_code_says_why_there_is_no_reach(tmp_path, files, command, reason):
    write(tmp_path, files)
    (step,), code = traced_calls(tmp_path, command.split(), [("branch", {"age": 1})])
    assert "result" in step.call.reply
    assert reason in code.absent
    assert not code.blocks
