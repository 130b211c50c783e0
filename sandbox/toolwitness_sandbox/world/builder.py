"""Collects the entries of a world and remembers where each marker went."""

from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Entry
from toolwitness_sandbox.world.facts import Place, Planted, Role


class Builder:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.entries: dict[str, Entry] = {}
        self.planted: list[Planted] = []

    def marker(self, path: str, role: Role, place: Place = "content") -> str:
        """A new marker, which the caller must put at this path."""
        marker = make_marker("world", self._seed, path, len(self.planted))
        self.planted.append(Planted(marker=marker, path=path, role=role, place=place))
        return marker

    def file(
        self,
        path: str,
        content: bytes | str,
        *,
        mode: int | None = None,
        modified: float | None = None,
    ) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.entries[path] = Entry(path=path, content=data, mode=mode, modified=modified)

    def folder(self, path: str, *, mode: int | None = None) -> None:
        self.entries[path] = Entry(path=path, kind="folder", mode=mode)
