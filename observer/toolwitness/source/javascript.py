"""The blocks of a JavaScript file."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from toolwitness.source import deeds
from toolwitness.source.javascript_names import Names, bare, dotted, parts, text_of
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

_DECLARED = ("function_declaration", "generator_function_declaration")
FUNCTIONS = (
    *_DECLARED,
    *("function_expression", "generator_function", "arrow_function", "method_definition"),
)
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_HOLDERS = ("statement_block", "else_clause", "catch_clause", "switch_body", "switch_case")
_CALLING_BACK = ("forEach", "map", "flatMap", "filter", "reduce", "then")
_PICKING = ("filter", "find", "findLast", "findIndex", "some")
# A bundler heads each module with its path.
_MODULE = re.compile(r"//(?:#region)? (\S+\.[cm]?[jt]sx?)")


def parse(data: bytes, *, typed: bool = False) -> Node:
    grammar = tree_sitter_javascript.language
    if typed:
        import tree_sitter_typescript

        grammar = tree_sitter_typescript.language_typescript
    root = Parser(Language(grammar())).parse(data).root_node
    if root.has_error:
        raise Unreadable("is not plain JavaScript")
    return root


def outline(text: str) -> list[Draft]:
    return list(read(text).outline.drafts.values())


def own_lines(text: str) -> str:
    """Of a bundle, with those of its dependencies left empty."""
    lines, is_foreign = [], False
    for line in text.split("\n"):
        if module := _MODULE.fullmatch(line):
            is_foreign = "node_modules/" in module[1]
        lines.append("" if is_foreign else line)
    return "\n".join(lines)


def read(text: str) -> "Reader":
    data = text.encode(errors="replace")
    root = parse(data)
    own, is_foreign = [], False
    for node in root.named_children:
        if node.type == "comment" and (module := _MODULE.fullmatch(text_of(node))):
            is_foreign = "node_modules/" in module[1]
        elif not is_foreign or node.type == "import_statement":
            own.append(node)
    reader = Reader(data, Names(root, own))
    for node in own:
        reader.visit(node, None)
    return reader


class Reader:
    def __init__(self, data: bytes, names: Names) -> None:
        self.data, self.names = data, names
        self.starts = [0, *(found.end() for found in re.finditer(b"\n", data))]
        wide = [*re.finditer(rb"[\xc0-\xff][\x80-\xbf]*", data)]
        self._wide = [found.start() for found in wide]
        self._surplus = [0, *accumulate(min(len(found[0]) - 1, 2) for found in wide)]
        """How many more bytes than UTF-16 units there are before each wide character."""
        self.outline = Outline()
        self.firsts: dict[Position, Node] = {}
        """The statement or expression with which each block starts."""

    def at(self, offset: int) -> Position:
        line = bisect_right(self.starts, offset)
        return line, self._units(offset) - self._units(self.starts[line - 1])

    def _units(self, offset: int) -> int:
        return offset - self._surplus[bisect_left(self._wide, offset)]

    def open(
        self, kind: Kind, body: Sequence[Node], head: Node, around: Draft | None, test: Condition
    ) -> Draft | None:
        """Coverage counts a function's text as run only if it was called, so none starts one."""
        first = next((node for node in body if node.type not in FUNCTIONS), None)
        if first is None or (around is None and kind != "function"):
            return around
        draft = Draft(
            kind=kind,
            start=self.at(first.start_byte),
            end=self.at(body[-1].end_byte),
            head=self.at(head.start_byte),
            around=around,
            condition=test,
            name=_name_of(head) if kind == "function" else "",
        )
        self.firsts.setdefault(draft.start, first)
        return self.outline.add(draft)

    def run(self, body: Sequence[Node], block: Draft | None) -> None:
        for index, node in enumerate(body):
            self.visit(node, block)
            rest = body[index + 1 : index + 2]
            if rest and block and rest[0].type != "break_statement" and _may_leave(node):
                block = self.open("rest", body[index + 1 :], node, block, self.passed(node))

    def passed(self, node: Node) -> Condition:
        """What holds for the code after a statement that may leave early."""
        if node.type != "if_statement":
            return Condition()
        test, then = parts(node)[:2]
        return self.names.condition(test, not _may_leave(then))

    def branch(
        self, kind: Kind, body: Sequence[Node], head: Node, block: Draft | None, test: Condition
    ) -> None:
        while len(body) == 1 and body[0].type == "statement_block":
            body = parts(body[0])
        self.run(body, self.open(kind, body, head, block, test))

    def visit(self, node: Node, block: Draft | None) -> None:
        kind = node.type
        if kind in FUNCTIONS:
            self.branch("function", parts(node)[-1:], node, block, _called_when(node))
        elif kind == "statement_block":
            self.run(parts(node), block)
        elif not (block and (self.statement(node, block) or self.expression(node, block))):
            for child in node.named_children:
                self.visit(child, block)

    def statement(self, node: Node, block: Draft) -> bool:
        kind, names = node.type, self.names
        if kind == "if_statement":
            test, then, *otherwise = parts(node)
            self.visit(test, block)
            self.branch("branch", [then], node, block, names.condition(test, True))
            for other in (inner for clause in otherwise for inner in parts(clause)):
                if other.type == "if_statement":
                    self.visit(other, block)
                else:
                    self.branch("branch", [other], node, block, names.condition(test, False))
        elif kind in _LOOPS and kind != "do_statement":
            *heading, body = parts(node)
            for part in heading:
                self.visit(part, block)
            each = condition(self.data[node.start_byte : body.start_byte].decode(errors="replace"))
            if kind == "while_statement":
                each = names.condition(heading[0], True)
            self.branch("loop", [body], node, block, each)
        elif kind == "catch_clause":
            self.branch("handler", parts(node)[-1:], node, block, condition("catch"))
        elif kind == "switch_statement":
            self.switch(node, block)
        else:
            return kind == "throw_statement"
        return True

    def switch(self, node: Node, block: Draft) -> None:
        subject, cases = parts(node)
        self.visit(subject, block)
        labels = [parts(case)[0] for case in parts(cases) if case.type == "switch_case"]
        values: list[Node] = []
        for case in parts(cases):
            body = parts(case)
            if case.type == "switch_case":
                values.append(body.pop(0))
            if body:
                test = self.names.case(subject, values or labels, chosen=bool(values))
                self.branch("branch", body, case, block, test)
                values = []

    def expression(self, node: Node, block: Draft) -> bool:
        kind, names = node.type, self.names
        if kind == "ternary_expression":
            test, then, otherwise = parts(node)
            self.visit(test, block)
            self.maybe(then, node, block, test, True)
            self.maybe(otherwise, node, block, test, False)
            return True
        if kind == "binary_expression":
            operator = text_of(node.child_by_field_name("operator"))
            if operator in ("&&", "||", "??"):
                left, right = parts(node)
                self.visit(left, block)
                self.maybe(right, node, block, left, operator == "&&")
                return True
        elif kind == "call_expression":
            for operation in (names.call(node), *names.handed_on(node)):
                block.note(operation, self.at(node.start_byte))
            if wanted := _test_for_items(node):
                block.pick_by(names.condition(wanted, True))
            return dotted(parts(node)[0]).endswith(("startsWith", "endsWith"))
        elif kind in ("string", "template_string", "identifier") and (text := names.string(node)):
            block.note(deeds.statement(text), self.at(node.start_byte))
        return False

    def maybe(self, node: Node, head: Node, block: Draft, test: Node, holds: bool) -> None:
        """A part of an expression is worth a block only if it is a call that may do something."""
        if bare(node).type == "call_expression" and self.names.may_act(bare(node)):
            self.branch("branch", [node], head, block, self.names.condition(test, holds))
        else:
            self.visit(node, block)


