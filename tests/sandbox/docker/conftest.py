import pytest

from tests.support import docker_engine
from tests.support.docker_runs import containers_of
from toolwitness_sandbox.backends import open_sandbox


@pytest.fixture(scope="session")
def engine_environment():
    with docker_engine.engine() as (client, environment):
        with pytest.MonkeyPatch.context() as patch, docker_engine.locked("setup"):
            for name, value in environment.items():
                patch.setenv(name, value)
            open_sandbox("docker", jobs=1).close()  # One process builds, and the others wait.
        yield client, environment


@pytest.fixture
def client(engine_environment, monkeypatch, tmp_path_factory):
    """A test that asks for this must leave no container and no volume."""
    client, environment = engine_environment
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TOOLWITNESS_CACHE", str(tmp_path_factory.getbasetemp() / "docker-cache"))
    volumes = client.volumes.list()
    yield client
    assert containers_of(client) == []
    assert client.volumes.list() == volumes
