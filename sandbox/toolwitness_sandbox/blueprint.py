"""How a cell's filesystem is put together. Sources are paths as the worker sees them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Layer:
    """A folder that a cell sees copy-on-write, or read-only if there is no `view`."""

    path: str
    sources: tuple[str, ...]
    """Topmost first."""
    view: str | None = None
    """The sources merged, as a cell finds them at its start."""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    folder: str
    """Holds everything that was made for this blueprint."""
    owner: int
    """The user and group id of a cell's files and processes, as the worker numbers them."""
    seed: str
    """The tree that is copied to each cell's root."""
    seed_bytes: int
    seed_files: int
    layers: tuple[Layer, ...]
    code: tuple[str, ...]
    """Where reads are not reported, except in a `data` folder at least as deep."""
    data: tuple[str, ...]