def _name_of(function: Node) -> str:
    name, holder = function.child_by_field_name("name"), function.parent
    for field in ("name", "key", "property", "left"):
        name = name or (holder.child_by_field_name(field) if holder else None)
    return brief(text_of(name).strip("\"'").rpartition(".")[2])


def _test_for_items(call: Node) -> Node | None:
    """What the callback of a `filter` or the like returns."""
    called, arguments = parts(call)[0], parts(parts(call)[-1])
    if called.type != "member_expression" or text_of(parts(called)[-1]) not in _PICKING:
        return None
    body = parts(arguments[0])[-1] if arguments and arguments[0].type in FUNCTIONS else None
    if body is None or body.type != "statement_block":
        return body
    returned = (parts(last) for last in parts(body)[-1:] if last.type == "return_statement")
    return next((value for values in returned for value in values), None)


def _called_when(function: Node) -> Condition:
    """For a callback that runs once for each item, or for a promise's outcome."""
    holder = function.parent
    call = holder.parent if holder and holder.type == "arguments" else None
    called = parts(call)[0] if call else None
    is_a_branch = (
        called
        and called.type == "member_expression"
        and text_of(parts(called)[-1]) in _CALLING_BACK
    )
    return condition(text_of(called)) if is_a_branch else Condition()


def _may_leave(node: Node, enclosed: bool = False) -> bool:
    kind = node.type
    if kind in ("return_statement", "throw_statement"):
        return True
    if kind in ("break_statement", "continue_statement"):
        return not enclosed
    if kind == "expression_statement" or not (
        kind.endswith(("_statement", "_default")) or kind in _HOLDERS
    ):
        return False
    enclosed = enclosed or kind in (*_LOOPS, "switch_statement")
    return any(_may_leave(child, enclosed) for child in node.named_children)
