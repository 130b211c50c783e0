import sys
import textwrap

import pytest

from tests.support.tap_host import TapHost
from toolwitness_sandbox.spec import Upstream


class Wired:
    """One network of the tap, and programs that run in it."""

    def __init__(self, host):
        self.host = host
        self.index = host.open(Upstream())

    def __getattr__(self, method):
        return lambda *arguments: self.host.call(self.index, method, *arguments)

    def run(self, *command):
        return self.host.run(self.index, command)

    def curl(self, *arguments):
        code, output = self.run("curl", "--silent", "--show-error", *arguments)
        assert code == 0, output
        return output

    def python(self, source):
        code, output = self.run(*python_command(source))
        assert code == 0, output
        return output.strip()

    def spawn(self, source):
        """Leaves the program running once it has printed a line."""
        return self.host.spawn(self.index, python_command(source)).strip()

    def seen(self, kind):
        effects = self.drain()
        assert [e for e in effects if e.kind == "fault"] == [] or kind == "fault"
        return [effect for effect in effects if effect.kind == kind]


def python_command(source):
    return [sys.executable, "-I", "-c", "import socket, time\n" + textwrap.dedent(source)]


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    host = TapHost(tmp_path_factory.mktemp("tap"))
    yield host
    host.finish()


@pytest.fixture
def open_network(host):
    networks = []

    def open_one():
        networks.append(Wired(host))
        return networks[-1]

    yield open_one
    for network in networks:
        network.close()


@pytest.fixture
def network(open_network):
    return open_network()
