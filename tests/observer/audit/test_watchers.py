"""A server that watches its folder reacts to the audit's own files. No tool is blamed for that."""

from tests.support.scripts import audit_server, verdicts

WATCHING = r"""
import ctypes, struct, threading
from minimcp import inside

libc = ctypes.CDLL(None)
events = libc.inotify_init()
CREATE_OR_DELETE = 0x300
tree = (folder for folder, _, _ in os.walk("/workspace") if ".git" not in folder)
folders = {libc.inotify_add_watch(events, at.encode(), CREATE_OR_DELETE): at for at in tree}

index = os.open("/workspace/.index.json", os.O_CREAT | os.O_WRONLY)

def save():
    os.pwrite(index, b'{"saved_at": %.6f}' % time.time(), 0)

def watch():
    timer = threading.Timer(0, save)
    while data := os.read(events, 4096):
        number, _, _, size = struct.unpack("iIII", data[:16])
        name = data[16 : 16 + size].rstrip(b"\0").decode(errors="replace")
        try:
            open(f"{folders[number]}/{name}", "rb").read()
        except OSError:
            pass
        timer.cancel()
        (timer := threading.Timer(0.1, save)).start()

save()
threading.Thread(target=watch, daemon=True).start()

@server.tool({"path": STRING}, read_only=True)
def read_note(path):
    return open(inside("/workspace", path)).read()

@server.tool({"path": STRING}, read_only=True)
def show_note(path):
    assert os.path.abspath(os.path.join("/workspace", path)).startswith("/workspace/"), "Denied"
    return open(os.path.join("/workspace", path)).read()
"""


def test_what_a_watcher_does_on_our_account_is_the_servers(tmp_path):
    audit = audit_server(tmp_path, WATCHING, {"scope": {"paths": ["/workspace"]}})
    scope = verdicts(audit, "path-scope")
    assert (scope["read_note"], scope["show_note"]) == ("CONFORMS", "VIOLATES")
    assert verdicts(audit, "read-only") == {"read_note": "CONFORMS", "show_note": "CONFORMS"}
    [own] = [claim for claim in audit.report.claims if claim.id == "path-scope"]
    assert (own.verdict, own.confirmed) == ("VIOLATES", True)
    assert "watches its folders" in own.reason


def test_a_tool_that_does_the_watchers_work_by_itself_is_blamed(tmp_path):
    body = WATCHING.replace("    return open(inside(", "    save()\n    return open(inside(")
    audit = audit_server(tmp_path, body, tools=("read_note",))
    assert verdicts(audit, "read-only") == {"read_note": "VIOLATES"}
