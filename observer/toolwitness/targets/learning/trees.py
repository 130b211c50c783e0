"""Places in a reply. All the items of a list have one shape, so the index 0 stands for each."""

from collections.abc import Iterator

from toolwitness.targets.learning.demands import Path
from toolwitness_policies.analysis.made_up import SAMPLE
from toolwitness_policies.trace import Json

ABSENT = object()
MAX_DEPTH = 14


def at(value: Json, path: Path) -> Json:
    for part in path:
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and value and isinstance(part, int):
            value = value[0]
        else:
            return ABSENT
    return value


def put(value: Json, path: Path, new: Json) -> Json:
    """A copy. What lies on the way becomes an object or a list, as the path demands."""
    if not path:
        return new
    first, rest = path[0], path[1:]
    if isinstance(first, int):
        items = value if isinstance(value, list) and value else [ABSENT]
        return [put(item, rest, new) for item in items if rest or new is not ABSENT]
    fields = dict(value) if isinstance(value, dict) else {}
    fields[first] = put(fields.get(first, ABSENT), rest, new)
    return {key: item for key, item in fields.items() if item is not ABSENT}


def paths_in(value: Json) -> Iterator[Path]:
    """The shallowest first."""
    pending: list[tuple[Path, Json]] = [((), value)]
    for path, item in pending:
        yield path
        if isinstance(item, dict) and len(path) < MAX_DEPTH:
            pending += [((*path, key), inner) for key, inner in item.items()]
        elif isinstance(item, list) and item and len(path) < MAX_DEPTH:
            pending.append(((*path, 0), item[0]))


def is_entry(part: str | int) -> bool:
    """It is a key that we chose for a map, and no field's name."""
    return isinstance(part, str) and part.startswith(("{{", SAMPLE))


def name_at(path: Path) -> str:
    """The nearest name. An item has that of its list, and an entry that of its map."""
    names = (part for part in reversed(path) if isinstance(part, str) and not is_entry(part))
    return next(names, "")


def kind_at(value: Json, path: Path) -> str:
    found = at(value, path)
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean"}
    return "absent" if found is ABSENT or found is None else kinds.get(type(found), "integer")
