"""YAML or JSON as editors save it, read into plain data with the line of each part."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from toolwitness_policies.errors import PolicyError
from toolwitness_policies.json_text import NotJson, Place, parse_json
from toolwitness_policies.text_file import line_at
from toolwitness_policies.typography import fault_in_line

_LARGE = 100_000
_MAX_REPEATED_VALUES = 200_000
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_JSON = re.compile(r'(?:\s*[{\[])*+\s*(?://|/\*)|(?:\s*[{\[])++\s*"')
_ODD_SEPARATOR = re.compile(r"^[ -]*[\w-]+:\u00a0", re.MULTILINE)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass
class Document:
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """The line of a place, or of the nearest one around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def parse_document(path: Path, text: str, typed: Callable[[Place], bool]) -> Document:
    """Scalars stay as they were written, except at places where `typed` asks for JSON's types."""
    if not _JSON.match(text):
        return _parse_yaml(path, text, typed)
    try:
        data, lines = parse_json(path, text, _Number)
        return Document(_as_written(data, (), typed), lines)
    except RecursionError:
        raise PolicyError(f"{path} is nested too deeply.", "Flatten it.") from None
    except NotJson:
        with suppress(PolicyError):  # YAML may be written in braces too.
            return _parse_yaml(path, text, typed)
        raise


def _parse_yaml(path: Path, text: str, typed: Callable[[Place], bool]) -> Document:
    try:
        roots = [root for root in yaml.compose_all(text, _loader(text)) if root.tag != _NULL]
        if len(roots) > 1:
            line = roots[1].start_mark.line + 1
            raise PolicyError(f"{path}:{line}: a second document begins.", "Remove the `---`.")
        builder = _Builder(path, typed)
        return Document(builder.build(roots[0], ()) if roots else None, builder.lines)
    except yaml.YAMLError as error:
        raise _explain(path, text, error) from None
    except (ValueError, OverflowError):
        remedy = "Put a value that holds a backslash in single quotes."
        raise PolicyError(f"{path} holds an escape or a number out of range.", remedy) from None
    except RecursionError:
        raise PolicyError(f"{path} is nested too deeply, or holds itself.", "Flatten it.") from None


def _loader(text: str) -> Any:
    """libyaml is many times quicker, but its messages say less and deep nesting crashes it."""
    if len(text) > _LARGE and not re.search(r"(?:[\[{-]\s*){200}", text):
        return getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.SafeLoader


class _Number(str):
    """A number of JSON's, as it was written."""


def _as_written(value: Any, place: Place, typed: Callable[[Place], bool]) -> Any:
    if isinstance(value, dict):
        return {key: _as_written(item, (*place, key), typed) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item, (*place, n), typed) for n, item in enumerate(value)]
    if isinstance(value, _Number):
        return _json_value(str(value)) if typed(place) else str(value)
    if isinstance(value, str):
        return _join_surrogates(value)
    return value if value is None or (typed(place) and type(value) is bool) else json.dumps(value)


class _Builder:
    def __init__(self, path: Path, typed: Callable[[Place], bool]) -> None:
        self.lines: dict[Place, int] = {}
        self._path = path
        self._typed = typed
        self._seen: set[int] = set()
        self._repeats = 0

    def build(self, node: yaml.Node, place: Place) -> Any:
        self._repeats += id(node) in self._seen
        self._seen.add(id(node))
        if self._repeats > _MAX_REPEATED_VALUES:
            raise self._error(node, "its aliases expand to too many values", "Use fewer aliases.")
        if not node.tag.startswith("tag:yaml.org,2002:") or ":python/" in node.tag:
            raise self._error(node, f"{node.tag} is read as a YAML tag", "Put the value in quotes.")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.tag == _NULL:
            return None
        if node.style or not self._typed(place):
            return _join_surrogates(node.value)
        return _json_value(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be text", "Put it in quotes.")
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._error(key, "<< takes a mapping", "Point it at one.")
                    inherited = {**self.build(source, place), **inherited}
                continue
            name = _join_surrogates(key.value)
            if name in own:
                cause = f"the key {name!r} is already on line {first_lines[name]}"
                raise self._error(key, cause, "Join the two into one.")
            first_lines[name] = self.lines[(*place, name)] = key.start_mark.line + 1
            own[name] = self.build(value, (*place, name))
        return {**inherited, **own}

    def _error(self, node: yaml.Node, cause: str, remedy: str) -> PolicyError:
        return PolicyError(f"{self._path}:{node.start_mark.line + 1}: {cause}.", remedy)


def _json_value(text: str) -> Any:
    """YAML 1.1 would turn `NO` into false, `0123` into 83 and `12:30` into 750."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return json.loads(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else text


def _join_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _explain(path: Path, text: str, error: yaml.YAMLError) -> PolicyError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        line = line_at(text, getattr(error, "position", 0))
        return PolicyError(f"{path}:{line}: this holds a control character.", "Remove it.")
    line = error.problem_mark.line + 1
    cause = " ".join(part for part in (error.problem, error.context) if part)
    if error.context_mark and error.context and error.context_mark.line + 1 != line:
        cause += f" that begins on line {error.context_mark.line + 1}"
    remedy = "Check the indentation, and put quotes around a value that holds `: ` or ` #`."
    if "'\\t'" in cause:
        cause, remedy = "there is a tab outside quotes", "Indent and separate with spaces."
    elif odd := _ODD_SEPARATOR.search(text):
        line = line_at(text, odd.start())
        cause, remedy = "a no-break space follows the key", "Replace it with a plain space."
    elif "alias" in cause:
        cause = "a value that begins with * is read as a YAML alias"
        remedy = 'Put it in quotes: "*.example.com".'
    elif "escape" in cause:
        remedy = "Put a value that holds a backslash in single quotes."
    elif fault := fault_in_line(text, line):
        cause, _, remedy = f"{fault}.".partition(". ")
    return PolicyError(f"{path}:{line}: {cause}.", remedy)
