"""Which files are the server's own: the package or project that was launched."""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

MAIN_THREAD = _thread.get_ident()

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_LIBRARY = os.path.dirname(os.__file__) + "/"
_FOREIGN = ("site-packages", "dist-packages", "__pypackages__")

names: dict[str, str] = {}
"""For each file that was asked about, its name below the root. Empty if it is not own."""
_root = ""
_listed: set[str] | None = None
_records: dict[str, list[str]] = {}
"""For each folder that is imported from, the lists of files of the distributions in it."""


def find() -> None:
    global _root, _listed
    _records.update(_read_records())
    entry = next(_entries(), "")
    if entry:
        _root, _listed = _distribution(entry) or (_project(entry), None)


def name_of(path: str) -> str:
    if (name := names.get(path)) is None:
        name = names[path] = _name(os.path.realpath(path)) if path[:1] != "<" else ""
    return name


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _name(path: str) -> str:
    if not _root or not path.startswith(_root + "/") or not os.path.isfile(path):
        return ""
    name = path[len(_root) + 1 :]
    if _listed is not None:
        return name if name in _listed else ""
    is_foreign = path.startswith(_LIBRARY) or any(part in _FOREIGN for part in name.split("/"))
    # A bundle brings its dependencies along, in a folder of any name.
    return "" if is_foreign or _distribution(path) else name


def _entries() -> Iterator[str]:
    """Files that could be where the server starts, the likeliest first."""
    main = getattr(sys.modules["__main__"], "__file__", None) or ""
    is_script = main.endswith(".py") and not _distribution(os.path.realpath(main))
    paths = [main] if is_script else []
    # A runner's argument: `fastmcp run server.py`, `uvicorn app:api`.
    for word in sys.argv[1:]:
        target, colon, _ = word.partition(":")
        paths.append(target if target.endswith(".py") else _file_of(target) if colon else "")
    if not main.endswith(".py"):  # A console script or `-c` only imports the server.
        for frame in list(outwards(sys._current_frames().get(MAIN_THREAD)))[-1:]:
            code = frame.f_code
            if not any(type(constant) is type(code) for constant in code.co_consts):
                paths += map(_file_of, code.co_names)
    for path in (*paths, main):
        is_library = path.startswith(_LIBRARY) and "-packages/" not in path
        if os.path.isfile(path) and not is_library and not path.endswith(".so"):
            yield os.path.realpath(path)


def _file_of(module: str) -> str:
    return str(getattr(sys.modules.get(module), "__file__", None) or "")


def _distribution(path: str) -> tuple[str, set[str]] | None:
    """The folder and the files of the installed distribution that holds a file."""
    for folder, records in _records.items():
        name = path[len(folder) + 1 :]
        for record in records if path.startswith(folder + "/") else ():
            if f"\n{name}," in record:
                return folder, {line.partition(",")[0] for line in record.splitlines()}
    return None


def _read_records() -> Iterator[tuple[str, list[str]]]:
    for entry in (entry for entry in sys.path if isinstance(entry, str)):
        # The importer has listed the folder. Doing so again could pass for the server's effect.
        listing = getattr(sys.path_importer_cache.get(entry), "_path_cache", ())
        folder = os.path.realpath(entry)
        paths = (f"{folder}/{name}/RECORD" for name in [*listing] if name.endswith(".dist-info"))
        yield folder, [_read_record(path) for path in paths if os.path.isfile(path)]


def _read_record(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return f"\n{file.read()}".replace("\n./", "\n")


def _project(script: str) -> str:
    """The script's folder, or the one that holds its package; or their project, if just above."""
    folder = package = os.path.dirname(script)
    while os.path.isfile(f"{folder}/__init__.py") and folder != "/":
        package, folder = folder, os.path.dirname(folder)
    if os.path.basename(folder) in _FOREIGN:
        return package
    parent, name = os.path.split(folder)
    is_part = name == "src" or folder == os.path.dirname(script)
    return parent if is_part and _is_project(parent) and not _is_project(folder) else folder


def _is_project(folder: str) -> bool:
    return any(os.path.isfile(f"{folder}/{name}") for name in _MANIFESTS)
