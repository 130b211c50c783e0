"""The file in the user's project that a result is pinned to. Code scanning requires one."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from toolwitness.render.checks import Location
from toolwitness.settings import Target
from toolwitness.text.escape import visible
from toolwitness_policies.report import Excerpt

_SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts")
_MANIFESTS = ("pyproject.toml", "package.json", "Dockerfile", "README.md")
_MAX_FILES = 200
_MAX_BYTES = 1 << 20


def server_location(target: Target) -> Location:
    """The server's script or module, else the project's manifest."""
    root = Path.cwd()
    for file in (*_entry_points(target), *(root / name for name in _MANIFESTS)):
        if relative := _within(file, root):
            return Location(relative)
    return Location("mcp-server")


def cause_location(target: Target, excerpt: Excerpt) -> Location:
    """An excerpt's file is named from the server's root, which may lie deeper in the project."""
    root = Path.cwd()
    entries = [entry.absolute() for entry in _entry_points(target) if _within(entry, root)]
    folders = [*(folder for entry in entries for folder in entry.parents), Path(target.directory)]
    near = (folder / inner / excerpt.file for folder in folders for inner in ("", "src"))
    path = next(filter(None, (_within(file, root) for file in near)), visible(excerpt.file))
    is_held = not excerpt.rebuilt and 0 <= excerpt.line - excerpt.first_line < len(excerpt.lines)
    snippet = excerpt.lines[excerpt.line - excerpt.first_line] if is_held else ""
    return Location(path, excerpt.line, snippet)


def tool_location(target: Target, tool: str) -> Location | None:
    """The line that defines or names a tool, in the server's script or package."""
    name = re.escape(tool)
    patterns = [rf"\b(?:def|function)\s+{name}\s*\(", rf"""["'`]{name}["'`]"""]
    texts = dict(islice(_sources(target), _MAX_FILES))
    for pattern in patterns:
        for path, text in texts.items():
            if found := re.search(pattern, text):
                return Location(path, text.count("\n", 0, found.start()) + 1)
    return None


def _entry_points(target: Target) -> Iterator[Path]:
    start = Path(target.directory)
    for before, word in pairwise(["", *target.command]):
        if before == "-m":
            for base in (start, start / "src"):
                module = base.joinpath(*word.split("."))
                yield from (Path(f"{module}.py"), module / "__main__.py")
        elif word.endswith(_SOURCES):
            yield start / word


def _within(file: Path, root: Path) -> str | None:
    try:
        relative = file.resolve().relative_to(root.resolve())
        return relative.as_posix() if file.is_file() else None
    except (OSError, RuntimeError, ValueError):
        return None


def _sources(target: Target) -> Iterator[tuple[str, str]]:
    for entry in _entry_points(target):
        if not _within(entry, Path.cwd()):
            continue
        package = sorted(entry.parent.rglob("*.py")) if entry.name == "__main__.py" else []
        for file in (entry, *package):
            if relative := _within(file, Path.cwd()):
                try:
                    with file.open(errors="replace") as stream:
                        yield relative, stream.read(_MAX_BYTES)
                except OSError:
                    continue
