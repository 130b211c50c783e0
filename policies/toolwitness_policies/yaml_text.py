"""Plain data to YAML and back. The library is slow to load, so an audit imports this late."""

import io
import json
import sys
import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scanner import Scanner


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


def plain_data(text: str, *, pure: bool = True) -> Any:
    """Only what JSON can hold. Of two equal keys, the first counts. Raises ValueError."""
    yaml = reader(pure=pure)
    yaml.allow_duplicate_keys = True
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(yaml.load(text)))
    except (YAMLError, TypeError, LookupError, RecursionError) as error:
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
