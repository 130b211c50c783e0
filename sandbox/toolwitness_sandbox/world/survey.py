"""Reads the facts of a folder that the user supplies.

Every read is bounded, follows no link, writes nothing there and runs nothing from there.
"""

import codecs
import os
import shutil
import sqlite3
import stat
import tempfile
from collections import deque
from collections.abc import Collection
from contextlib import closing
from itertools import islice
from pathlib import Path

from dulwich.index import IndexEntry, read_index_dict
from dulwich.objects import Commit
from dulwich.repo import Repo

from toolwitness_sandbox.exposure.credentials import is_credential
from toolwitness_sandbox.state.formats import sqlite
from toolwitness_sandbox.state.formats.git import object_id
from toolwitness_sandbox.state.formats.rows import quoted
from toolwitness_sandbox.world.facts import Project, Repository, Table

# Windows has neither flag, and no FIFOs to block on.
_READ_PLAINLY = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_MAX_VISITS = 5000
_MAX_FILES = 200
_MAX_FOLDERS = 40
_MAX_DATABASES = 8
_MAX_TABLES = 40
_MAX_NAMES = 10
_MAX_HASHED_BYTES = 256 << 10
_MAX_LOADED_BYTES = 32 << 20
_MAX_SQL_STEPS = 1_000_000
_START_BYTES = 400
_SAMPLE_ROWS = 3
_GENERATED = frozenset({"node_modules", "__pycache__", "venv", "site-packages"})


def text_start(content: bytes) -> str:
    """The start of a text file; empty for a binary one."""
    start = content[:_START_BYTES]
    if b"\0" in start or start.startswith(b"%PDF"):
        return ""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return ""


def survey(folder: str, root: str, hidden: Collection[str] = ()) -> Project:
    """The facts of a host folder that the cell sees at `root`."""
    base = Path(folder)

    def in_cell(path: Path) -> str:
        return f"{root.rstrip('/')}/{path.relative_to(base).as_posix()}"

    files, folders = _walk(base, hidden)
    heads = {path: _read(path, _START_BYTES) for path in _spread(files)}
    starts = {path: text_start(head) for path, head in heads.items()}
    order = sorted(starts, key=lambda path: (not starts[path], path.suffix not in (".txt", ".md")))
    databases = [path for path, head in heads.items() if head.startswith(sqlite.MAGIC)]
    return Project(
        root=root,
        files={in_cell(path): starts[path] for path in order},
        folders=tuple(in_cell(path) for path in folders[:_MAX_FOLDERS]),
        repository=_repository(base, root),
        databases={in_cell(path): _tables(path) for path in databases[:_MAX_DATABASES]},
    )


