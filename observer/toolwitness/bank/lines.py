"""JSON Lines, as people and their tools really save it."""

import json
import re
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.text_file import decode
from toolwitness_policies.trace import JsonObject

_BETWEEN_ROWS = re.compile(r"[\s,]*")


def read_bytes(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}", f"Give the path of {what}."
        ) from error


def parse_rows(data: bytes, path: Path, example: str) -> list[tuple[int, JsonObject]]:
    """Each object with its line number. Indented objects and one JSON array are read too."""
    remedy = f"Each line must be a JSON object, such as {example}"
    text = decode(data, path).rstrip()
    if text.lstrip().startswith("[") and text.endswith("]"):
        text = text.replace("[", " ", 1)[:-1]
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    rows: list[tuple[int, JsonObject]] = []
    start, end, line = 0, 0, 1
    while (gap := _BETWEEN_ROWS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            row, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            cause = f"{path}, line {line}: not valid JSON: {problem}"
            raise UsageError(cause, remedy, text[start : start + 200].partition("\n")[0]) from error
        if not isinstance(row, dict):
            raise UsageError(f"{path}, line {line}: not a JSON object", remedy)
        rows.append((line, row))
    return rows


def _without_repeats(pairs: list[tuple[str, object]]) -> JsonObject:
    row: JsonObject = {}
    for key, value in pairs:
        if key in row and row[key] != value:
            raise ValueError(f"the key {json.dumps(key)} has two values")
        row[key] = value
    return row
