"""Servers that speak HTTP inside a cell."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

from toolwitness.client.conversation import Answer
from toolwitness.client.http import Endpoint, port_of
from toolwitness.client.opening import DISCOVER, NotOpened, open_http
from toolwitness_sandbox.interface import Cell

_SEARCH_SECONDS = 2.0
_ANNOUNCED = re.compile(
    r"(?:(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):|\bport\b\W{1,3}|\bon :)"
    r"(\d{2,5})(/[\w/-]*)?",
    re.I,
)


class Watch:
    """Looks at a silent server during its first start, for signs that waiting is of no use."""

    def __init__(self, cell: Cell, *, discovering: bool, searching: bool) -> None:
        self.http_url: str | None = None
        self._cell = cell
        self._discovering = discovering
        self._next_search = time.monotonic() + (_SEARCH_SECONDS if searching else math.inf)
        self._choked = False

    def hopeless(self, stdout: str) -> bool:
        # A server that only logs the unknown method gets another second to answer the next.
        if self._choked:
            return True
        self._choked = self._discovering and DISCOVER in self._cell.stderr()
        if time.monotonic() > self._next_search:
            self.http_url = find_mcp_url(self._cell, stdout)
            self._next_search = time.monotonic() + _SEARCH_SECONDS
        return self.http_url is not None


def cell_endpoint(cell: Cell, url: str, headers: Mapping[str, str]) -> Endpoint:
    return Endpoint(url, partial(cell.connect, port_of(url)), headers)


def wait_until_listening(
    cell: Cell, url: str, timeout: float, hopeless: Callable[[str], bool]
) -> None:
    port, deadline = port_of(url), time.monotonic() + timeout
    output: deque[str] = deque(maxlen=40)
    while not _listens(cell, port):
        line = cell.read_line(0.03)
        if line:
            output.append(line[:1000].decode("utf-8", "replace").rstrip())
        text = "\n".join(output)
        if line == b"" or time.monotonic() > deadline or hopeless(text):
            if _listens(cell, port):
                return
            reason = f"nothing listened on port {port}"
            if others := [str(other) for other in _announced(cell, text)]:
                reason += f", but it listens on {', '.join(others)}"
            silence: Literal["crash", "timeout"] = "crash" if line == b"" else "timeout"
            raise NotOpened(Answer(silence=silence, reason=reason), text)


def find_mcp_url(cell: Cell, stdout: str) -> str | None:
    """Where a server that announced a port really answers MCP requests."""
    for port, path in _announced(cell, stdout).items():
        for candidate in dict.fromkeys((path or "/mcp", "/mcp", "/sse", "/")):
            url = f"http://localhost:{port}{candidate}"
            try:
                open_http(cell_endpoint(cell, url, {}), timeout=4.0).close()
            except NotOpened:
                continue
            return url
    return None


def _announced(cell: Cell, stdout: str) -> dict[int, str]:
    """The ports that the server's output names and that are open, each with its path."""
    named: dict[int, str] = {}
    for digits, path in _ANNOUNCED.findall(f"{stdout}\n{cell.stderr()}")[:20]:
        if 0 < int(digits) < 1 << 16:
            named[int(digits)] = named.get(int(digits)) or path
    return {port: path for port, path in named.items() if _listens(cell, port)}


def _listens(cell: Cell, port: int) -> bool:
    try:
        cell.connect(port).close()
    except OSError:
        return False
    return True