def _walk(base: Path, hidden: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Shallow entries first."""
    files: list[Path] = []
    folders: list[Path] = []
    queue, room = deque([base]), _MAX_VISITS
    while queue and room > 0:
        try:
            with os.scandir(queue.popleft()) as listing:
                entries = sorted(islice(listing, _MAX_VISITS), key=lambda entry: entry.name)
        except OSError:
            continue
        room -= len(entries) + 1
        for entry in entries:
            if not _is_data(entry) or entry.path in hidden:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry.path))
                queue.append(Path(entry.path))
            else:
                files.append(Path(entry.path))
    return files, folders


def _is_data(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name in _GENERATED or not entry.name.isprintable():
        return False
    is_plain = entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False)
    return is_plain and not is_credential(entry.path)


def _spread(files: list[Path]) -> list[Path]:
    """A sample in which a common extension does not crowd out a rare one."""
    seen: dict[str, int] = {}
    rank = {}
    for path in files:
        rank[path] = seen[path.suffix] = seen.get(path.suffix, 0) + 1
    return sorted(files, key=rank.__getitem__)[:_MAX_FILES]


def _read(path: Path, limit: int) -> bytes:
    try:
        with open(os.open(path, _READ_PLAINLY), "rb") as file:
            return file.read(limit) or b""
    except OSError:
        return b""


def _is_small_file(path: Path, limit: int = _MAX_LOADED_BYTES) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size <= limit


def _tables(path: Path) -> tuple[Table, ...]:
    log = path.with_name(path.name + "-wal")
    try:
        if not (_is_small_file(log) and _is_small_file(path)):
            return _read_tables(path.absolute().as_uri() + "?mode=ro&immutable=1")
        # Reading a write-ahead log makes a side file, so that is done on a copy.
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copyfile(log, Path(scratch, "copy-wal"))
            return _read_tables(shutil.copyfile(path, Path(scratch, "copy")).as_uri())
    except (OSError, sqlite3.Error, UnicodeError):  # SQLite's own message may quote any bytes.
        return ()


def _read_tables(uri: str) -> tuple[Table, ...]:
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.text_factory = lambda text: text[:_START_BYTES].decode("utf-8", "replace")
        connection.set_progress_handler(lambda: 1, _MAX_SQL_STEPS)
        names = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
            " AND substr(name, 1, 7) != 'sqlite_' LIMIT ?",
            (_MAX_TABLES,),
        ).fetchall()
        return tuple(_table(connection, name) for (name,) in names)


def _table(connection: sqlite3.Connection, name: str) -> Table:
    columns = connection.execute("SELECT name, type FROM pragma_table_info(?)", (name,)).fetchall()
    selected = ",".join(quoted(column) for column, _ in columns)
    rows = connection.execute(f"SELECT {selected} FROM {quoted(name)} LIMIT {_SAMPLE_ROWS}")
    return Table(
        name=name,
        columns=tuple(columns),
        rows=tuple(tuple(None if isinstance(v, bytes) else v for v in row) for row in rows),
    )


def _repository(base: Path, root: str) -> Repository | None:
    git = base / ".git"
    if git.is_symlink() or not _is_small_file(git / "HEAD"):
        return None
    opened = [git / name for name in ("config", "packed-refs", "shallow", "commondir")]
    if any(os.path.lexists(path) and not _is_small_file(path) for path in opened):
        return Repository(path=root)
    try:
        with Repo(str(base)) as repository:
            refs = sorted(ref.decode("utf-8", "replace") for ref in repository.refs.allkeys())
            revisions = _revisions(repository)
        pending = _pending(base)
    except Exception:  # A damaged or newer repository fails in many ways, and is still a folder.
        return Repository(path=root)
    current = _read(git / "HEAD", _START_BYTES).decode("utf-8", "replace").strip()
    refs.sort(key=lambda ref: f"ref: {ref}" != current)

    def names(prefix: str) -> tuple[str, ...]:
        return tuple(ref[len(prefix) :] for ref in refs if ref.startswith(prefix))[:_MAX_NAMES]

    return Repository(
        path=root,
        branches=names("refs/heads/"),
        revisions=revisions,
        tags=names("refs/tags/"),
        pending=pending,
    )


def _revisions(repository: Repo) -> tuple[str, ...]:
    revisions: list[str] = []
    try:
        commit = repository[repository.head()]
        while isinstance(commit, Commit) and len(revisions) < _MAX_NAMES:
            revisions.append(commit.id.decode())
            if not commit.parents:
                break
            commit = repository[commit.parents[0]]
    except KeyError:  # There is no commit yet, or the clone is shallow.
        pass
    return tuple(revisions)


def _pending(base: Path) -> tuple[str, ...]:
    """Compares hashes itself, because a status would run the repository's own filters."""
    if not _is_small_file(base / ".git/index"):
        return ()
    with open(base / ".git/index", "rb") as file:
        index = read_index_dict(file)
    real_base = base.resolve()
    pending = []
    for raw_name, entry in islice(index.items(), _MAX_VISITS):
        name = os.fsdecode(raw_name)
        path = real_base / name
        if not isinstance(entry, IndexEntry) or not _is_small_file(path, _MAX_HASHED_BYTES):
            continue
        if not name.isprintable() or path.resolve() != path or not path.is_relative_to(real_base):
            continue
        if object_id(_read(path, _MAX_HASHED_BYTES)).encode() != entry.sha:
            pending.append(name)
    return tuple(pending[:_MAX_NAMES])
