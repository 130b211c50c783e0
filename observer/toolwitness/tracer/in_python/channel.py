"""Answers the observer, on a thread that `threading` does not list and that has no timer."""

from __future__ import annotations

import _socket
import _thread
import json
import os
import sys

from . import lines, own, replies, sites, sleeps

PORTS = range(61001, 61005)


def load(archive: str) -> None:
    if os.path.exists(os.path.dirname(archive) + "/started"):
        _leave_environment(archive)  # This is a program that the server runs.
        return
    listener = _socket.socket()
    for port in PORTS:
        try:
            listener.bind(("127.0.0.1", port))
        except OSError:
            continue
        listener.listen(1)
        lines.prepare()
        if os.path.exists(os.path.dirname(archive) + "/from-the-start"):
            lines.note_start_up()
        sites.prepare()
        sleeps.prepare()
        _thread.start_new_thread(_serve, (listener, archive))
        return
    listener.close()


def _serve(listener: _socket.socket, archive: str) -> None:
    try:
        descriptor = listener._accept()[0]  # type: ignore[attr-defined]
        listener.close()
        while request := os.read(descriptor, 1 << 16):
            data = json.dumps(_answer(request, archive)).encode() + b"\n"
            while data:
                data = data[os.write(descriptor, data) :]
    except Exception:
        pass  # Nothing may reach the server's stderr.


def _answer(request: bytes, archive: str) -> dict[str, object]:
    if request.startswith(b"hold"):
        sleeps.is_held = True
        return {}
    if request.startswith(b"on"):
        sleeps.switch_on(json.loads(request[2:]))
        return _switch_on(archive)
    return _take()


def _switch_on(archive: str) -> dict[str, object]:
    _leave_environment(archive)
    own.find()
    sites.switch_on()
    replies.switch_on()
    ran = lines.end_start_up()
    lines.switch_on()
    return {} if ran is None else {"files": _files(ran), "from_the_start": True}


def _take() -> dict[str, object]:
    slept, found, wanted = sleeps.take(), sites.take(), replies.take()
    return {"files": _files(lines.take()), "sites": found, "wanted": wanted, **slept}


def _files(ran: dict[str, set[tuple[int, ...]]]) -> list[dict[str, object]]:
    return [
        {"name": own.name_of(path), "path": path, "spans": sorted(spans)}
        for path, spans in ran.items()
    ]


def _leave_environment(archive: str) -> None:
    """Not before start-up is over: a launcher must hand the tracer on to the real server."""
    node = f"--require {os.path.dirname(archive)}/index.cjs"
    for name, ours, separator in (("PYTHONPATH", archive, ":"), ("NODE_OPTIONS", node, " ")):
        value = os.environ.get(name, "")
        if value == ours:
            del os.environ[name]
        elif ours in value:
            os.environ[name] = value.replace(ours + separator, "").replace(separator + ours, "")
    sys.path_importer_cache.pop(archive, None)
