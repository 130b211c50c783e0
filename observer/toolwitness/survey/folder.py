"""A survey's folder: its bundles, and the record from which it resumes."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from toolwitness.bundle.folder import write_folder
from toolwitness.bundle.manifest import MANIFEST
from toolwitness.errors import UsageError
from toolwitness.survey.job import Delivery
from toolwitness.survey.results import Result
from toolwitness_sandbox.codec import from_data, to_data

RECORD = "survey.db"
_VERSION = 1
_ANOTHER = "Give --out a new or empty folder, or an earlier survey's."


class Folder:
    def __init__(self, path: Path, record: sqlite3.Connection) -> None:
        self.path = path
        self._record = record

    def bundle(self, name: str) -> Path:
        """It depends on the name alone, so a list can be edited between runs."""
        words = re.findall("[a-z0-9]+", re.sub(r"\S*/(?=[^\s/]*\.(?:py|js)\b)", "", name.lower()))
        digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:10]
        return self.path / "bundles" / f"{'-'.join(words)[-50:].strip('-') or 'target'}-{digest}"

    def find(self, name: str, fingerprint: str) -> Result | None:
        """An earlier result, if it answers the same question and its bundle is still there."""
        query = "SELECT result FROM results WHERE name = ? AND fingerprint = ?"
        if row := self._record.execute(query, (json.dumps(name), fingerprint)).fetchone():
            result = from_data(Result, json.loads(row[0]))
            if not result.bundle or (self.bundle(name) / MANIFEST).is_file():
                return result
        return None

    def keep(self, delivery: Delivery, fingerprint: str) -> Result:
        """The record is written last, so a result never stands without its own bundle.

        A run that gave none leaves the earlier one.
        """
        result, bundle = delivery.result, self.bundle(delivery.result.name)
        key = json.dumps(result.name)
        self._record.execute("DELETE FROM results WHERE name = ?", (key,))
        if delivery.files:
            write_folder(bundle, delivery.files)
            result = replace(result, bundle=bundle.relative_to(self.path).as_posix())
        elif (bundle / MANIFEST).is_file():
            place = bundle.relative_to(self.path).as_posix()
            result = replace(
                result, remedy=f"{result.remedy}\nAn earlier run's bundle is in {place}."
            )
        row = (key, fingerprint, json.dumps(to_data(result)))
        self._record.execute("INSERT INTO results VALUES (?, ?, ?)", row)
        return result


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """No other survey can open it meanwhile."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / RECORD).exists() and any(path.iterdir()):
            raise UsageError(f"{path} is not empty, and is not a survey's folder.", _ANOTHER)
    except OSError as error:
        cause = f"{path} cannot be used as a folder: {error.strerror}."
        raise UsageError(cause, _ANOTHER) from None
    try:
        with closing(sqlite3.connect(path / RECORD, timeout=0, isolation_level=None)) as record:
            _prepare(record, path)
            yield Folder(path, record)
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            remedy = "Wait for it, or give --out another folder."
            raise UsageError(f"Another survey is at work in {path}.", remedy) from None
        raise UsageError(f"{path / RECORD} cannot be used: {error}.", _ANOTHER) from None


def _prepare(record: sqlite3.Connection, path: Path) -> None:
    record.execute("PRAGMA locking_mode = EXCLUSIVE")
    record.execute("BEGIN EXCLUSIVE")
    if record.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
        raise UsageError(f"A newer toolwitness wrote {path}.", f"Upgrade. Or: {_ANOTHER}")
    record.execute("CREATE TABLE IF NOT EXISTS results (name PRIMARY KEY, fingerprint, result)")
    record.execute(f"PRAGMA user_version = {_VERSION}")
    record.execute("COMMIT")
