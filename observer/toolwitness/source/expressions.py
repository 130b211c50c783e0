"""The regular expressions that a source file spells out."""

import ast
from contextlib import suppress

from toolwitness.source import javascript, python
from toolwitness.source.javascript_names import text_of, walk
from toolwitness.source.outline import Unreadable
from toolwitness.source.python_names import dotted

_MATCHERS = ("re.compile", "re.match", "re.fullmatch", "re.search", "re.findall", "re.finditer")


def expressions_in(file: str, text: str) -> list[str]:
    with suppress(Unreadable, RecursionError):
        if file.endswith(".py"):
            calls = (n for n in ast.walk(python.parse(text)) if isinstance(n, ast.Call) and n.args)
            given = (call.args[0] for call in calls if dotted(call.func) in _MATCHERS)
            return [
                n.value for n in given if isinstance(n, ast.Constant) and isinstance(n.value, str)
            ]
        root = javascript.parse(text.encode(errors="replace"), typed=file.endswith("ts"))
        return [text_of(node) for node in walk(root) if node.type == "regex_pattern"]
    return []
