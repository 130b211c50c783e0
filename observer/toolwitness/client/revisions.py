"""The protocol's revisions, and what this client says of itself in each."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Literal

from toolwitness_policies.trace import JsonObject

Era = Literal["handshake", "stateless"]
Declare = Callable[[str], JsonObject]

HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_REVISION = "2026-07-28"
STATELESS_ERRORS = (-32020, -32021, -32022)
META = "io.modelcontextprotocol/"

CLIENT_INFO = {"name": "toolwitness", "version": version("toolwitness")}


def client_capabilities(revision: str) -> JsonObject:
    capabilities: JsonObject = {"roots": {}, "sampling": {}}
    if revision >= "2025-06-18":
        capabilities["elicitation"] = {}
    return capabilities


def with_extensions(revision: str) -> JsonObject:
    """A server may keep tools from a client that lacks these. Tasks are one only when stateless."""
    extensions: JsonObject = {META + "ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}
    if revision >= STATELESS_REVISION:
        extensions[META + "tasks"] = {}
    return {**client_capabilities(revision), "extensions": extensions}


def initialize_params(revision: str, declare: Declare = client_capabilities) -> JsonObject:
    return {
        "protocolVersion": revision,
        "capabilities": declare(revision),
        "clientInfo": CLIENT_INFO,
    }


def stateless_meta(revision: str, declare: Declare = client_capabilities) -> JsonObject:
    return {
        META + "protocolVersion": revision,
        META + "clientCapabilities": declare(revision),
        META + "clientInfo": CLIENT_INFO,
    }
