"""The reply that a GraphQL query asks for. It gives the fields, and their names hint at types."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from toolwitness.targets.learning.guesses import is_plural, value_named
from toolwitness_policies.trace import Json, JsonObject

_MAX_TOKENS = 5000
_MAX_FIELDS = 2000
_CONNECTION = {"nodes", "edges", "pageInfo", "totalCount"}


@dataclass(frozen=True)
class Operation:
    name: str
    selection: Any
    fragments: dict[str, Any]

    @property
    def label(self) -> str:
        """A glob that the request matches, whatever its variables and its layout."""
        top = [item.name.value for item in self.selection.selections if hasattr(item, "name")]
        return "*".join(filter(None, (self.name, *top[:2])))

    def reply(self, origin: str) -> JsonObject:
        return {"data": self._object(self.selection, origin, [_MAX_FIELDS], ())}

    def _object(
        self, selection: Any, origin: str, room: list[int], inside: tuple[str, ...]
    ) -> JsonObject:
        found: JsonObject = {}
        for item in selection.selections:
            room[0] -= 1
            if room[0] < 0:
                break
            if item.kind == "field":
                found[(item.alias or item.name).value] = self._field(item, origin, room, inside)
                continue
            name = item.name.value if item.kind == "fragment_spread" else ""
            fragment = self.fragments.get(name) if name else item
            if fragment and not (name and name in inside):
                more = self._object(fragment.selection_set, origin, room, (*inside, name))
                if "__typename" in found and fragment.type_condition:
                    more["__typename"] = fragment.type_condition.name.value
                found |= more
        return found

    def _field(self, item: Any, origin: str, room: list[int], inside: tuple[str, ...]) -> Json:
        name = item.name.value
        if name.lower().endswith("errors"):
            return []
        if not item.selection_set:
            return value_named(name, origin)
        inner = self._object(item.selection_set, origin, room, inside)
        return [inner] if is_plural(name) and not _CONNECTION & inner.keys() else inner


@lru_cache(maxsize=64)
def operation_in(body: str) -> Operation | None:
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError):
        return None
    query = sent.get("query") if isinstance(sent, dict) else None
    if not isinstance(query, str) or "{" not in query:
        return None
    from graphql import GraphQLError, parse  # Slow to load, and few servers need it.

    try:
        definitions: Any = parse(query, no_location=True, max_tokens=_MAX_TOKENS).definitions
    except (GraphQLError, RecursionError):
        return None
    fragments = {d.name.value: d for d in definitions if d.kind == "fragment_definition"}
    operations = {
        d.name.value if d.name else "": d for d in definitions if d.kind == "operation_definition"
    }
    for name, operation in operations.items():
        if len(operations) == 1 or name == sent.get("operationName"):
            return Operation(name, operation.selection_set, fragments)
    return None
