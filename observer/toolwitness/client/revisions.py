"""The protocol's revisions, and what this client says of itself in each."""

from importlib.metadata import version
from typing import Literal

from toolwitness_policies.trace import JsonObject

Era = Literal["handshake", "stateless"]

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


def initialize_params(revision: str) -> JsonObject:
    return {
        "protocolVersion": revision,
        "capabilities": client_capabilities(revision),
        "clientInfo": CLIENT_INFO,
    }


def stateless_meta(revision: str) -> JsonObject:
    return {
        META + "protocolVersion": revision,
        META + "clientCapabilities": client_capabilities(revision),
        META + "clientInfo": CLIENT_INFO,
    }
