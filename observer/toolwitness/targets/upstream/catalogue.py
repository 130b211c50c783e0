"""The installed API descriptions: one SQLite file, with an index of routes by host."""

import json
import sqlite3
import zlib
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from toolwitness.errors import CannotRun
from toolwitness_sandbox.cache import cache_folder

INSTALL = "toolwitness apis"
TABLES = """
CREATE TABLE documents (name TEXT PRIMARY KEY, packed BLOB);
CREATE TABLE routes (domain TEXT, host TEXT, server TEXT, path TEXT, method TEXT, document TEXT);
CREATE INDEX by_domain ON routes (domain, method);
"""


def catalogue_file() -> Path:
    return cache_folder() / "apis-1.sqlite"


def domain_of(host: str) -> str:
    return ".".join(host.split(".")[-2:])


class Catalogue:
    def __init__(self, path: Path) -> None:
        """Raises CannotRun if the file is no catalogue."""
        self._path = path
        try:
            self._rows("SELECT 1 FROM routes, documents LIMIT 1")
        except sqlite3.Error as error:
            raise CannotRun(
                f"The API descriptions in {path} cannot be read: {error}.",
                f"Delete that file, or install them again: {INSTALL}",
            ) from None

    def routes(self, host: str, method: str) -> list[tuple[str, str, str]]:
        """Each with its server, its path and the name of its document."""
        query = "SELECT host, server, path, document FROM routes WHERE domain = ? AND method = ?"
        rows = self._rows(query + " ORDER BY rowid", domain_of(host), method)
        return [row[1:] for row in rows if fnmatchcase(host, row[0])]

    def document(self, name: str) -> Any:
        ((packed,),) = self._rows("SELECT packed FROM documents WHERE name = ?", name)
        return json.loads(zlib.decompress(packed))

    def _rows(self, query: str, *values: str) -> list[Any]:
        with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query, values).fetchall()
