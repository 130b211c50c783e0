"""The units of a Python file."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from functools import partial

from toolwitness.source.python import parse
from toolwitness.source.python_names import dotted
from toolwitness.source.quoting.units import Speller, Unit

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def units(text: str) -> list[Unit]:
    return list(_within(parse(text), None))


def _within(parent: ast.AST, holder: Unit | None) -> Iterator[Unit]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.stmt):
            yield from () if isinstance(node, ast.expr) else _within(node, holder)
            continue
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        unit = partial(Unit, lines=lines, holder=holder, show=partial(_show, node))
        if isinstance(node, _Function | ast.ClassDef):
            is_class = isinstance(node, ast.ClassDef)
            yield (outer := unit(kind="class" if is_class else "function", names=(node.name,)))
            yield from _within(node, outer)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                alone = deepcopy(node)
                alone.names = [alias]
                name = alias.asname or alias.name.partition(".")[0]
                origin = alias.name if isinstance(node, ast.ImportFrom) else ""
                yield unit(kind="import", names=(name,), origin=origin, show=partial(_show, alone))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield unit(kind="value", names=tuple(_bound(node)))
        else:
            yield from _within(node, holder)


def _bound(unit: ast.AST) -> Iterator[str]:
    shared = (n for n in ast.walk(unit) if isinstance(n, ast.Global))
    outer = {name for node in shared for name in node.names}
    for node in ast.walk(unit):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) if name not in outer:
                yield name
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                yield name
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if node is not unit:
                yield name


def _show(node: ast.stmt, speller: Speller) -> str:
    node = deepcopy(node)
    if isinstance(node, ast.ClassDef):
        node.body = [each for each in node.body if not isinstance(each, _Function)]
        bound = {name for each in node.body for name in _bound(each)}
        respelling = _Respelling(speller, set(), bound)
    else:
        bound = set(_bound(node)) if isinstance(node, _Function) else set()
        respelling = _Respelling(speller, bound, set())
    return "\n".join(map(ast.unparse, respelling.block([node])))


class _Respelling(ast.NodeTransformer):
    def __init__(self, speller: Speller, bound: set[str], fields: set[str]) -> None:
        self.speller, self.bound, self.fields = speller, bound, fields

    def spelt(self, name: str) -> str:
        return name if name in self.fields else self.speller.name(name, self.bound)

    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST] | None:
        speller = self.speller
        match node:
            case ast.Expr(ast.Constant()):
                return None
            case ast.If(test, _, orelse) if speller.is_for_another_tool(ast.unparse(test)):
                return self.block(orelse)
            case ast.Match(_, cases):
                others = [c for c in cases if speller.is_for_another_tool(ast.unparse(c.pattern))]
                node.cases = [case for case in cases if case not in others] or cases
        self.respell(node)
        had_a_body = isinstance(getattr(node, "body", None), list)
        self.generic_visit(node)
        if had_a_body and not getattr(node, "body", None):
            vars(node)["body"] = [ast.Expr(ast.Constant(...))]
        return node

    def respell(self, node: ast.AST) -> None:
        speller = self.speller
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                node.name = self.spelt(node.name)
                node.decorator_list = [d for d in node.decorator_list if self.acts(d)]
            case ast.Name():
                node.id = self.spelt(node.id)
            case ast.arg():
                node.arg = self.spelt(node.arg)
                # This is where the SDKs take a parameter's description from.
                if node.annotation and any(map(_holds_words, ast.walk(node.annotation))):
                    node.annotation = None
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                node.name = self.spelt(name)
            case ast.Global() | ast.Nonlocal():
                node.names = list(map(self.spelt, node.names))
            case ast.Attribute():
                node.attr = speller.attribute(dotted(node.value), node.attr)
            case ast.Call():
                node.keywords = [k for k in node.keywords if not _describes(k, node)]
                for keyword in node.keywords:
                    keyword.arg = keyword.arg and speller.keyword(dotted(node.func), keyword.arg)
            case ast.Constant(str(text)):
                node.value = speller.string(text)

    def block(self, body: list[ast.stmt]) -> list[ast.AST]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return list(module.body)

    def acts(self, decorator: ast.expr) -> bool:
        name = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
        return name in _CHANGE_A_FUNCTION or self.speller.is_wrapper(name)


_CHANGE_A_FUNCTION = (
    "staticmethod", "classmethod", "property", "contextmanager", "asynccontextmanager", "cache",
)  # fmt: skip


def _holds_words(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) or isinstance(getattr(node, "value", None), str)


def _describes(keyword: ast.keyword, call: ast.Call) -> bool:
    return keyword.arg == "description" and dotted(call.func).endswith("Field")
