"""Plain data to YAML and back. The library is slow to load, so an audit imports this late."""

import io
import json
import re
import sys
import warnings
from itertools import islice, takewhile
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import (
    CollectionEndEvent,
    CollectionStartEvent,
    Event,
    ScalarEvent,
    SequenceStartEvent,
)
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scanner import Scanner

_MAX_EVENTS = 20_000
_MAX_DEPTH = 30
_JSON_SCALAR = re.compile(r"true|false|null|0|-?[1-9][0-9]{0,14}")


class _Version11(VersionedResolver):
    """Many programs still take a bare `no` for false. Naming the version would write it out."""

    @property
    def processing_version(self) -> tuple[int, int]:
        return 1, 1


class Writer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True


class _Scanner(Scanner):
    def fetch_plain(self) -> None:
        """In `{hosts:[a]}` and `{A:}`, the library would take the colon for part of the key."""
        super().fetch_plain()
        if self.flow_level and self.tokens[-1].value.endswith(":"):
            self.tokens[-1].value = self.tokens[-1].value[:-1]
            self.reader.pointer -= 1
            self.reader.index -= 1
            self.reader.column -= 1
            self.fetch_value()


def reader(*, pure: bool = True) -> YAML:
    yaml = YAML(typ="safe", pure=pure)
    if pure:
        yaml.Scanner = _Scanner
    return yaml


def plain_data(text: str) -> Any:
    """Only what JSON can hold. Of two equal keys, the first counts. Raises ValueError."""
    yaml = reader()
    yaml.allow_duplicate_keys = True
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(yaml.load(text)))
    except (YAMLError, TypeError, LookupError, RecursionError) as error:
        raise ValueError(str(error)) from None


def outline(text: str) -> Any:
    """The start of a stranger's document, with no alias followed and no type built from a tag.

    Raises ValueError, also for two equal keys.
    """
    events = islice(reader(pure=False).parse(text), 2, _MAX_EVENTS)

    def build(event: Event, depth: int) -> Any:
        if isinstance(event, ScalarEvent):
            is_json = not event.style and _JSON_SCALAR.fullmatch(event.value)
            return json.loads(event.value) if is_json else event.value
        if not isinstance(event, CollectionStartEvent):
            return None
        inner = takewhile(lambda each: not isinstance(each, CollectionEndEvent), events)
        if depth > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        items = [build(each, depth + 1) for each in inner]
        if isinstance(event, SequenceStartEvent):
            return items
        fields = dict(zip(map(str, items[::2]), items[1::2], strict=False))
        if len(fields) < len(items) // 2:
            raise ValueError("a key is repeated")
        return fields

    try:
        return build(next(events), 0)
    except YAMLError as error:
        raise ValueError(str(error)) from None


def dump(value: Any, *, flow: bool = False, writer: type[Writer] = Writer) -> str:
    """In ASCII and in the value's own order, with no line folded."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Resolver, yaml.Representer = _Version11, writer
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.default_flow_style, yaml.allow_unicode, yaml.width = flow, False, sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(value, text)
    return text.getvalue()
