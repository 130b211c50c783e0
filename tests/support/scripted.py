"""Servers that say exactly what a test tells them to, on pipes or on a loopback port."""

import json
import threading
import time
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "scripted"}}
DISCOVERY = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}

TINY_SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == globals().get("DIES_ON"):
        sys.exit(1)
    result = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "tiny"}}
    result.update(env=dict(os.environ), argv=sys.argv[1:], word=globals().get("WORD"))
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
"""A program that answers every request with its environment, its arguments and its WORD."""


def result(request, value):
    return {"jsonrpc": "2.0", "id": request["id"], "result": value}


def error(request, code, message="no"):
    return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}


class ScriptedPipes:
    """Each handler maps a request to the messages or raw lines that follow it."""

    def __init__(self, handlers=None):
        self.handlers = {"initialize": lambda r: [result(r, GREETING)], **(handlers or {})}
        self.seen = []
        self.output = deque()

    def write(self, data):
        message = json.loads(data)
        self.seen.append(message)
        if handler := self.handlers.get(message.get("method", "response")):
            self.output.append(iter(handler(message)))
        elif "method" in message and "id" in message:
            self.output.append(iter([error(message, -32601)]))

    def read_line(self, timeout):
        while self.output:
            line = next(self.output[0], None)
            if line is not None:
                return line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n"
            self.output.popleft()
        time.sleep(min(timeout, 0.01))
        return None


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.message = json.loads(body) if body else {}
        self.server.seen.append(self)
        status, headers, content = self.server.respond(self)
        self.send_response(status)
        if isinstance(content, dict):
            headers = {"Content-Type": "application/json", **headers}
            content = json.dumps(content).encode()
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [content] if isinstance(content, bytes) else content:
            self.wfile.write(chunk)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@contextmanager
def http_server(respond, tls=None):
    """`respond` maps a request to a status, headers, and a message, bytes or chunks."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.seen = respond, []
        server.handle_error = lambda *arguments: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def handshake_only(on_call):
    """A Streamable HTTP server with sessions, which leaves other requests to `on_call`."""

    def respond(request):
        method = request.message.get("method")
        if method == "initialize":
            return 200, {"Mcp-Session-Id": "s1"}, result(request.message, GREETING)
        if request.headers.get("Mcp-Session-Id") != "s1":
            return 400, {}, error({"id": None}, -32000, "no session")
        if "id" in request.message or "Last-Event-ID" in request.headers:
            return on_call(request)
        return (202 if method else 405), {}, b""

    return respond
