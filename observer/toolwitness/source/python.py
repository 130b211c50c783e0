"""The blocks of a Python file."""

import ast
from collections.abc import Sequence

from toolwitness.source import deeds
from toolwitness.source.outline import (
    Condition,
    Draft,
    Kind,
    Outline,
    Position,
    Unreadable,
    brief,
    condition,
)
from toolwitness.source.python_names import Names, dotted
from toolwitness_policies.python_text import module_of

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Code = ast.stmt | ast.expr
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp


def parse(text: str) -> ast.Module:
    try:
        return module_of(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        raise Unreadable("is not Python, or needs toolwitness to run on a newer one") from None


def outline(text: str) -> list[Draft]:
    tree = parse(text)
    reader = _Reader(Names(tree, text.removeprefix("\ufeff")))
    reader.children(tree, None)
    return list(reader.outline.drafts.values())


class _Reader:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.outline = Outline()

    def open(
        self,
        kind: Kind,
        body: Sequence[_Code],
        head: _Code | ast.ExceptHandler | ast.pattern,
        around: Draft | None,
        test: Condition | None = None,
    ) -> Draft | None:
        """Code outside functions runs at start-up, and has no blocks."""
        first = next((node for node in body if not _is_inert(node)), None)
        if first is None or (around is None and kind != "function"):
            return around
        end = body[-1].end_lineno or 0, body[-1].end_col_offset or 0
        draft = Draft(kind=kind, start=_at(first), end=end, head=_at(head), around=around)
        draft.condition = test or Condition()
        draft.name = brief(head.name) if kind == "function" and isinstance(head, _Function) else ""
        return self.outline.add(draft)

    def run(self, body: Sequence[_Code], block: Draft | None) -> None:
        for index, node in enumerate(body):
            if not _is_inert(node):
                self.visit(node, block)
            if index + 1 < len(body) and block and _may_leave(node):
                block = self.open("rest", body[index + 1 :], node, block, self.passed(node))

    def passed(self, node: _Code) -> Condition | None:
        """What holds for the code after a statement that may leave early."""
        if isinstance(node, ast.If):
            return self.names.condition(node.test, not any(map(_may_leave, node.body)))
        return None

    def branch(
        self,
        kind: Kind,
        body: Sequence[_Code],
        head: _Code | ast.ExceptHandler | ast.pattern,
        block: Draft | None,
        test: Condition | None = None,
    ) -> None:
        self.run(body, self.open(kind, body, head, block, test))

    def children(self, node: ast.AST, block: Draft | None) -> None:
        for child in ast.iter_child_nodes(node):
            self.visit(child, block)

    def visit(self, node: ast.AST, block: Draft | None) -> None:
        if isinstance(node, _Function):
            self.branch("function", node.body, node, block)
        elif isinstance(node, ast.stmt):
            self.statement(node, block)
        elif block is not None:
            self.expression(node, block)
        elif not isinstance(node, ast.expr):
            self.children(node, block)

    def statement(self, node: ast.stmt, block: Draft | None) -> None:
        names = self.names
        match node:
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                self.visit(test, block)
                kind: Kind = "branch" if isinstance(node, ast.If) else "loop"
                self.branch(kind, body, node, block, names.condition(test, True))
                if len(orelse) == 1 and isinstance(orelse[0], ast.If):
                    self.visit(orelse[0], block)  # An `elif` is one more branch of the same block.
                else:
                    self.branch("branch", orelse, node, block, names.condition(test, False))
            case ast.For() | ast.AsyncFor():
                self.visit(node.iter, block)
                each = condition(f"for {names.text(node.target)} in {names.text(node.iter)}")
                self.branch("loop", node.body, node, block, each)
                self.run(node.orelse, block)
            case ast.Try() | ast.TryStar():
                self.run([*node.body, *node.orelse], block)
                for handler in node.handlers:
                    caught = condition(f"except {names.text(handler.type) if handler.type else ''}")
                    self.branch("handler", handler.body, handler, block, caught)
                self.run(node.finalbody, block)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    self.visit(item.context_expr, block)
                self.run(node.body, block)
            case ast.Match(subject, cases):
                self.visit(subject, block)
                for case in cases:
                    self.branch("branch", case.body, case.pattern, block, names.case(node, case))
            case ast.Raise():
                pass
            case _:
                self.children(node, block)

    def expression(self, node: ast.AST, block: Draft) -> None:
        names = self.names
        match node:
            case ast.IfExp(test, body, orelse):
                self.visit(test, block)
                self.maybe(body, node, block, names.condition(test, True))
                self.maybe(orelse, node, block, names.condition(test, False))
            case ast.BoolOp(operator, [first, *others]):
                self.visit(first, block)
                for before, value in zip(node.values, others, strict=False):
                    holds = isinstance(operator, ast.And)
                    self.maybe(value, node, block, names.condition(before, holds))
            case ast.Call(function):
                for operation in (names.call(node), *names.handed_on(node)):
                    block.note(operation, _at(node))
                if not dotted(function).endswith(("startswith", "endswith")):
                    self.children(node, block)
            case ast.Constant() | ast.JoinedStr() | ast.Name():
                if text := names.string(node):
                    block.note(deeds.statement(text), _at(node))
                if isinstance(node, ast.JoinedStr):
                    for part in node.values:
                        self.children(part, block)
            case _ if isinstance(node, _Comprehension):
                self.comprehension(node, block)
            case _:
                self.children(node, block)

    def comprehension(self, node: _Comprehension, block: Draft) -> None:
        for generator in node.generators:
            self.children(generator, block)
            for wanted in generator.ifs:
                block.pick_by(self.names.condition(wanted, True))
        last = node.generators[-1]
        each = condition(f"for {self.names.text(last.target)} in {self.names.text(last.iter)}")
        test = self.names.condition(last.ifs[-1], True) if last.ifs else each
        self.maybe(node.elt, node, block, test)

    def maybe(self, node: ast.expr, head: ast.expr, block: Draft, test: Condition) -> None:
        """A part of an expression is worth a block only if it is a call that may do something."""
        call = node.value if isinstance(node, ast.Await) else node
        if isinstance(call, ast.Call) and self.names.may_act(call):
            self.branch("branch", [node], head, block, test)
        else:
            self.visit(node, block)


def _at(node: _Code | ast.ExceptHandler | ast.pattern) -> Position:
    return node.lineno, node.col_offset


def _is_inert(node: ast.AST) -> bool:
    """It compiles to nothing, so no tracer sees it run."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Global | ast.Nonlocal)


def _may_leave(node: ast.AST, in_loop: bool = False) -> bool:
    if isinstance(node, ast.Return | ast.Raise):
        return True
    if isinstance(node, ast.Break | ast.Continue):
        return not in_loop
    if isinstance(node, _Function | ast.ClassDef | ast.expr):
        return False
    in_loop = in_loop or isinstance(node, ast.For | ast.AsyncFor | ast.While)
    return any(_may_leave(child, in_loop) for child in ast.iter_child_nodes(node))
