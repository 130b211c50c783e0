"""Follows names from a tool's functions to their definitions, and spells each one neutrally."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from io import TextIOBase
from pathlib import Path
from sqlite3 import Connection
from textwrap import indent

from toolwitness.source.files import is_python
from toolwitness.source.outline import Unreadable
from toolwitness.source.quoting import in_javascript, in_python
from toolwitness.source.quoting.units import Unit
from toolwitness_policies.inside import Place

_STEMS = {"function": "f", "class": "K", "value": "C"}
_FIXED = re.compile(r"self|cls|_|constructor|__\w+__")
_MAKERS = ("__init__", "constructor")
# Types are not known, so a method that shares its name with one of the runtime's keeps that name.
_OF_ANY_VALUE = {
    *(name for kind in (dict, list, str, set, Path, TextIOBase, Connection) for name in dir(kind)),
    *("delete", "has", "push", "map", "filter", "parse", "stringify", "test", "search", "run"),
    *("isFile", "isDirectory"),
}
_MAX_UNITS = 80


class Files:
    """A server's sources, each read when it is first needed."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources
        self.file_of: dict[Unit, str] = {}
        self._units: dict[str, list[Unit]] = {}

    def units(self, file: str) -> list[Unit]:
        """None for a file that cannot be parsed."""
        if file not in self._units:
            text = self.sources.get(file, "")
            try:
                if is_python(file, text):
                    self._units[file] = in_python.units(text)
                else:
                    self._units[file] = in_javascript.units(text, typed=file.endswith("ts"))
            except (Unreadable, RecursionError):
                self._units[file] = []
            self.file_of |= dict.fromkeys(self._units[file], file)
        return self._units[file]

    def function_at(self, place: Place) -> Unit | None:
        """The innermost."""
        functions = (unit for unit in reversed(self.units(place.file)) if unit.kind == "function")
        return next((unit for unit in functions if place.line in unit.lines), None)

    def named(self, name: str) -> list[Unit]:
        files = (file for file, text in self.sources.items() if name in text)
        return [unit for file in files for unit in self.units(file) if name in unit.names]


class Quoter:
    """For one tool. The names in `kept` stay as they are, or are replaced as it says."""

    def __init__(
        self,
        files: Files,
        entered: Collection[Unit],
        kept: Mapping[str, str],
        string: Callable[[str], str],
        is_for_another_tool: Callable[[str], bool],
    ) -> None:
        self._files, self._entered, self._kept = files, entered, kept
        self.string, self.is_for_another_tool = string, is_for_another_tool
        self.quoted: list[Unit] = []
        self._spellings: dict[tuple[str, str], str] = {}

    def quote(self, roots: Iterable[Unit]) -> str:
        """Imports and values, then functions in the order of their first use. Raises Unreadable."""
        texts: dict[Unit, str] = {}
        for root in roots:
            self._want(root)
            while len(texts) < len(self.quoted):
                if len(texts) > _MAX_UNITS:
                    raise Unreadable("uses too much else")
                self._unit = self.quoted[len(texts)]
                texts[self._unit] = self._unit.show(self)
        groups: dict[str, list[str]] = {"import": [], "value": [], "function": []}
        for unit, text in texts.items():
            if unit.kind == "class":
                methods = [indent(texts[m], "    ") for m in texts if m.holder is unit]
                text = text.removesuffix("\n    ...") if methods else text
                groups["function"].append("\n".join([text, *methods, unit.closer]).rstrip())
            elif not any(outer in texts for outer in _around(unit)):
                groups[unit.kind].append(text)
        heads = ("\n".join(sorted(set(groups["import"]))), "\n".join(groups["value"][::-1]))
        return "\n\n".join(filter(None, (*heads, *groups["function"])))

    def name(self, name: str, bound: Collection[str]) -> str:
        if _FIXED.fullmatch(name):
            return name
        if name in bound:
            return name if self._kept.get(name) == name else self._spelt("v", name)
        unit = self._unit if name in self._unit.names else self._definition(name)
        return self._use(unit, name) if unit else name

    def attribute(self, owner: str, name: str) -> str:
        unit = self._member(owner, name)
        return self._use(unit, name) if unit else name

    def keyword(self, called: str, name: str) -> str:
        owner, dot, last = called.rpartition(".")
        unit = self._member(owner, last) if dot else self._definition(last)
        is_a_parameter = unit and unit.kind == "function"
        if unit and unit.kind == "class":
            is_a_parameter = any(each.holder is unit for each in self._files.named("__init__"))
        spelt_out = unit and is_a_parameter and self._declares(unit, name)
        return self.name(name, [name]) if spelt_out else name

    def is_wrapper(self, name: str) -> bool:
        unit = None if "." in name else self._definition(name)
        return any(unit in _around(each) for each in self._entered)

    def _declares(self, unit: Unit, parameter: str) -> bool:
        """Any other keyword is data, as for `**headers`."""
        lines = self._files.sources[self._files.file_of[unit]].splitlines()
        text = "\n".join(lines[unit.lines.start - 1 : unit.lines.stop - 1])
        return bool(re.search(rf"[(,]\s*{re.escape(parameter)}\s*[:,=)]", text))

    def _definition(self, name: str) -> Unit | None:
        scopes = [*(outer for outer in _around(self._unit) if outer.kind != "class"), None]
        own = self._files.units(self._files.file_of[self._unit])
        near = (u for scope in scopes for u in own if u.holder is scope and name in u.names)
        unit = next(near, None)
        if unit is None or (unit.kind == "import" and unit.origin):
            found = self._files.named(unit.origin) if unit else []
            far = [each for each in found if each.holder is None and each.kind != "import"]
            return max(far, key=self._entered.__contains__, default=unit)
        return unit

    def _member(self, owner: str, name: str) -> Unit | None:
        """What a method's name means can only be told by the calls, or within its class."""
        module = self._definition(owner) if owner.isidentifier() else None
        for unit in (u for u in self._files.named(name) if u.kind == "function"):
            if unit.holder is None:
                is_meant = module and module.kind == "import" and unit in self._entered
            else:
                is_ours = owner in ("self", "this") and unit.holder in _around(self._unit)
                is_meant = unit.holder.kind == "class" and (is_ours or unit in self._entered)
            if is_meant:
                return unit
        return None

    def _use(self, unit: Unit, name: str) -> str:
        self._want(unit)
        is_a_method = unit.holder and unit.holder.kind == "class"
        if (
            unit.kind == "import"
            or _FIXED.fullmatch(name)
            or (is_a_method and name in _OF_ANY_VALUE)
        ):
            return name
        name = name if name in unit.names else unit.names[0]
        renamed = self._kept.get(name, name) if unit.kind == "function" else name
        return renamed if renamed != name else self._spelt(_STEMS[unit.kind], name)

    def _want(self, unit: Unit) -> None:
        if unit not in self.quoted:
            self.quoted.append(unit)
            if unit.holder and unit.holder.kind == "class":
                self._want(unit.holder)
            for maker in (m for name in _MAKERS for m in self._files.named(name)):
                if maker.holder is unit:
                    self._want(maker)

    def _spelt(self, stem: str, name: str) -> str:
        number = 1 + sum(each == stem for each, _ in self._spellings)
        return self._spellings.setdefault((stem, name), f"{stem}{number}")


def _around(unit: Unit) -> list[Unit]:
    return [unit.holder, *_around(unit.holder)] if unit.holder else []
