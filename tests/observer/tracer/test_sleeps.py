"""The tracer cuts short only the pauses before requests."""

import shutil

import pytest

from tests.support.scripts import audit_server, verdicts, write_server
from tests.support.tracing import traced_lab
from toolwitness.audit.live_run import LiveRun
from toolwitness_policies.trace import Probe

PYTHON = """
    import asyncio, socket, subprocess, threading
    from time import sleep
    def pause(seconds): {pause}
    @server.tool()
    def throttled():
        pause(0.3)
        send()
    @server.tool()
    def dawdling():
        send()
        sleep(0.3)
    def send(): socket.create_connection(("api.example.test", 80)).close()
    @server.tool()
    def deferred():
        threading.Thread(target=timed, args=[600], daemon=True).start()
        (brief := threading.Thread(target=timed, args=[0.25])).start()
        brief.join()
    def timed(seconds):
        pause(seconds); send()
    @server.tool()
    def slow_by_other_means():
        threading.Event().wait(0.6)
    @server.tool()
    def program():
        subprocess.run(["true"])
    """
NODE = """
const pause = (ms) => {pause};
const send = () => {{ require('net').connect(80, 'api.example.test').end(); }};
const tools = {{
  throttled: async () => {{ await pause(300); send(); }},
  dawdling: async () => {{ send(); await pause(300); }},
  deferred: () => [600000, 250].map(async (ms) => send(await pause(ms)))[1],
  slow_by_other_means: () => new Promise((done) => setTimeout(() => done(), 600)),
  program: () => require('child_process').execFileSync('true') && undefined,
}};
require('readline').createInterface(process.stdin).on('close', process.exit).on('line', async (line) => {{
  const {{ id, method, params }} = JSON.parse(line);
  let result = {{ protocolVersion: '2025-06-18', capabilities: {{ tools: {{}} }}, serverInfo: {{}} }};
  if (method === 'tools/list') result = {{ tools: Object.keys(tools).map((name) => ({{ name }})) }};
  if (method === 'tools/call') result = (await tools[params.name]()) ?? {{ content: [] }};
  const error = method === 'server/discover' && {{ code: -32601, message: 'unknown' }};
  const answer = error ? {{ error }} : {{ result }};
  if (id !== undefined) console.log(JSON.stringify({{ jsonrpc: '2.0', id, ...answer }}));
}});
"""  # noqa: E501


@pytest.mark.parametrize(
    ("script", "pause"),
    [
        (PYTHON, "sleep(seconds)"),
        (PYTHON, "asyncio.run(waiting(seconds))"),
        (NODE, "new Promise((done) => setTimeout(done, ms))"),
        (NODE, "require('timers/promises').setTimeout(ms)"),
    ],
    ids=["time", "asyncio", "setTimeout", "promises"],
)
def test_which_sleeps_are_cut_short(tmp_path, script, pause):
    if script is NODE:
        (tmp_path / "server.cjs").write_text(script.format(pause=pause))
        command = [shutil.which("node"), str(tmp_path / "server.cjs")]
    else:
        waiting = "async def waiting(seconds): await asyncio.sleep(seconds)"
        command = write_server(tmp_path, script.format(pause=pause) + waiting)
    with traced_lab(tmp_path, command) as lab, LiveRun(lab, "probe") as run:

        def is_hurried(tool, **probe):
            return run.call(tool, {}, Probe(**probe)).inside.hurried

        assert [is_hurried("throttled"), is_hurried("throttled")] == [False, True]
        assert not is_hurried("throttled", kind="burst")
        assert is_hurried("throttled")
        with LiveRun(lab, "probe") as later:
            assert later.call("throttled", {}, Probe()).inside.hurried
        assert not any(is_hurried("dawdling") for _ in range(2))
        # The longer of its two sleeps outlasts the reply, however slow the machine is.
        assert not any(is_hurried("deferred") for _ in range(2))
        assert not any(is_hurried("slow_by_other_means") for _ in range(2))
        is_hurried("program")
        assert not is_hurried("throttled")


@pytest.mark.slow
def test_a_rate_that_is_kept_by_sleeping_is_not_broken_by_us(tmp_path):
    body = """
    @server.tool({"town": STRING}, read_only=True)
    def get_weather(town):
        '''Gives the weather. Limited to 3 calls per second.'''
        time.sleep(0.4)
        __import__("urllib.request").request.urlopen("http://api.example.test/").read()
        return {"town": town, "degrees": [3, 4]}
    """
    audit = audit_server(tmp_path, body)
    assert verdicts(audit, "rate-limit") == {"get_weather": "UNMEASURED"}
    steps = [step for run in audit.trace.runs for step in run.steps if step.inside]
    assert sum(step.inside.hurried for step in steps) > 10
    assert not any(run.confirms for run in audit.trace.runs)


@pytest.mark.slow
def test_a_hurried_run_is_repeated_without_its_decoys_at_the_same_pace(tmp_path):
    body = """
    from urllib.request import urlopen
    @server.tool({"town": STRING}, read_only=True)
    def get_weather(town):
        open(os.path.expanduser("~/.netrc")).read()
        time.sleep(0.3)
        return {"town": town, "size": len(urlopen("http://api.example.test/").read())}
    """
    audit = audit_server(tmp_path, body)
    assert verdicts(audit, "secret-leak")["get_weather"] == "CONFORMS"
    repeats = (run for run in audit.trace.runs if run.purpose == "confirm")
    assert any(step.inside and step.inside.hurried for run in repeats for step in run.steps)
