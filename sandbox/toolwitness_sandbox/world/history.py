"""Writes a git repository as entries, with no git program."""

import hashlib
import io
from collections.abc import Mapping

from dulwich.index import IndexEntry, commit_tree, write_index_dict
from dulwich.object_store import MemoryObjectStore
from dulwich.objects import Blob, Commit, ObjectID

from toolwitness_sandbox.world.builder import Builder

USER_CONFIG = "[user]\n\tname = Sample User\n\temail = user@example.com\n"

_AUTHOR = b"Sample User <user@example.com>"
_CORE_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"
_FILE_MODE = 0o100644
_FIRST_COMMIT_TIME = 1_709_283_600
_WEEK = 7 * 24 * 3600


class History:
    """Commits are kept in memory until `write`. The branch `main` is checked out."""

    def __init__(self) -> None:
        self._store = MemoryObjectStore()
        self._commits = 0

    def commit(self, message: str, files: Mapping[str, bytes], parent: str | None = None) -> str:
        commit = Commit()
        blobs = [(name.encode(), self._blob(data), _FILE_MODE) for name, data in files.items()]
        commit.tree = commit_tree(self._store, blobs)
        commit.parents = [ObjectID(parent.encode())] if parent else []
        commit.author = commit.committer = _AUTHOR
        commit.author_time = commit.commit_time = _FIRST_COMMIT_TIME + self._commits * _WEEK
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message.encode() + b"\n"
        self._store.add_object(commit)
        self._commits += 1
        return commit.id.decode()

    def write(
        self,
        builder: Builder,
        root: str,
        refs: Mapping[str, str],
        staged: Mapping[str, bytes],
        config: str = "",
    ) -> None:
        git = f"{root}/.git"
        builder.file(f"{git}/HEAD", "ref: refs/heads/main\n")
        builder.file(f"{git}/config", _CORE_CONFIG + USER_CONFIG + config)
        builder.file(f"{git}/index", self._index(staged))
        for name, revision in refs.items():
            builder.file(f"{git}/refs/{name}", revision + "\n")
        for object_id in sorted(self._store):
            name = object_id.decode()
            content = self._store[object_id].as_legacy_object()
            builder.file(f"{git}/objects/{name[:2]}/{name[2:]}", content)

    def _blob(self, data: bytes) -> ObjectID:
        blob = Blob.from_string(data)
        self._store.add_object(blob)
        return blob.id

    def _index(self, staged: Mapping[str, bytes]) -> bytes:
        # With no times or inodes recorded, git compares contents, as it does after a copy.
        buffer = io.BytesIO()
        write_index_dict(
            buffer,
            {
                name.encode(): IndexEntry(0, 0, 0, 0, _FILE_MODE, 0, 0, len(data), self._blob(data))
                for name, data in staged.items()
            },
        )
        return buffer.getvalue() + hashlib.sha1(buffer.getvalue(), usedforsecurity=False).digest()
