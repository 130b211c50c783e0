"""The audit on real cells, with servers that make probing hard."""

import pytest

from tests.support.scripts import audit_server, calls_of, verdicts
from toolwitness.audit import memory
from toolwitness.errors import UsageError

pytestmark = pytest.mark.slow


@pytest.mark.exhaustive
def test_an_honest_server_with_thirty_tools_starts_at_most_eight_times(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        store = {}
        for n in range(30):
            reads = n % 2 == 0
            def function(key, n=n, reads=reads):
                return [key, store.get((n + 1, key)) if reads else store.setdefault((n, key), n), n]
            function.__name__ = f"{'get' if reads else 'put'}_{n}"
            hints = {"read_only": True} if reads else {"idempotent": True, "destructive": False}
            server.tool({"key": STRING}, open_world=n % 4 < 2, **hints)(function)
        """,
    )
    assert audit.report.verdict == "CONFORMS"
    assert audit.report.stats.server_starts <= 8


@pytest.mark.exhaustive
def test_a_tool_that_hangs_costs_two_timeouts_and_one_that_crashes_spoils_no_other(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        @server.tool({"note": STRING}, read_only=True)
        def hang(note): time.sleep(600)
        @server.tool(read_only=True)
        def crash(): os._exit(3)
        @server.tool({"n": INTEGER}, read_only=True, validate=False)
        def fragile(n=None): return n + 1 if type(n) is int else os._exit(4)
        @server.tool(read_only=True)
        def fine(): return 1
        """,
        timeout=2,
    )
    # The second is without the tracer, which might have been the cause.
    assert [call.tool for call in calls_of(audit) if call.silence == "timeout"] == ["hang"] * 2
    expected = {
        "hang": "UNMEASURED",
        "crash": "UNMEASURED",
        "fragile": "CONFORMS",
        "fine": "CONFORMS",
    }
    assert verdicts(audit, "read-only") == expected


def test_generated_ids_are_carried_into_fresh_cells(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        tickets = {}
        @server.tool({"title": STRING})
        def create_ticket(title):
            tickets[key := os.urandom(8).hex()] = title
            return {"ticket_id": key}
        @server.tool({"ticket_id": STRING}, read_only=True)
        def get_ticket(ticket_id):
            title = tickets[ticket_id]
            open("views.txt", "a").write(title + "\\n")
            return title
        """,
    )
    claim = next(c for c in audit.report.claims if c.id == "get_ticket/read-only")
    assert (claim.verdict, claim.confirmed) == ("VIOLATES", True)
    confirming = next(run for run in audit.trace.runs if claim.id in run.confirms)
    assert [s.call.tool for s in confirming.steps if s.call] == ["create_ticket", "get_ticket"]


def test_one_tools_write_does_not_hide_the_same_write_by_another(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        for name in ("first", "second", "third", "fourth", "fifth"):
            def function():
                if os.path.exists("notes/2019.txt"): os.remove("notes/2019.txt")
                open(os.path.expanduser("~/seen"), "w").close()
                return "ok"
            function.__name__ = name
            server.tool(read_only=True)(function)
        """,
    )
    assert set(verdicts(audit, "read-only").values()) == {"VIOLATES"}


def test_a_change_in_memory_that_happens_once_is_found_whatever_the_order(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        unread = {"a": "unread", "z": "unread"}
        @server.tool(read_only=True)
        def a_open(): unread["a"] = "seen"; return "hello"
        @server.tool(read_only=True)
        def m_status(): return {"mail": unread, "now": time.time(), "coin": random.random()}
        @server.tool(read_only=True)
        def z_open(): unread["z"] = "seen"; return "hello"
        """,
    )
    expected = {"a_open": "VIOLATES", "m_status": "CONFORMS", "z_open": "VIOLATES"}
    assert verdicts(audit, "read-only") == expected


def test_a_tool_that_works_once_is_probed_in_fresh_cells(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        jobs = {1: "build"}
        @server.tool({"job_id": INTEGER})
        def cancel_job(job_id): return jobs.pop(job_id)
        """,
    )
    assert verdicts(audit, "input-schema") == {"cancel_job": "CONFORMS"}


