"""The tap that all of a worker's cells share."""

import socket
from collections.abc import Callable

from toolwitness_sandbox.effects import Connection, Effect
from toolwitness_sandbox.spec import Upstream


class Network:
    namespace_fd: int

    def set_upstream(self, upstream: Upstream) -> None:
        raise NotImplementedError

    def connect(self, port: int) -> socket.socket:
        raise NotImplementedError

    def forward(self, port: int, unix_socket_path: str) -> None:
        raise NotImplementedError

    def describe(self, protocol: str, address: str, port: int, pid: int) -> Connection | None:
        raise NotImplementedError

    def busy(self) -> bool:
        raise NotImplementedError

    def drain(self) -> list[Effect]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Tap:
    def files(self) -> dict[str, bytes]:
        raise NotImplementedError

    def env(self) -> dict[str, str]:
        raise NotImplementedError

    def open(self, upstream: Upstream, clock: Callable[[], float]) -> Network:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
