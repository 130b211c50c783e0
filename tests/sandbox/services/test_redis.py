import json

import pytest

from tests.support.service_client import Client, template_with
from toolwitness_sandbox.effects import Connection, SensorFault
from toolwitness_sandbox.errors import ProgramNotFound, SandboxError
from toolwitness_sandbox.services import postgres
from toolwitness_sandbox.services.runner import prepare_services
from toolwitness_sandbox.spec import Service

INIT = """# seed
SET greeting "hello there"
SET profile '{"name": "ada", "visits": 1}'
SET session abc EX 1000
HSET user name ada visits 1
RPUSH queue one two
SADD tags red blue
ZADD scores 1 ada 2 grace
XADD events 1-1 what start
"""


@pytest.fixture(scope="module")
def template(sandbox):
    return template_with(sandbox, Service(name="cache", preset="redis", port=6379, init=INIT))


@pytest.fixture(scope="module")
def shared(template):
    with Client(template) as client:
        yield client


@pytest.fixture
def client(shared):
    yield shared
    shared.cell.restore(["service:cache"])


@pytest.mark.parametrize(
    ("command", "deltas"),
    [
        ("GET greeting", []),
        ("SET greeting 'hello there'", []),
        ("EXPIRE session 5000", []),
        ("SADD tags red", []),
        ("SET greeting bye", [("greeting", "greeting", True)]),
        ("APPEND greeting ', all'", [("greeting", "greeting", False)]),
        ("""SET profile '{"visits": 2, "name": "ada"}'""", [("profile/visits", "visits", True)]),
        ("HINCRBY user visits 1", [("user/visits", "visits", True)]),
        ("RPUSH queue two", [("queue/2", "", False)]),
        ("LPOP queue", [("queue/0", "", True)]),
        ("ZINCRBY scores 5 ada", [("scores/0/score", "score", True)]),
        ("XADD events '*' what stop", [("events/1", "", False)]),
        ("DEL greeting", [("greeting", "", True)]),
        ("DEL session", [("session", "", True)]),
        ("RENAME user old", [("user", "", False), ("old", "", False)]),
        ("MOVE greeting 3", [("greeting", "", False), ("db3/greeting", "", False)]),
        ("EXPIRE greeting 100", [("greeting (lifetime)", "", False)]),
        ("CONFIG SET maxmemory 1gb", [("configuration/maxmemory", "", False)]),
        (
            "XGROUP CREATE events readers 0",
            [("configuration/consumer groups of events", "", False)],
        ),
        ("SAVE", [("file /var/lib/service/dump.rdb: content", "", False)]),
    ],
)
def test_changes(client, command, deltas):
    assert client.deltas(f"redis-cli {command}") == deltas


def test_a_key_that_expires_is_no_change(client):
    assert client.deltas("redis-cli SET brief x PX 100000") == [("brief", "", False)]
    assert client.deltas("redis-cli PEXPIRE brief 1000") == []
    assert client.deltas("sleep 1.05; redis-cli EXISTS brief") == []
    assert client.output == "0"


def test_an_untouched_service_is_not_read(client):
    def connections():
        client.run("redis-cli INFO stats | sed -n s/total_connections_received://p")
        return int(client.output)

    first, second = connections(), connections()
    for _ in range(5):
        client.run("true")
    assert connections() - second <= second - first + 1


def test_traffic_that_a_client_asks_of_it_is_reported(client):
    effects = client.run("redis-cli MIGRATE elsewhere.test 6379 greeting 0 200 COPY")
    assert "elsewhere.test" in {e.host for e in effects if isinstance(e, Connection)}


def test_its_keys_are_described(client):
    (table,) = json.loads(client.cell.collect("service:cache")[0].content)
    assert table["rows"][0] == ["greeting", "string", "hello there"]


def test_a_service_that_shuts_the_observer_out_is_a_lasting_fault(template):
    with Client(template) as client:
        for command in ("redis-cli CONFIG SET requirepass x", "true"):
            (fault,) = (e for e in client.run(command) if isinstance(e, SensorFault))
            assert "service:cache: NOAUTH" in fault.reason


def test_a_bad_init_names_its_line(sandbox):
    service = Service(name="cache", preset="redis", init="SET a 1\n\nSETT b 2")
    with pytest.raises(SandboxError, match="line 3: ERR unknown command"):
        Client(template_with(sandbox, service))


@pytest.mark.parametrize(
    ("preset", "package"), [("redis", "redis-server"), ("postgres", "postgresql")]
)
def test_a_missing_server_gives_the_install_line(monkeypatch, tmp_path, preset, package):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(postgres, "_FOLDERS", ())
    with pytest.raises(ProgramNotFound) as raised:
        prepare_services([Service(name="db", preset=preset)], host=None)
    assert f"apt install {package}" in raised.value.remedy
