"""The pytest plugin. Every test run loads this module, so it imports the rest only when asked."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from toolwitness.pytest_plugin.claim_test import ClaimTest

if TYPE_CHECKING:
    from toolwitness import RunningServer
    from toolwitness.pytest_plugin.servers import Servers

__all__ = ["ClaimTest"]

_SHARED_FOLDER = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("toolwitness")
    group.addoption(
        "--toolwitness-strict", action="store_true", help="Fail UNMEASURED claims, not skip them."
    )
    group.addoption(
        "--toolwitness-whole", action="store_true", help="Keep no verdict from the last run."
    )
    group.addoption(
        "--toolwitness-update-baseline",
        action="store_true",
        help="Write this run's results to the baselines that the marks name.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "toolwitness(**options): the MCP server for toolwitness_claim and toolwitness_server, "
        "with the arguments of toolwitness.audit_server",
    )


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give each xdist worker the folder in which they share audits."""
    config = node.config
    if _SHARED_FOLDER not in config.stash:
        folder = config.stash[_SHARED_FOLDER] = tempfile.mkdtemp(prefix="toolwitness-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    node.workerinput["toolwitness_folder"] = config.stash[_SHARED_FOLDER]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "toolwitness_claim" in metafunc.fixturenames:
        from toolwitness.pytest_plugin.claims import claim_tests

        tests = claim_tests(metafunc.definition)
        metafunc.parametrize("toolwitness_claim", tests, ids=[test.id for test in tests])


@pytest.fixture
def toolwitness_claim() -> ClaimTest:
    """Runs a test once for each claim of the marked server. Call its `check()`."""
    pytest.fail("Name toolwitness_claim among the test's parameters.", pytrace=False)


@pytest.fixture
def toolwitness_server(
    request: pytest.FixtureRequest, _toolwitness_servers: Servers
) -> RunningServer:
    """The marked server in a fresh cell. `call(tool, arguments)` gives the reply and effects."""
    return _toolwitness_servers.fresh(request.node)


@pytest.fixture(scope="module")
def _toolwitness_servers() -> Iterator[Servers]:
    from toolwitness.pytest_plugin.servers import Servers

    servers = Servers()
    yield servers
    servers.close()
