"""The protocol's HTTP headers, and those that mirror a stateless request's body."""

import base64
import json
import re
from collections.abc import Iterator

from toolwitness_policies.trace import Json, JsonObject

VERSION_HEADER = "MCP-Protocol-Version"
SESSION_HEADER = "Mcp-Session-Id"
EVENT_STREAM = "text/event-stream"
POST_HEADERS = {"Accept": f"application/json, {EVENT_STREAM}", "Content-Type": "application/json"}
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_NAMED_BY |= dict.fromkeys(("tasks/get", "tasks/update"), "taskId")


def mirror_headers(method: str, params: JsonObject, input_schema: Json = None) -> dict[str, str]:
    headers = {"Mcp-Method": header_value(method)}
    name = params.get(_NAMED_BY.get(method, ""))
    if isinstance(name, str):
        headers["Mcp-Name"] = header_value(name)
    headers.update(_parameter_headers(input_schema, params.get("arguments")))
    return headers


def header_value(text: str) -> str:
    """Text that a header cannot carry as it stands is wrapped in base64."""
    plain = text.isascii() and text.isprintable() and text == text.strip()
    if plain and not (text.startswith("=?base64?") and text.endswith("?=")):
        return text
    return in_base64(text)


def in_base64(text: str) -> str:
    return f"=?base64?{base64.b64encode(text.encode('utf-8', 'replace')).decode()}?="


def _parameter_headers(schema: Json, value: Json) -> Iterator[tuple[str, str]]:
    if not isinstance(schema, dict):
        return
    name, properties = schema.get("x-mcp-header"), schema.get("properties")
    if isinstance(value, str | int | float):
        if isinstance(name, str) and HEADER_NAME.fullmatch(name):
            text = value if isinstance(value, str) else json.dumps(value)
            yield f"Mcp-Param-{name}", header_value(text)
    elif isinstance(value, dict) and isinstance(properties, dict):
        for key, inner in value.items():
            yield from _parameter_headers(properties.get(key), inner)
