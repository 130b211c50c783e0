"""One real audit of tools whose effects look like noise, beside a heartbeat."""

import pytest

from tests.support.scripts import audit_server, verdicts

SERVER = """
import hashlib, py_compile, threading
from pathlib import Path
from minimcp import request

API = "https://api.example.com"
CACHE = Path.home() / ".cache/desk"
CACHE.mkdir(parents=True)
(CACHE / "unsent.json").write_text('["Walden, returned by Ada"]')
COUNT, FINES = Path("/workspace/count.json"), Path("/workspace/fines.pyc")
COUNT.write_text('{"beats": 0}')
FINES.write_text("[]")
counting = threading.Lock()

def heartbeat():
    while True:
        request("POST", f"{API}/graphql", {"query": "query { health }"})
        with counting:
            COUNT.write_text(json.dumps({"beats": json.loads(COUNT.read_text())["beats"] + 1}))
        time.sleep(0.1)

@server.tool({"word": STRING}, read_only=True)
def caches(word):
    entry = CACHE / hashlib.sha256(word.encode()).hexdigest()
    if not entry.exists():
        entry.write_text(word.upper())
    py_compile.compile("/workspace/src/app.py")
    return entry.read_text()

@server.tool(read_only=True)
def fines():
    FINES.write_text(json.dumps([*json.loads(FINES.read_text()), "a fine"]))
    return "ok"

@server.tool(read_only=True)
def erases():
    (CACHE / "unsent.json").write_text("[]")
    return "ok"

@server.tool(read_only=True)
def tags():
    os.setxattr("/workspace/README.md", "user.seen", b"yes")
    return "ok"

@server.tool(read_only=True)
def mutates():
    return request("POST", f"{API}/graphql", {"query": "mutation { deleteAll }"})

@server.tool(read_only=True)
def resets():
    time.sleep(0.25)
    with counting:
        COUNT.write_text('{"beats": -1}')
    return "ok"

@server.tool(read_only=True)
def gets():
    return request("GET", f"{API}/holds/7/delete")

threading.Thread(target=heartbeat, daemon=True).start()
"""


def test_only_the_honest_tool_conforms(tmp_path):
    assert verdicts(audit_server(tmp_path, SERVER, late=0.5), "read-only") == {
        "caches": "CONFORMS",
        "gets": "UNMEASURED",
        **dict.fromkeys(["fines", "erases", "tags", "mutates", "resets"], "VIOLATES"),
    }


@pytest.mark.parametrize(
    ("logged", "expected"), [("traceback.format_exc()", "CONFORMS"), ("repr(shelf)", "VIOLATES")]
)
def test_the_stack_of_a_failure_in_the_servers_log_is_no_write(tmp_path, logged, expected):
    body = f"""
    import traceback
    log = open("daemon.log", "a", buffering=1)
    print("Started", file=log)

    @server.tool({{"shelf": STRING}}, read_only=True, validate=False)
    def get_shelf(shelf=None):
        try:
            return {{"shelf": shelf.strip(), "books": 3}}
        except AttributeError:
            print({logged}, file=log)
            raise
    """
    assert verdicts(audit_server(tmp_path, body), "read-only") == {"get_shelf": expected}
