"""What the names in a Python file stand for, and the constants in its conditions."""

import ast
from collections.abc import Iterator

from toolwitness.source import deeds
from toolwitness.source.outline import (
    MAX_CONSTANTS,
    MIRRORED,
    Condition,
    Value,
    comparisons,
    condition,
    opposite,
)
from toolwitness_policies.inside import Comparison, Operation

_OPERATORS: dict[type, str] = {
    ast.Eq: "==", ast.Is: "==", ast.NotEq: "!=", ast.IsNot: "!=", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_CONVERSIONS = ("lower", "upper", "strip", "casefold", "int", "float", "str", "bool", "abs")
_PLAIN = ("str", "int", "float", "bool", "Any")
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_MAX_DEPTH = 3


def dotted(node: ast.AST) -> str:
    """`a.B().c` gives `a.B.c`. What a function returns has no name, so `a.b().c` gives `.c`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, name):
            return f"{dotted(value)}.{name}"
        case ast.Call(inner):
            name = dotted(inner)
            is_a_class = name.rpartition(".")[2][:1].isupper() or name == "socket.socket"
            return name if is_a_class else ""
        case ast.Await(inner) | ast.BinOp(inner, ast.Div()):
            return dotted(inner)
    return ""


class Names:
    def __init__(self, tree: ast.Module, text: str) -> None:
        self._lines = text.encode(errors="replace").splitlines()
        self._origins = {"fetch": ".fetch"}  # Only JavaScript has one built in.
        self._constants = dict(_constants(tree.body))
        self._own: set[str] = set()
        for node in ast.walk(tree):
            self._learn(node)

    def _learn(self, node: ast.AST) -> None:
        match node:
            case ast.Import(aliases):
                self._origins.update((a.asname or a.name, a.name) for a in aliases)
            case ast.ImportFrom(module, aliases, level):
                start = "." * (level or 0) + (module or "")
                self._origins.update((a.asname or a.name, f"{start}.{a.name}") for a in aliases)
                self._own.update(a.asname or a.name for a in aliases)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self._own.add(name)
            case ast.arg(name, ast.Name() | ast.Attribute() as kind) if dotted(kind) not in _PLAIN:
                self._origins.setdefault(name, self._origin(dotted(kind)))
            case (
                ast.Assign([target], value)
                | ast.AnnAssign(target, _, value)
                | ast.withitem(value, target)
            ) if target and value:
                # An object stands for its class: `client = httpx.Client()`.
                origin = self._origin(dotted(value))
                if dotted(target) and _is_a_container(value):
                    self._origins.setdefault(dotted(target), deeds.CONTAINER)
                if dotted(target) and origin and isinstance(value, ast.Call | ast.BinOp):
                    self._origins.setdefault(dotted(target), origin)

    def _origin(self, name: str) -> str:
        return deeds.origin_of(name, self._origins)

    def call(self, node: ast.Call) -> Operation | None:
        written = dotted(node.func)
        given = [*node.args, *(k.value for k in node.keywords if k.arg in ("mode", "method"))]
        words = [text for value in given if (text := self.string(value))]
        origin = self._origin(written)
        if origin.startswith("urllib.") and (node.args[1:] or any(map(_is_data, node.keywords))):
            words.append("POST")
        return deeds.call(written, origin, words)

    def handed_on(self, node: ast.Call) -> Iterator[Operation | None]:
        """A function that is an argument will be called: `Thread(target=purge)`."""
        for value in (*node.args, *(keyword.value for keyword in node.keywords)):
            if isinstance(value, ast.Name | ast.Attribute):
                found = deeds.call(dotted(value), self._origin(dotted(value)), ())
                yield found if deeds.may_act(found, self._own) else None

    def may_act(self, node: ast.Call) -> bool:
        return deeds.may_act(self.call(node), self._own)

    def text(self, node: ast.expr | ast.pattern) -> str:
        lines = self._lines[node.lineno - 1 : min(node.end_lineno or 0, node.lineno + 20)]
        if node.end_lineno == node.lineno:
            lines = [lines[0][node.col_offset : node.end_col_offset]]
        else:
            lines = [lines[0][node.col_offset :], *lines[1:-1], lines[-1][: node.end_col_offset]]
        return b" ".join(line[:2000] for line in lines).decode(errors="replace")

    def string(self, node: ast.AST) -> str:
        if isinstance(node, ast.Name):
            node = self._constants.get(node.id, node)
        if isinstance(node, ast.JoinedStr):
            return "".join(
                str(part.value)[:2000] if isinstance(part, ast.Constant) else "_"
                for part in node.values[:MAX_CONSTANTS]
            )
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    def condition(self, test: ast.expr, holds: bool) -> Condition:
        if holds:
            return condition(self.text(test), self._compared(test))
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return self.condition(test.operand, True)
        return condition(f"not ({self.text(test)})", opposite(self._compared(test)))

    def case(self, match: ast.Match, case: ast.match_case) -> Condition:
        is_default = isinstance(case.pattern, ast.MatchAs) and case.pattern.pattern is None
        subject, cases = match.subject, match.cases[:MAX_CONSTANTS] if is_default else [case]
        patterns = (pattern for each in cases for pattern in ast.walk(each.pattern))
        values = [
            v for p in patterns if isinstance(p, ast.MatchValue) for v in self._values(p.value)
        ]
        text = f"{self.text(subject)} matches {self.text(case.pattern)}"
        compared = comparisons(_subject(subject), "!=" if is_default else "==", values)
        if case.guard:
            text += f" if {self.text(case.guard)}"
            compared += self._compared(case.guard)
        return condition(text, compared)

    def _compared(self, test: ast.expr) -> list[Comparison]:
        match test:
            case ast.BoolOp(_, parts):
                return [found for part in parts for found in self._compared(part)]
            case ast.UnaryOp(ast.Not(), inner):
                return opposite(self._compared(inner))
            case ast.Compare(left, operators, rights):
                pairs = zip([left, *rights], operators, rights, strict=False)
                return [c for a, op, b in pairs for c in self._pair(a, _OPERATORS[type(op)], b)]
            case ast.Call(ast.Attribute(value, "startswith" | "endswith" as method), [given, *_]):
                return comparisons(_subject(value), method, self._values(given))
            case ast.Call(ast.Name("any" | "all"), [ast.GeneratorExp(inner)]):
                return self._compared(inner)
        return comparisons(_subject(test), "==", [True])

    def _pair(self, left: ast.expr, operator: str, right: ast.expr) -> list[Comparison]:
        if values := self._values(right):
            return comparisons(_subject(left), operator, values)
        mirrored = {**MIRRORED, "in": "contains", "not in": "not contains"}.get(operator, operator)
        return comparisons(_subject(right), mirrored, self._values(left))

    def _values(self, node: ast.expr | None, depth: int = 0) -> list[Value]:
        if depth > _MAX_DEPTH:
            return []
        match node:
            case ast.Constant(value) if value is None or isinstance(value, str | int | float):
                return [value]
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return [-number]
            case ast.BinOp(left, ast.Mult(), right):
                both = [*self._values(left, depth + 1), *self._values(right, depth + 1)]
                factors = [n for n in both if isinstance(n, int | float) and abs(n) < 2**63]
                return [factors[0] * factors[1]] if len(factors) == 2 else []
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.Dict(items):
                found = [v for i in items[:MAX_CONSTANTS] for v in self._values(i, depth + 1)]
                return found[:MAX_CONSTANTS]
            case ast.Call(ast.Name("frozenset" | "set" | "tuple"), [inner]):
                return self._values(inner, depth)
            case ast.Name() | ast.Attribute():
                name = dotted(node).removesuffix(".value").removeprefix("self.")
                return self._values(self._constants.get(name), depth + 1)
        return []


def _is_a_container(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return dotted(node.func) in ("list", "dict", "set", "sorted", "re.compile")
    return isinstance(node, _CONTAINERS)


def _is_data(keyword: ast.keyword) -> bool:
    return keyword.arg == "data"


def _constants(body: list[ast.stmt], owner: str = "") -> Iterator[tuple[str, ast.expr]]:
    """Of the module and its classes. A variable in lower case that starts as None is none."""
    for node in body:
        match node:
            case ast.ClassDef(name) if not owner:
                yield from _constants(node.body, name)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and owner:
                    yield f"{owner}.{name}", value
                is_unset = isinstance(value, ast.Constant) and not value.value
                if value and (name.isupper() or not (owner or is_unset)):
                    yield name, value


def _subject(node: ast.expr) -> str:
    """The field or variable that is tested: `age` in `int(loan["age"])`."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.NamedExpr(ast.Name(name)):
            return name
        case ast.Subscript(_, ast.Constant(str() as name)):
            return name
        case ast.Call(ast.Attribute(_, "get"), [ast.Constant(str() as name), *_]):
            return name
        case ast.Call(ast.Name("len"), [inner]):
            return f"len({_subject(inner)})"
        case ast.Call(ast.Attribute(inner, name), []) | ast.Call(ast.Name(name), [inner]):
            return _subject(inner) if name in _CONVERSIONS else ""
        case ast.BoolOp(ast.Or(), [inner, *_]) | ast.Subscript(inner):
            return _subject(inner)
    return ""
