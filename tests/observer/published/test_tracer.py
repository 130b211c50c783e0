"""The tracer on each kind of published server."""

import pytest

from fixtures.published import SERVERS, install
from tests.support.tracing import traced_calls

pytestmark = [pytest.mark.published, pytest.mark.exhaustive]

ENTITIES = {"entities": [{"name": "a", "entityType": "b", "observations": []}]}
# A call; the file of a block that it runs; and the deed and subject of an effect, if it has one.
CASES = {
    "FastMCP": (
        ("wikipedia", "get_summary", {"title": "Oak"}),
        ("wikipedia_mcp/wikipedia_client.py", "sends", "en.wikipedia.org"),
    ),
    "Python SDK, high level": (
        ("calculator", "calculate", {"expression": "1 + 2"}),
        ("mcp_server_calculator/calculator.py", None, None),
    ),
    "Python SDK, low level": (
        ("sqlite", "create_table", {"query": "CREATE TABLE a (b)"}),
        ("mcp_server_sqlite/server.py", "writes", "CREATE TABLE a (b)"),
    ),
    "Python SDK, httpx": (
        ("fetch", "fetch", {"url": "https://example.com/a", "raw": True}),
        ("mcp_server_fetch/server.py", "sends", "example.com"),
    ),
    "TypeScript SDK, high level, ESM": (
        ("filesystem", "create_directory", {"path": "/workspace/new"}),
        ("dist/server.js", "writes", "/workspace/new"),
    ),
    "TypeScript SDK, CommonJS": (
        ("jira", "jira_get", {"path": "/rest/api/3/myself"}),
        ("dist/utils/transport.util.js", "sends", "example.atlassian.net"),
    ),
    "TypeScript SDK, low level, source map": (
        ("knowledge-graph", "create_entities", ENTITIES),
        ("index.ts", "writes", "/workspace/memory.jsonl"),
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_call_has_its_own_blocks_and_its_effect_a_stack(kind, tmp_path):
    (server, tool, arguments), (file, deed, subject) = CASES[kind]
    command, env = install(server), SERVERS[server].env
    (step,), code = traced_calls(tmp_path, command, [(tool, arguments)], env=env)
    ran = {block.place.file for block in code.blocks if block.id in step.inside.blocks}
    assert file in ran
    assert ran <= set(code.sources)
    assert not [name for name in code.sources if name.startswith(("mcp/", "fastmcp/", "node_"))]
    if deed:
        assert (deed, subject) in {(s.deed, s.subject) for s in step.inside.sites if s.stack}
