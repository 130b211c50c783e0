import pytest

from toolwitness.errors import UsageError
from toolwitness.targets.services import services_from
from toolwitness_policies.policy.model import Policy

SCRIPT = "SET café 1\nSET b 2\n"


def policy(**services):
    return Policy.model_validate({"services": services, "origin": "/project/policy.yaml"})


def test_presets_get_their_ports_and_commands_the_policys_folder():
    db, cache, other = services_from(
        policy(
            db={"preset": "postgres"}, cache={"preset": "redis"}, x={"command": ["x"], "port": 1}
        )
    )
    assert (db.port, cache.port, other.port, other.directory) == (5432, 6379, 1, "/project")


@pytest.mark.parametrize(
    "content",
    [
        SCRIPT.encode(),
        SCRIPT.strip().encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        SCRIPT.replace("\n", "\r").encode(),
    ],
)
def test_an_init_file_as_editors_save_it(tmp_path, content):
    (tmp_path / "init").write_bytes(content)
    (service,) = services_from(policy(cache={"preset": "redis", "init": str(tmp_path / "init")}))
    assert service.init == SCRIPT


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot be read"), (b"PGDMP\1\0", "not UTF-8"), (SCRIPT.encode("cp1252"), "not UTF-8")],
)
def test_an_init_file_that_cannot_be_used(tmp_path, content, message):
    if content:
        (tmp_path / "init").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        services_from(policy(db={"preset": "postgres", "init": str(tmp_path / "init")}))


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ({"a": {"preset": "redis"}, "b": {"preset": "redis"}}, "a and b both use port 6379"),
        ({"a": {"command": ["x"]}}, "no `port`"),
    ],
)
def test_services_that_cannot_run(services, message):
    with pytest.raises(UsageError, match=message):
        services_from(policy(**services))
