"""A tool's parameters, each with all that the manifest says of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.names import words_of
from toolwitness_policies.pointer import find_at, to_pointer, with_value
from toolwitness_policies.trace import Json, JsonObject

SEARCH = re.compile(r"(?i)query|keyword|term|search|^q$")
"""The name of a parameter that takes text to look for."""
_DIGITS = re.compile(r"-?[0-9]{1,9}")
_MAX_PARAMETERS = 400
_MAX_DEPTH = 2


@dataclass(frozen=True)
class Parameter:
    path: tuple[str, ...]
    schema: JsonObject
    text: str

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def pointer(self) -> str:
        return to_pointer(self.path)

    @property
    def words(self) -> list[str]:
        return words_of(self.name[:200])

    def is_a(self, *types: str) -> bool:
        own = self.schema.get("type")
        return any(name in (own if isinstance(own, list) else [own]) for name in types)

    def value_in(self, arguments: JsonObject) -> Json:
        """None if the call leaves it out."""
        return find_at(arguments, self.pointer)

    @property
    def is_a_number(self) -> bool:
        """Also where the schema gives no type, or has it written as text."""
        if "type" in self.schema and not self.is_a("string"):
            return self.is_a("integer", "number")
        is_said = "number of" in self.text or str(self.schema.get("default")).isdecimal()
        return is_said and "enum" not in self.schema

    def number_in(self, arguments: JsonObject) -> Json:
        """Its value, with the digits of a text as a number."""
        value = self.value_in(arguments)
        is_spelt = self.is_a("string") and isinstance(value, str) and _DIGITS.fullmatch(value)
        return int(value) if is_spelt else value

    def set_in(self, arguments: JsonObject, value: Json) -> JsonObject:
        is_spelt = type(value) is int and self.is_a("string") and not self.is_a("integer", "number")
        changed: JsonObject = with_value(arguments, self.pointer, str(value) if is_spelt else value)
        return changed

    def one_in(self, arguments: JsonObject) -> str:
        """Its text or whole number, also as a list's only item. Empty for any other value."""
        value = self.value_in(arguments)
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return str(value).strip() if type(value) in (str, int) else ""


def parameters_of(tool: JsonObject) -> list[Parameter]:
    """Also those one object further in, as in `options.dry_run`."""
    root = tool.get("inputSchema")
    about = text_at(tool, "description")

    def walk(holder: JsonObject, path: tuple[str, ...]) -> Iterator[Parameter]:
        members = holder.get("properties")
        for name, member in members.items() if isinstance(members, dict) else ():
            schema = _flat(member, root)
            text = _joined(name, text_at(schema, "description"), in_docstring(name[:200], about))
            yield Parameter((*path, name), schema, text)
            if len(path) + 1 < _MAX_DEPTH:
                yield from walk(schema, (*path, name))

    return list(islice(walk(_flat(root, root), ()), _MAX_PARAMETERS))


def _joined(name: str, own: str, listed: str) -> str:
    """A generated schema may only repeat the name, as in "limit parameter"."""
    is_empty = own.isascii() and {*words_of(own[:200])} <= {*words_of(name[:200]), "parameter"}
    if is_empty and (listed or own.endswith(" parameter")):
        return listed
    return own if listed in own else f"{own}\n{listed}"


def _flat(schema: Json, root: Json) -> JsonObject:
    """Through a reference, and the alternative that makes a value optional."""
    flat = schema if isinstance(schema, dict) else {}
    choices = flat.get("anyOf") or flat.get("oneOf") or flat.get("allOf")
    for choice in choices if isinstance(choices, list) else ():
        if isinstance(choice, dict) and choice.get("type") != "null":
            flat = choice | flat
            break
    if (reference := text_at(flat, "$ref")).startswith("#/"):
        target = find_at(root, reference[1:])
        return target | flat if isinstance(target, dict) else flat
    return flat


@lru_cache(1024)  # Rules ask this for every call.
def in_docstring(name: str, description: str) -> str:
    """What a description says of a parameter, as a docstring's list of arguments does."""
    if name not in description:
        return ""
    label = rf"^[ \t*-]*(?::param )?[`*]*{re.escape(name)}[`*]*(?: \([^)\n]*\))?(?::| - )"
    rest = r"(.*(?:\n(?![ \t*-]*[\w`*]+(?: \([^)\n]*\))?:|[ \t]*$).*){0,6})"
    # Or in running text: "Stores a note. kind: fact | task. text: what to keep."
    inline = (
        rf"(?<=[.;] )`?{re.escape(name)}`?: ((?s:.){{1,300}}?)(?=[.;]\s+`?\w+`?: |\.?\s*\Z|\n\n)"
    )
    found = re.search(label + rest, description, re.MULTILINE) or re.search(inline, description)
    return found[1].strip() if found else ""
