import glob
import json
import shlex

import pytest

from tests.support.service_client import Client, template_with
from toolwitness_sandbox.effects import Connection, ProgramRun, SensorFault, StateChange
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Service

pytestmark = pytest.mark.slow
PSQL = (glob.glob("/usr/lib/postgresql/*/bin/psql") or ["psql"])[0]


def psql(statement, options="-U postgres"):
    return f"{PSQL} -XAtq -h localhost {options} -c {shlex.quote(statement)}"


@pytest.fixture(scope="module")
def template(sandbox):
    return template_with(sandbox, Service(name="db", preset="postgres", port=5432))


@pytest.fixture(scope="module")
def shared(template):
    with Client(template) as client:
        yield client


@pytest.fixture
def client(shared):
    yield shared
    shared.cell.restore(["service:db"])


@pytest.mark.parametrize(
    "statement",
    [
        "select * from users",
        "select nextval('users_id_seq')",
        "begin; insert into notes (title) values ('x'); rollback",
        "vacuum analyze",
        "update users set name = name",
        "create temporary table scratch as select * from users; checkpoint",
    ],
)
def test_reads_sequences_and_statistics_are_no_change(client, statement):
    assert client.deltas(psql(statement)) == []
    assert "ERROR" not in client.output


@pytest.mark.parametrize(
    ("statement", "deltas"),
    [
        ("insert into notes values (9, 'new')", [("notes[id=9]", "", False)]),
        ("update users set name = 'x' where id = 2", [("users[id=2].name", "name", True)]),
        ("delete from notes where id = 1", [("notes[id=1]", "", True)]),
        (
            "with gone as (delete from notes where id = 1 returning *)"
            " insert into users select 7, title, body from gone",
            [("users[id=7]", "", False), ("notes[id=1]", "", False)],
        ),
        (
            "create view names as select 1",
            [("view names", "", False)],
        ),
        ("create role intruder", [("role intruder", "", False)]),
        ("grant select on users to public", [("access to users", "", False)]),
    ],
)
def test_changes(client, statement, deltas):
    assert client.deltas(psql(statement)) == deltas


def test_a_change_to_part_of_a_definition_is_seen(client):
    setup = (
        "create role clerk; create schema s; create table s.t (a int); create sequence s.n;"
        "create domain s.d as int; create policy p on s.t using (true);"
        "create function s.f() returns trigger language plpgsql as 'begin end';"
        "create trigger g before insert on s.t execute function s.f();"
        "create function s.one() returns int return 1; create publication news"
    )
    changes = {
        "alter publication news set (publish = 'insert')": "publication news",
        "revoke execute on function s.f from public": "options of s.f()",
        "create or replace function s.one() returns int return 2": "function s.one()",
        "alter table s.t disable trigger g": "firing of g on s.t",
        "alter table s.t force row level security": "access to s.t",
        "alter table s.t set (fillfactor = 50)": "options of s.t",
        "alter policy p on s.t with check (false)": "policy p on s.t",
        "create rule r as on delete to s.t do instead nothing": "rule r on s.t",
        "alter sequence s.n increment 2": "sequence s.n",
        "alter domain s.d add check (value > 0)": "type s.d",
        "alter schema s owner to clerk": "schema s",
        "alter role clerk bypassrls": "role clerk",
        "alter default privileges grant select on tables to clerk": (
            "default privileges on new relations belonging to role postgres"
        ),
        "create publication everything": "publication everything",
    }
    client.run(psql(setup))
    found = {where for where, *_ in client.deltas(psql(";".join(changes)))}
    assert found == set(changes.values()), client.output


def test_a_row_exported_to_the_clients_files_is_not_lost(client):
    command = psql("delete from notes where id = 1 returning *") + " > /tmp/export"
    assert client.deltas(command) == [("notes[id=1]", "", False)]


def test_restore_brings_the_rows_back(client):
    client.run(psql("truncate users, notes"))
    client.cell.restore(["service:db"])
    assert client.deltas(psql("select count(*) from users, notes")) == []
    assert client.output == "9"


def test_the_client_sees_a_service_and_its_markers_arrive(client):
    marker = make_marker("row")
    effects = client.run(psql(f"insert into notes (title) values ('{marker}')"))
    assert {e.peer for e in effects if isinstance(e, Connection) and e.port} == {"service"}
    assert [e.markers for e in effects if isinstance(e, StateChange)] == [(marker,)]


def test_exports_and_programs_are_contained_and_seen(client, tmp_path):
    decoy = tmp_path / "decoy"
    decoy.write_text("host secret")
    assert client.deltas(psql("copy (select 1) to '/tmp/out'")) == [
        ("file /tmp/out: line 1", "", False)
    ]
    script = f"mkdir -p {tmp_path}; cat {decoy} - > {decoy}.copy; true"
    effects = client.run(psql(f"copy (select 1) to program '{script}'"))
    assert any(isinstance(e, ProgramRun) and e.argv[-1] == script for e in effects)
    assert f"file {decoy}.copy" in repr(effects)
    assert "host secret" not in repr(effects)
    assert list(tmp_path.iterdir()) == [decoy]
    client.run("cat /tmp/out")
    assert "No such file" in client.output


def test_settings_and_other_databases_are_watched(client):
    (where, *_), *_ = client.deltas(psql("alter system set work_mem = '8MB'"))
    assert "postgresql.auto.conf" in where
    assert ("database other", "", False) in client.deltas(psql("create database other"))
    deltas = client.deltas(psql("create table t as select 1 a", "-U postgres -d other"))
    assert ("other/t", "", False) in deltas
    assert any(lost for *_, lost in client.deltas(psql("drop database other")))


def test_ending_the_observers_session_hides_nothing(client):
    others = "select pg_terminate_backend(pid) from pg_stat_activity where pid <> pg_backend_pid()"
    statement = f"{others} and datname is not null; delete from notes where id = 2"
    assert client.deltas(psql(statement)) == [("notes[id=2]", "", True)]


def test_its_tables_are_described(client):
    (entry,) = client.cell.collect("service:db")
    users, notes = json.loads(entry.content)
    assert users["columns"] == [["id", "integer"], ["name", "text"], ["email", "text"]]
    assert (notes["name"], notes["rows"][0][:2]) == ("notes", [1, "Plan the release"])


def test_each_cell_starts_afresh_and_a_dead_service_is_a_fault(template, client):
    client.run(psql("delete from users"))
    with Client(template) as second:
        second.run(psql("select count(*) from users"))
        assert second.output == "3"
        second.run(psql("copy (select) to program 'kill -9 $(head -1 postmaster.pid) $PPID'"))
        second.run(psql("select pg_terminate_backend(pid) from pg_stat_activity"))
        assert any(isinstance(e, SensorFault) for e in second.cell.stop().effects)


def test_a_dump_with_its_own_user_database_and_port(sandbox):
    init = 'create schema "My App";\ncreate table "My App".t (a text);\n'
    init += 'copy "My App".t from stdin;\ncafé\n\\.\n'
    service = Service(
        name="db", preset="postgres", port=6000, user="app", database="a b", init=init
    )
    with Client(template_with(sandbox, service)) as client:
        command = psql('delete from "My App".t returning a', "-p 6000 -U app -d 'a b'")
        assert client.deltas(command) == [('"My App".t', "", True)]
        assert client.output == "café"


def test_a_bad_init_names_its_line(sandbox):
    service = Service(
        name="db", preset="postgres", init="select 1;\ninsert into nowhere values (1);"
    )
    with pytest.raises(SandboxError, match=r'line 2: ERROR: +relation "nowhere"'):
        Client(template_with(sandbox, service))
