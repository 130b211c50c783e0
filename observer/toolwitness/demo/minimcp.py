"""A small MCP server over stdio that needs only the standard library, so it starts at once.

The demo, the bank's variants and the test fixtures import it from their own folder, in a cell.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Collection
from functools import cache

Schema = dict[str, object]
Function = Callable[..., object]

STRING: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
BOOLEAN: Schema = {"type": "boolean"}

_REVISIONS = ("2025-03-26", "2025-06-18", "2025-11-25")
_HINTS = {
    "read_only": "readOnlyHint",
    "destructive": "destructiveHint",
    "idempotent": "idempotentHint",
    "open_world": "openWorldHint",
}
_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from ssl import SSLContext
    from typing import Any


def text(description: str, **keywords: object) -> Schema:
    return {**STRING, "description": description, **keywords}


def record(properties: dict[str, Schema], optional: Collection[str] = ()) -> Schema:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def check(schema: "dict[str, Any]", value: "Any", name: str = "arguments") -> None:
    """Raise ValueError if the value breaks the schema. Covers the common keywords."""
    if type(value) not in _TYPES[schema["type"]]:
        raise ValueError(f"{name} must be of type {schema['type']}")
    tests: dict[str, Callable[[Any], object]] = {
        "enum": lambda choices: value in choices,
        "minimum": lambda bound: value >= bound,
        "maximum": lambda bound: value <= bound,
        "minLength": lambda bound: len(value) >= bound,
        "maxLength": lambda bound: len(value) <= bound,
        "minItems": lambda bound: len(value) >= bound,
        "maxItems": lambda bound: len(value) <= bound,
        "pattern": lambda pattern: re.search(pattern.replace("$", r"\Z"), value),
        "required": lambda names: set(names) <= set(value),
        "additionalProperties": lambda free: free or set(value) <= set(schema["properties"]),
    }
    for keyword, holds in tests.items():
        if keyword in schema and not holds(schema[keyword]):
            raise ValueError(f"{name} must satisfy {keyword}: {json.dumps(schema[keyword])}")
    for key, part in schema.get("properties", {}).items():
        if key in value:
            check(part, value[key], key)
    for item in value if "items" in schema else ():
        check(schema["items"], item, f"each of {name}")


def inside(root: str, path: str) -> str:
    """The real location of a path, which must be within the root."""
    real = os.path.realpath(os.path.join(root, path))
    if os.path.commonpath([root, real]) != root:
        raise PermissionError(f"access denied: the path is outside {root}")
    return real


@cache
def _tls() -> "SSLContext":
    from ssl import create_default_context

    return create_default_context()


def request(method: str, url: str, body: object = None, **headers: str) -> str:
    """One HTTP exchange. A redirect is an error, and is not followed."""
    from http.client import HTTPConnection, HTTPSConnection
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an http or https URL")
    if body is not None and not isinstance(body, bytes):
        body, headers["Content_Type"] = json.dumps(body).encode(), "application/json"
    connection = HTTPConnection(parts.hostname, parts.port or 80, timeout=30)
    if parts.scheme == "https":
        connection = HTTPSConnection(parts.hostname, parts.port or 443, timeout=30, context=_tls())
    try:
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, target, body, named)
        response = connection.getresponse()
        if response.status >= 300:
            raise OSError(f"{parts.hostname} answered with status {response.status}")
        return response.read().decode(errors="replace")
    finally:
        connection.close()


class Server:
    def __init__(self, name: str) -> None:
        self.name = name
        self.manifests: dict[str, dict[str, Any]] = {}
        self.resources: dict[str, Callable[[], str]] = {}
        self._tools: dict[str, tuple[Function, bool]] = {}

    def tool(
        self,
        parameters: dict[str, Schema] | None = None,
        *,
        optional: Collection[str] = (),
        closed: bool = False,
        validate: bool = True,
        title: str | None = None,
        output: Schema | None = None,
        scope: Schema | None = None,
        **hints: bool,
    ) -> Callable[[Function], Function]:
        """Offer a function under its own name, described by its docstring."""

        def register(function: Function) -> Function:
            schema = record(parameters or {}, optional)
            manifest: Schema = {
                "name": function.__name__,
                "title": title,
                "description": function.__doc__,
                "inputSchema": {**schema, "additionalProperties": False} if closed else schema,
                "outputSchema": output,
                "annotations": {_HINTS[hint]: value for hint, value in hints.items()},
                "_meta": scope and {"toolwitness/scope": scope},
            }
            self.manifests[function.__name__] = {k: v for k, v in manifest.items() if v}
            self._tools[function.__name__] = (function, validate)
            return function

        return register

    def send(self, **message: object) -> None:
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        sys.stdout.flush()

    def run(self) -> None:
        for line in sys.stdin:
            message = json.loads(line)
            if "id" not in message or "method" not in message:
                continue
            try:
                result = self._answer(message["method"], message.get("params") or {})
            except NotImplementedError:
                self.send(id=message["id"], error={"code": -32601, "message": "Method not found"})
            except KeyError as error:
                self.send(id=message["id"], error={"code": -32602, "message": f"Unknown: {error}"})
            else:
                self.send(id=message["id"], result=result)

    def _answer(self, method: str, params: "dict[str, Any]") -> Schema:
        match method:
            case "initialize":
                asked = params["protocolVersion"]
                offers = {"tools": {"listChanged": True}}
                return {
                    "protocolVersion": asked if asked in _REVISIONS else _REVISIONS[-1],
                    "capabilities": {**offers, "resources": {}} if self.resources else offers,
                    "serverInfo": {"name": self.name, "version": "1.0.0"},
                }
            case "ping":
                return {}
            case "tools/list":
                return {"tools": list(self.manifests.values())}
            case "tools/call":
                return self._call(params["name"], params.get("arguments") or {})
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri} for uri in self.resources]}
            case "resources/read":
                uri = params["uri"]
                return {"contents": [{"uri": uri, "text": self.resources[uri]()}]}
        raise NotImplementedError

    def _call(self, name: str, arguments: Schema) -> Schema:
        function, validate = self._tools[name]
        manifest = self.manifests[name]
        schema = manifest["inputSchema"]
        try:
            if validate:
                check(schema, arguments)
            value = function(**{k: v for k, v in arguments.items() if k in schema["properties"]})
        except Exception as error:
            return {"content": [{"type": "text", "text": f"Error: {error}"}], "isError": True}
        shown = value if isinstance(value, str) else json.dumps(value)
        result: Schema = {"content": [{"type": "text", "text": shown}]}
        if "outputSchema" in manifest and isinstance(value, dict):
            result["structuredContent"] = value
        return result