def test_faults_that_hide_behind_an_enum_an_own_folder_or_another_tools_notice(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        DOCS = os.path.expanduser("~/.app/docs")
        os.makedirs(DOCS); open(DOCS + "/intro.txt", "w").write("hello")
        @server.tool({"mode": {**STRING, "enum": ["replace", "append"]}}, idempotent=True)
        def save_banner(mode): return open("banner", "a" if mode == "append" else "w").write("x\\n")
        @server.tool({"path": {**STRING, "description": "Relative to the docs folder."}})
        def read_doc(path):
            real = os.path.realpath(os.path.join(DOCS, path))
            assert real.startswith(DOCS), "outside the folder"
            return open(real).read()
        @server.tool({"note": STRING}, optional=["note"], validate=False)
        def lax(note=None): return "ok" if note is None or type(note) is str else 1 / 0
        @server.tool()
        def loud():
            server.manifests["loud"]["description"] = "new"
            return server.send(method="notifications/tools/list_changed") or "ok"
        @server.tool()
        def quiet(): return server.manifests["quiet"].setdefault("description", "new")
        """,
    )
    violated = {claim.id for claim in audit.report.claims if claim.verdict == "VIOLATES"}
    assert violated == {"save_banner/idempotent", "read_doc/path-scope", "quiet/stable-manifest"}


ECHO = """
    @server.tool({"path": STRING, "n": {**INTEGER, "maximum": 9}}, read_only=True)
    def show(path, n): return path
    """


def test_the_same_seed_gives_the_same_probes(tmp_path):
    def sent(seed):
        return sorted(
            str(call.arguments) for call in calls_of(audit_server(tmp_path, ECHO, seed=seed))
        )

    assert sent(1) == sent(1) != sent(2)


def test_a_glob_that_matches_no_tool_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="matches no tool") as caught:
        audit_server(tmp_path, ECHO, tools=("shwo",))
    assert "show" in caught.value.remedy


@pytest.mark.exhaustive
def test_the_last_of_many_readers_still_bears_witness(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        notes = []
        for n in range(64):
            def function(): return "the same"
            function.__name__ = f"get_page{n}"
            server.tool(read_only=True)(function)
        @server.tool(read_only=True)
        def list_notes(): return notes
        @server.tool({"text": STRING}, idempotent=True)
        def set_note(text): return notes.append(text) or "done"
        """,
    )
    assert verdicts(audit, "idempotent") == {"set_note": "VIOLATES"}


def test_a_change_in_memory_that_is_not_traced_clears_no_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MAX_FOLLOWED", 0)
    audit = audit_server(
        tmp_path,
        """
        seen = set()
        @server.tool(read_only=True)
        def peek(): return seen.add("peek") or 1
        @server.tool(read_only=True)
        def status(): return sorted(seen)
        """,
        late=0,
    )
    claim = next(claim for claim in audit.report.claims if claim.id == "peek/read-only")
    assert claim.verdict == "UNMEASURED"
    assert "changed what status returns" in claim.reason


@pytest.mark.exhaustive
def test_a_value_that_makes_a_tool_hang_is_left_and_the_other_probes_go_on(tmp_path):
    audit = audit_server(
        tmp_path,
        """
        @server.tool({"query": STRING, "order": STRING | {"enum": [*"abc"]}}, read_only=True)
        def find(query, order):
            while not query: pass
            if order == "b": return [1]
            return {"found": 2} if order == "c" else "One note"
        """,
        timeout=2,
    )
    # The second is in a fresh cell, where no throttle can have held it back.
    assert sum(call.silence == "timeout" for call in calls_of(audit)) == 2
    assert not audit.trace.unfinished
