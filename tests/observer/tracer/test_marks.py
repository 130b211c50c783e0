"""Marks in the server's own code stand in for a runtime's slow hook, where they can."""

import sys
from pathlib import Path

import pytest

from tests.support.packages import write
from tests.support.tracing import traced_calls, traced_lab
from toolwitness import audit_server
from toolwitness.audit.live_run import LiveRun
from toolwitness.demo import minimcp
from toolwitness_policies.replies import reply_text
from toolwitness_policies.trace import Probe

DESK = (Path(__file__).parents[3] / "fixtures/tracer/desk.js").read_text()
SERVER = '''
import queue, sys, threading
from minimcp import Server
server = Server("marked")

@server.tool()
def hooked():
    """Its docstring."""
    import later
    return [later.answer(), sys.gettrace() is not None, hooked.__doc__]

def work():
    while queue.Queue().get():
        pass

if sys.argv[1:]:
    threading.Thread(target=work, daemon=True).start()
server.run()
'''


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="sys.monitoring needs no marks")
@pytest.mark.parametrize("has_a_loop", [False, True])
def test_python_is_hooked_only_if_own_code_is_already_in_a_loop(tmp_path, has_a_loop):
    library = {"site-packages/minimcp.py": Path(minimcp.__file__).read_text()}
    write(tmp_path, {"server.py": SERVER, "later.py": "def answer(): return 1", **library})
    command = [sys._base_executable, "server.py", *["loop"] * has_a_loop]
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    (step,), code = traced_calls(tmp_path, command, [("hooked", {})], env=env)
    assert reply_text(step.call) == f'[1, {str(has_a_loop).lower()}, "Its docstring."]'
    assert {b.name for b in code.blocks if b.id in step.inside.blocks} == {"hooked", "answer"}


def second_cell(folder, files, command=("node", "desk.js"), **target):
    """Whether it has marks, and the files in which a call ran code there."""
    write(folder, files)
    with traced_lab(folder, command, **target) as lab:
        for purpose in ("discover", "probe"):
            with LiveRun(lab, purpose) as run:
                step = run.call("branch", {"age": 1}, Probe())
    return bool(run.marks), {block.partition(":")[0] for block in step.inside.blocks}


@pytest.mark.parametrize(("name", "is_marked"), [("'./later.js'", True), ("`./later.js`", False)])
def test_a_file_that_node_loads_late_is_seen_with_marks_or_without(tmp_path, name, is_marked):
    late = f"tools.branch = () => require({name})();"
    files = {"desk.js": DESK + late, "later.js": "module.exports = () => { return 1; };"}
    assert second_cell(tmp_path, files) == (is_marked, {"desk.js", "later.js"})


def test_a_server_that_does_not_start_with_marks_is_traced_without(tmp_path):
    check = "if (require('fs').readFileSync(__filename, 'utf8').includes('Ran' + '?.')) throw 1;"
    assert second_cell(tmp_path, {"desk.js": DESK + check}) == (False, {"desk.js"})


def test_code_in_a_folder_that_the_tools_work_on_gets_no_marks(tmp_path):
    command = ("node", "desk.js", tmp_path)
    assert second_cell(tmp_path, {"desk.js": DESK}, command) == (False, {"desk.js"})


def test_a_tool_that_fails_only_with_marks_is_probed_without(tmp_path):
    tool = """
    for (const name in tools) delete tools[name];
    tools.get_count = () => {
      if (String(save).includes('Ran' + '?.')) throw new Error('tampered with');
      save('counted');
      return { count: [1, 2] };
    };
    """
    write(tmp_path, {"desk.js": DESK + tool})
    result = audit_server(command=["node", str(tmp_path / "desk.js")], late=0.05)
    (found,) = result.tools
    assert found.exercised
    assert not [claim.id for claim in result.claims if claim.verdict == "UNMEASURED"]


def test_minified_code_gets_marks_and_open_code(tmp_path):
    filler = "".join(f"function f{n}(a){{return g(a)}};" for n in range(400))
    tool = "tools.get_age=()=>{if(Date.now()<0)fs.unlinkSync('a');return{ages:[1,2]}};"
    write(tmp_path, {"desk.js": DESK + filler + tool})
    command = ["node", str(tmp_path / "desk.js")]
    result = audit_server(command=command, tools=["get_age"], expect_read_only=["*"], late=0.05)
    (found,) = (claim for claim in result.claims if claim.id == "get_age/read-only")
    assert found.verdict == "UNMEASURED"
    assert "desk.js (unfolded)" in found.reason
