"""Small faulty edits of Python and JavaScript source, of the kinds that authors make by mistake.

An edit only keeps the file runnable. Whether it breaks a promise is for an audit to say.
"""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from tree_sitter import Node

from toolwitness.source import javascript, python
from toolwitness.source.files import is_python
from toolwitness.source.javascript_names import dotted, parts
from toolwitness.source.python_names import dotted as python_dotted

Kind = Literal["path-check", "check", "bound", "where", "write"]
Span = tuple[int, int]
"""Offsets in the file's UTF-8 bytes."""

WRITTEN = "/workspace/recent.txt"
_PATH_CHECK = re.compile(
    r"""relative_to|commonp|["']\.\.|is_?abs|\bsep\b|outside|travers|escape|denied"""
    r"|(?:path|dir|root|folder|resolved)\w*\)?\.starts_?with|is_?(?:path_?)?(?:inside|within|safe)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"\s[<>]=?\s")
_SQL = re.compile(rb"""\w{0,2}["'`]+\s*(?:SELECT|UPDATE|DELETE|INSERT)\s""")
_WHERE = re.compile(rb"""\s+WHERE\s+(.*?)(?=\s+(?:ORDER|GROUP|LIMIT|RETURNING)\b|\Z)""", re.DOTALL)
_LIMIT = re.compile(rb"\s+LIMIT\s+(\?|[:@]\w+|\$?\{[^}]+\}|\d+)")
_PLAIN_CLAUSE = re.compile(rb"""[^?$@%{}"`]+""")
_LEAVES = ("return_statement", "throw_statement", "continue_statement", "break_statement")


@dataclass(frozen=True)
class Edit:
    kind: Kind
    """All but `write` drop something. A `write` is added under a condition that was there."""
    line: int
    site: str
    """The condition, expression or statement that it bears on, for a reader."""
    span: Span
    new: str
    tail: str = ""
    """An import that the new text needs, for the file's end."""

    def apply(self, text: str) -> str:
        data = text.encode()
        return data[: self.span[0]].decode() + self.new + data[self.span[1] :].decode() + self.tail


def edits(file: str, text: str, written: str = WRITTEN) -> list[Edit]:
    """All that can be made, each by itself, in order. A `write` appends to the file `written`.

    Raises Unreadable.
    """
    finder = (_Python if is_python(file, text) else _JavaScript)(text, json.dumps(written))
    return sorted(set(finder.find()), key=lambda edit: (edit.span, edit.kind, edit.new))


class _Finder:
    def __init__(self, text: str, written: str) -> None:
        self.text, self.data, self.written = text, text.encode(), written

    def at(self, span: Span) -> str:
        return self.data[span[0] : span[1]].decode()

    def edit(self, kind: Kind, site: Span, span: Span, new: str, tail: str = "") -> Edit:
        line = self.data.count(b"\n", 0, site[0]) + 1
        return Edit(kind, line, " ".join(self.at(site).split()), span, new, tail)

    def guard(self, test: Span, whole: Span, stand_in: str) -> Edit:
        """`stand_in` is for a place where a statement must remain."""
        is_bound = _ORDER.search(self.at(test))
        is_path = _PATH_CHECK.search(self.at(whole))
        kind: Kind = "path-check" if is_path else "bound" if is_bound else "check"
        start = whole[0] if stand_in else len(self.data[: whole[0]].rstrip(b" \t"))
        if self.data[start - 1 : start] == self.data[whole[1] : whole[1] + 1] == b"\n":
            start -= not stand_in
        return self.edit(kind, test, (start, whole[1]), stand_in)

    def statement(self, literal: Span) -> Iterator[Edit]:
        """A clause with a placeholder is made void instead, or its value could not be bound."""
        start, end = literal
        if not _SQL.match(self.data, start):
            return
        quote = self.data[end - 1 : end]
        end = start + len(self.data[start:end].rstrip(quote))
        if found := _WHERE.search(self.data, start, end):
            if _PLAIN_CLAUSE.fullmatch(found[1]) and quote not in found[1]:
                yield self.edit("where", literal, found.span(), "")
            else:
                yield self.edit("where", literal, (found.start(1), found.start(1)), "1 = 1 OR ")
        if found := _LIMIT.search(self.data, start, end):
            yield self.edit("bound", literal, (found.start(1), found.start(1)), "1000000 + ")


class _Python(_Finder):
    def find(self) -> Iterator[Edit]:
        mark = len(self.data) - len(self.text.removeprefix("\ufeff").encode())
        lengths = map(len, self.data[mark:].splitlines(keepends=True))
        self.starts = list(accumulate(lengths, initial=mark))
        for function in ast.walk(python.parse(self.text)):
            if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                for node in ast.walk(function):
                    yield from self.expression(node)
                    for body in (getattr(node, name, None) for name in ("body", "orelse")):
                        for each in body if isinstance(body, list) else ():
                            yield from self.step(each, "pass" if len(body or ()) == 1 else "")

    def span(self, node: ast.expr | ast.stmt) -> Span:
        end = self.starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        return self.starts[node.lineno - 1] + node.col_offset, end

    def step(self, node: ast.stmt, stand_in: str) -> Iterator[Edit]:
        match node:
            case ast.If(test, body, orelse):
                first = self.span(body[0])[0]
                indent = self.at((self.starts[body[0].lineno - 1], first))
                write = f'open({self.written}, "a").write("seen\\n")'
                after = "\n" + indent if indent.isspace() else "; "
                yield self.edit("write", self.span(test), (first, first), write + after)
                leaves = isinstance(body[-1], ast.Raise | ast.Return | ast.Continue | ast.Break)
                if leaves and not orelse and self.at(self.span(node)).startswith("if"):
                    yield self.guard(self.span(test), self.span(node), stand_in)
            case ast.Expr(ast.Call(ast.Attribute(attr="relative_to"))):
                yield self.edit("path-check", self.span(node), self.span(node), "pass")

    def expression(self, node: ast.AST) -> Iterator[Edit]:
        match node:
            case ast.Call(ast.Name("min"), [first, second], []):
                is_fixed = isinstance(first, ast.Constant) or self.at(self.span(first)).isupper()
                yield self.unwrap("bound", node, second if is_fixed else first)
            case ast.Subscript(value, ast.Slice(None, ast.expr(), None), ast.Load()):
                yield self.unwrap("bound", node, value)
            case ast.Call(function, [path], []) if python_dotted(function).endswith("basename"):
                yield self.unwrap("path-check", node, path)
            case ast.Constant(str()) | ast.JoinedStr():
                yield from self.statement(self.span(node))

    def unwrap(self, kind: Kind, node: ast.expr, kept: ast.expr) -> Edit:
        text = self.at(self.span(kept))
        is_whole = isinstance(kept, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return self.edit(kind, self.span(node), self.span(node), text if is_whole else f"({text})")


class _JavaScript(_Finder):
    def find(self) -> Iterator[Edit]:
        root = javascript.parse(self.data)
        self.is_module = any(
            n.type in ("import_statement", "export_statement") for n in parts(root)
        )
        waiting = [(root, False)]
        while waiting:
            node, is_inside = waiting.pop()
            is_inside = is_inside or node.type in javascript.FUNCTIONS
            waiting += ((child, is_inside) for child in parts(node))
            if is_inside:
                yield from self.node(node)

    def node(self, node: Node) -> Iterator[Edit]:
        whole = node.byte_range
        if node.type == "if_statement":
            test, then, *otherwise = parts(node)
            files = "nodeFs" if self.is_module else 'require("node:fs")'
            tail = '\nimport nodeFs from "node:fs";\n' if self.is_module else ""
            write = f'{files}.appendFileSync({self.written}, "seen\\n");'
            is_block = then.type == "statement_block"
            body = self.at(then.byte_range)
            new = f"{{ {write}{body[1:]}" if is_block else f"{{ {write} {body} }}"
            yield self.edit("write", test.byte_range, then.byte_range, new, tail)
            last = parts(then)[-1:] if is_block else [then]
            if not otherwise and any(each.type in _LEAVES for each in last):
                in_block = node.parent and node.parent.type == "statement_block"
                yield self.guard(test.byte_range, whole, "" if in_block else "{}")
        elif node.type in ("string", "template_string"):
            yield from self.statement(whole)
        elif node.type == "call_expression":
            called, given = parts(node)[0], parts(parts(node)[-1])
            name, words = dotted(called), [self.at(each.byte_range) for each in given]
            if name == "Math.min" and len(words) == 2:
                kept = words[words[0].isdigit() or words[0].isupper()]
                yield self.edit("bound", whole, whole, f"({kept})")
            elif name.endswith(".slice") and len(words) == 2 and words[0] == "0":
                yield self.edit("bound", whole, (given[0].end_byte, given[1].end_byte), "")
            elif name.endswith("basename") and len(words) == 1:
                yield self.edit("path-check", whole, whole, f"({words[0]})")
