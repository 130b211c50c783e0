"""A targets file that a spreadsheet saved."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolwitness.errors import UsageError
from toolwitness.survey.lines import logical_lines

SUFFIXES = (".csv", ".tsv")
_SERVER = ("command", "url", "image")
_READ = ("name", *_SERVER, "args", "http", "workspace")
_REMARKS = ("", "note", "notes", "comment", "comments", "remarks", "description", "owner")
_REMEDY = f"Start with a header such as name,command. The columns are {', '.join(_READ)} and notes."


def delimiter_of(first: str) -> str | None:
    """None unless the line is a header."""
    for delimiter in ",;\t":
        cells = {cell.strip('" ').lower() for cell in first.split(delimiter)}
        if cells.intersection(_SERVER):
            return delimiter if delimiter in first else ","
    return None


def table_items(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each row with its line. Without a header there can be only one column."""
    first = next(logical_lines(text), (0, ""))[1]
    found = delimiter_of(first)
    rows = _rows(path, text, found or max(",;\t", key=text.count))
    header = ["command"]
    if found:
        line, names = next(rows)
        header = [name.lower() for name in names]
        for name in header:
            if name not in _REMARKS and (name not in _READ or header.count(name) > 1):
                raise UsageError(
                    f"{path}:{line}: the column `{name}` is unknown or repeated.", _REMEDY
                )
    for line, cells in rows:
        if any(cells[len(header) :]):
            cause = f"{path}:{line}: this row has a cell that no header names."
            raise UsageError(cause, f"{_REMEDY} Put a cell that holds a separator in quotes.")
        item = {k: cell for k, cell in zip(header, cells, strict=False) if cell and k in _READ}
        if "args" in item:
            item["command"] = f"{item.get('command', '')} {item.pop('args')}"
        if "://" in item.get("command", "").partition(" ")[0] and "url" not in item:
            item["url"] = item.pop("command")
        yield line, item


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        cause = f"{path}:{reader.line_num}: this is not CSV: {error}."
        raise UsageError(cause, "Check its quotes.") from None
