"""A server that has been started."""

from dataclasses import dataclass

from toolwitness.client.http import Endpoint
from toolwitness.client.session import Session
from toolwitness_sandbox.interface import Cell


@dataclass(frozen=True)
class RawLink:
    """A fresh server to which nothing has been sent yet."""

    cell: Cell | None
    """None for a remote server. A stdio server is driven by `write` and `read_line`."""
    endpoint: Endpoint | None
    """None for a stdio server. One in a cell is already listening."""

    def close(self) -> None:
        if self.cell:
            self.cell.close()


@dataclass(frozen=True)
class Link:
    """A server with an open session."""

    cell: Cell | None
    """None for a remote server."""
    session: Session

    def close(self) -> None:
        try:
            self.session.close()
        finally:
            if self.cell:
                self.cell.close()
