"""Databases, by rows and schema."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from toolwitness_sandbox.state.formats.difference import Difference, pieces_of
from toolwitness_sandbox.state.formats.lines import unmatched
from toolwitness_sandbox.state.formats.values import (
    MISSING,
    compare_values,
    pair_records,
    parse_json,
    shown,
)

Record = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    """Text, numbers and None."""
    serial: str = ""
    """A key column whose values the database hands out."""

    def record(self, position: int) -> Record:
        return dict(zip(self.columns, self.rows[position], strict=True))


@dataclass(frozen=True)
class Database:
    tables: dict[str, Rows] = field(default_factory=dict)
    schema: dict[str, str] = field(default_factory=dict)
    """Definitions and settings, under names such as `table notes`."""

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each row as text, after the name of its table, and each definition."""
        yield from (("", definition) for definition in self.schema.values())
        for name, table in self.tables.items():
            for row in table.rows:
                yield name, " | ".join(map(str, row))


def quoted(name: str) -> str:
    """An SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def compare_databases(before: Database, after: Database) -> Iterator[Difference]:
    absent = Rows()
    for name in {**before.tables, **after.tables}:
        old, new = before.tables.get(name, absent), after.tables.get(name, absent)
        if old is not new and old != new:
            for difference in _compare_rows(name, old, new):
                yield difference._replace(table=name)
    for name in {**before.schema, **after.schema} if before.schema != after.schema else ():
        was, now = before.schema.get(name), after.schema.get(name)
        if was != now:
            yield Difference(name, was, now, pieces=_defined_words(name, was or ""))


def _defined_words(name: str, definition: str) -> tuple[str, ...]:
    """A renamed or widened table keeps these. An index or a setting holds no content."""
    if not name.startswith(("table ", "view ", "trigger ", "function ")):
        return ()
    own = set(re.findall(r"\w+", name))
    return tuple(word for word in re.findall(r"\w+", definition) if word not in own)


def _compare_rows(name: str, old: Rows, new: Rows) -> Iterator[Difference]:
    alike = old.columns == new.columns
    removed = {at: old.record(at) for at in unmatched(old.rows, new.rows if alike else [])}
    added = {at: new.record(at) for at in unmatched(new.rows, old.rows if alike else [])}
    pairs = _pair(removed, added, new)
    remaining = set(new.rows)
    for at, record in removed.items():
        where = _place(name, old.key, record)
        if at in pairs:
            yield from _compare_fields(where, record, added.pop(pairs[at]), new.serial)
        else:
            pieces = () if old.rows[at] in remaining else pieces_of(record)
            yield Difference(where, shown(record), None, pieces=pieces)
    for record in added.values():
        yield Difference(_place(name, new.key, record), None, shown(record))


def _pair(removed: dict[int, Record], added: dict[int, Record], table: Rows) -> dict[int, int]:
    if not table.key:
        return pair_records(removed, added)
    by_key = {tuple(map(record.get, table.key)): at for at, record in added.items()}
    pairs = {
        at: by_key.pop(key)
        for at, record in removed.items()
        if (key := tuple(map(record.get, table.key))) in by_key
    }
    if table.serial:
        # A row that was replaced by its like has only been given a new number.
        pairs |= pair_records(
            {at: _without(table.serial, removed[at]) for at in removed if at not in pairs},
            {at: _without(table.serial, added[at]) for at in by_key.values()},
        )
    return pairs


def _without(column: str, record: Record) -> Record:
    return {name: value for name, value in record.items() if name != column}


def _compare_fields(where: str, old: Record, new: Record, serial: str) -> Iterator[Difference]:
    for column in {**old, **new}:
        was, now = old.get(column), new.get(column)
        if was == now:
            continue
        place = f"{where}.{column}"
        if column == serial:
            yield Difference(place, shown(was), shown(now), "rowid")
        else:
            yield from compare_cells(was, now, place, column)


def compare_cells(before: Any, after: Any, where: str, name: str) -> list[Difference]:
    """Two values of one field. If both are JSON in a string, they are compared as JSON."""
    if isinstance(before, str) and isinstance(after, str):
        try:
            old, new = parse_json(before.encode()), parse_json(after.encode())
            if old is not MISSING and new is not MISSING:
                return list(compare_values(old, new, where, name))
        except (ValueError, RecursionError):
            pass
    return list(compare_values(before, after, where, name))


def _place(table: str, key: tuple[str, ...], record: Record) -> str:
    if not key:
        return table
    return f"{table}[{', '.join(f'{column}={record[column]}' for column in key)}]"
