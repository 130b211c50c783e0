"""Lines of YAML in which text from a server can be only a value or a comment."""

import re
import sys
import textwrap
from collections.abc import Iterable

import yaml

from toolwitness.text.escape import shorten, visible
from toolwitness.text.words import listed
from toolwitness_policies.trace import Json

_WIDTH = 92
_PLAIN = re.compile(r"[A-Za-z_/][\w./-]*", re.ASCII)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None if _PLAIN.fullmatch(text) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def inline(value: Json) -> str:
    """One line of ASCII."""
    text = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=sys.maxsize
    )
    return text.strip()[1:-1]


def some(names: Iterable[str]) -> str:
    return listed(sorted(set(names)), 6)


def remark(text: str) -> list[str]:
    lines = textwrap.wrap(visible(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def entry(key: str, value: Json) -> str:
    return f"{inline(key)}: {inline(value)}"


def item(value: Json, note: str = "") -> str:
    return f"- {inline(value)}" + (f"  # {shorten(visible(note), _WIDTH)}" if note else "")


def block(key: str, lines: Iterable[str]) -> list[str]:
    return [f"{inline(key)}:", *(f"  {line}" if line else "" for line in lines)]


def switched_off(lines: Iterable[str]) -> list[str]:
    return [f"# {line}" for line in lines]
