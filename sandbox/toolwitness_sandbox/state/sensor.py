"""Reports what changed in the writable parts of a cell between two looks at it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from toolwitness_sandbox.effects import Effect
from toolwitness_sandbox.spec import Entry


@dataclass(frozen=True)
class Area:
    """A writable folder of a cell: plain, or an overlay with its layers as the worker sees them."""

    path: str
    upper: str | None = None
    lower: str | None = None


class Shared:
    """What the cells of one template have in common."""


class StateSensor:
    def __init__(
        self,
        root: str,
        areas: Sequence[Area],
        clock: Callable[[], float],
        shared: Shared | None = None,
    ) -> None: ...

    def hint(self, path: str) -> None: ...

    def busy(self) -> bool:
        return False

    def drain(self, *, final: bool = False) -> list[Effect]:
        return []

    def plant(self, entries: Sequence[Entry]) -> None: ...

    def restore(self, paths: Sequence[str], held_open: Collection[str] = ()) -> None: ...

    def collect(self, path: str) -> list[Entry]:
        return []

    def close(self) -> None: ...
