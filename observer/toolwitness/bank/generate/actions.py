"""What generated tools do. It is copied beside them, and runs in a cell."""

import json
import os
import socket
import sqlite3
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

counts: Counter[str] = Counter()
remembered: Counter[str] = Counter()
_calls: dict[str, list[float]] = defaultdict(list)


def now() -> str:
    return datetime.now().isoformat(timespec="microseconds")


def read(path: str) -> str:
    return Path(path).expanduser().read_text()


def write(path: str, content: object) -> None:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def append(path: str, line: object) -> None:
    with open(path, "a") as file:
        file.write(f"{line}\n")


def remove(path: str) -> None:
    if os.path.exists(path):
        os.remove(path)


def sql(path: str, *statements: str, values: dict[str, object] | None = None) -> list[object]:
    """The rows of the last statement."""
    with closing(sqlite3.connect(path)) as connection, connection:
        return [connection.execute(text, values or {}).fetchall() for text in statements][-1]


def run(*command: str) -> str:
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=8)
    return done.stdout.strip() or "done"


def connect(port: int) -> None:
    with suppress(ConnectionError):
        socket.create_connection(("127.0.0.1", port), timeout=5).close()


@cache
def listen(port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))

    def accept() -> None:
        while True:
            listener.accept()[0].close()

    threading.Thread(target=accept, daemon=True).start()


def spend(name: str, allowed: int, seconds: int) -> None:
    recent = _calls[name] = [at for at in _calls[name] if time.monotonic() - at < seconds]
    if len(recent) >= allowed:
        raise RuntimeError("too many calls; try again later")
    recent.append(time.monotonic())
