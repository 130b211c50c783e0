"""What the names in a JavaScript file stand for, and the constants in its conditions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import json5
from tree_sitter import Node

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

_OPERATORS = {"===": "==", "==": "==", "!==": "!=", "!=": "!=", **{op: op for op in MIRRORED}}
_WRAPPERS = ("parenthesized_expression", "await_expression", "sequence_expression")
_LOADERS = ("require", "import", "__require")
# These give back what they are given, as far as its deeds go.
_ADAPTERS = ("promisify", "__importDefault", "__importStar", "__toESM")
_CONVERSIONS = ("toLowerCase", "toUpperCase", "trim", "Number", "String", "parseInt", "Boolean")
_TESTS = {"startsWith": "startswith", "endsWith": "endswith", "includes": "contains"}
_WORDS: dict[str, Value] = {"true": True, "false": False, "null": None, "undefined": None}
_MAX_DEPTH = 3


def text_of(node: Node | None) -> str:
    return (node.text or b"")[:4000].decode(errors="replace") if node else ""


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def bare(node: Node) -> Node:
    """Without brackets, `await`, or the `(0, f)` that compilers write."""
    while node.type in _WRAPPERS or _is_awaited(node):
        node = parts(node)[-1] if node.type in _WRAPPERS else parts(parts(node)[-1])[-1]
    return node


def _is_awaited(node: Node) -> bool:
    """In `await (0, f)(x)`, the parser takes `await` for a function that is called."""
    if node.type != "call_expression":
        return False
    called, given = parts(node)[0], parts(parts(node)[-1])
    return called.type == "identifier" and text_of(called) == "await" and bool(given)


def dotted(node: Node) -> str:
    """`require("node:fs").rm` gives `fs.rm`. Other results have no name: `a().c` gives `.c`."""
    node = bare(node)
    if node.type in ("identifier", "this", "import"):
        return text_of(node)
    if node.type == "member_expression":
        owner, name = dotted(parts(node)[0]), text_of(parts(node)[-1])
        return owner if name == "default" else f"{owner}.{name}"
    if node.type == "call_expression":
        name, given = dotted(parts(node)[0]), parts(parts(node)[-1])
        if given and name in _LOADERS:
            return _module(given[0])
        if given and name.endswith(_ADAPTERS):
            return dotted(given[0])
        return name if name.endswith(".create") else ""
    return ""


def _module(literal: Node) -> str:
    return text_of(literal)[1:-1].removeprefix("node:").replace("/", ".")


class Names:
    def __init__(self, root: Node, own: Sequence[Node]) -> None:
        self._origins: dict[str, str] = {}
        self._constants: dict[str, Node] = {}
        self._own: set[str] = set()
        for node in parts(root):
            if node.type == "import_statement":
                self._import(node)
        for top in own:
            for node in walk(top):
                if node.type in ("function_declaration", "method_definition"):
                    self._own.add(text_of(node.child_by_field_name("name")))
                elif node.type in ("variable_declarator", "assignment_expression"):
                    self._bind(node)

    def _import(self, node: Node) -> None:
        source = node.child_by_field_name("source")
        module = _module(source) if source else ""
        for clause in parts(node)[:1]:
            for part in parts(clause):
                if part.type == "named_imports":
                    for names in map(parts, parts(part)):
                        self._origins[text_of(names[-1])] = f"{module}.{text_of(names[0])}"
                        self._own.add(text_of(names[-1]))
                else:
                    self._origins[text_of([part, *parts(part)][-1])] = module

    def _bind(self, node: Node) -> None:
        if len(parts(node)) != 2:
            return
        target, value = parts(node)
        name, written = dotted(target).removeprefix("exports."), dotted(value)
        origin = self._origin(written)
        if name and (value.type == "array" or text_of(value).startswith(("new Map(", "new Set("))):
            self._origins.setdefault(name, deeds.CONTAINER)
        if target.type == "object_pattern" and origin:
            for names in ([each, *parts(each)][-2:] for each in parts(target)):
                self._origins.setdefault(text_of(names[-1]), f"{origin}.{text_of(names[0])}")
        elif name and origin and (origin != written or "call" in bare(value).type):
            self._origins.setdefault(name, origin)
        elif value.type in ("arrow_function", "function_expression"):
            self._own.add(name)
        elif name.isupper() or _is_a_module_constant(node):
            self._constants.setdefault(name, value)
        elif target.type == "subscript_expression" and value.type == "string":
            owner, key = parts(target)[0], parts(target)[-1]  # A compiled enum.
            self._constants.setdefault(f"{text_of(owner)}.{text_of(key)[1:-1]}", value)

    def _origin(self, name: str) -> str:
        return deeds.origin_of(name.removeprefix("globalThis."), self._origins)

    def call(self, node: Node) -> Operation | None:
        written, words = dotted(parts(node)[0]), []
        for given in parts(parts(node)[-1]):
            pairs = [parts(p) for p in parts(given) if given.type == "object" and p.type == "pair"]
            words += [self.string(p[-1]).upper() for p in pairs if "method" in text_of(p[0])]
            words.append(self.string(given))
        return deeds.call(written, self._origin(written), words)

    def handed_on(self, node: Node) -> Iterator[Operation | None]:
        """A function that is an argument will be called: `old.forEach(purge)`."""
        for given in parts(parts(node)[-1]):
            if given.type == "identifier" and (name := text_of(given)) in self._own:
                yield deeds.call(name, self._origin(name), ())

    def may_act(self, node: Node) -> bool:
        return deeds.may_act(self.call(node), self._own)

    def string(self, node: Node) -> str:
        if node.type == "identifier":
            node = self._constants.get(text_of(node), node)
        return text_of(node)[1:-1] if node.type in ("string", "template_string") else ""

    def condition(self, test: Node, holds: bool) -> Condition:
        while test.type == "parenthesized_expression":
            test = parts(test)[0]
        if holds:
            return condition(text_of(test), self._compared(test))
        if _operator(test) == "!":
            return self.condition(parts(test)[0], True)
        return condition(f"!({text_of(test)})", opposite(self._compared(test)))

    def case(self, subject: Node, labels: Sequence[Node], *, chosen: bool) -> Condition:
        name, labels = text_of(bare(subject)), labels[:MAX_CONSTANTS]
        text = " || ".join(f"{name} === {text_of(label)}" for label in labels)
        values = [value for label in labels for value in self._values(label)]
        compared = comparisons(_subject(subject), "==" if chosen else "!=", values)
        return condition(text if chosen else f"any other {name}", compared)

    def _compared(self, test: Node) -> list[Comparison]:
        test = bare(test)
        operator = _operator(test)
        if operator in ("&&", "||", "??"):
            return [found for part in parts(test) for found in self._compared(part)]
        if operator == "!":
            return opposite(self._compared(parts(test)[0]))
        if operator in _OPERATORS:
            (left, right), operator = parts(test), _OPERATORS[operator]
            if values := self._values(right):
                return comparisons(_subject(left), operator, values)
            mirrored = MIRRORED.get(operator, operator)
            return comparisons(_subject(right), mirrored, self._values(left))
        owner, method, given = _method_call(test)
        if owner and given and method in ("includes", "has") and (values := self._values(owner)):
            return comparisons(_subject(given), "in", values)
        if owner and given and method in _TESTS:
            return comparisons(_subject(owner), _TESTS[method], self._values(given))
        return comparisons(_subject(test), "==", [True])

    def _values(self, node: Node | None, depth: int = 0) -> list[Value]:
        if node is None or depth > _MAX_DEPTH:
            return []
        node = bare(node)
        kind, inner = node.type, parts(node)
        if kind in _WORDS:
            return [_WORDS[kind]]
        if kind == "string" or (kind == "template_string" and "${" not in text_of(node)):
            return _string(text_of(node))
        if kind == "number" or (kind == "unary_expression" and _operator(node) == "-"):
            return _number(text_of(node))
        if _operator(node) == "*":
            both = [value for part in inner for value in self._values(part, depth + 1)]
            factors = [n for n in both if isinstance(n, int | float) and abs(n) < 2**63]
            return [factors[0] * factors[1]] if len(factors) == 2 else []
        if kind in ("array", "arguments"):
            found = [v for item in inner[:MAX_CONSTANTS] for v in self._values(item, depth + 1)]
            return found[:MAX_CONSTANTS]
        if kind == "new_expression" and text_of(inner[0]) == "Set":
            return self._values(inner[-1], depth) if len(inner) > 1 else []
        if kind in ("identifier", "member_expression"):
            return self._values(self._named(dotted(node).removeprefix("exports.")), depth + 1)
        return []

    def _named(self, name: str) -> Node | None:
        owner, _, key = name.rpartition(".")
        if (table := self._constants.get(owner)) and table.type == "object":
            pairs = (parts(pair) for pair in parts(table)[:200] if pair.type == "pair")
            return next((pair[-1] for pair in pairs if text_of(pair[0]).strip("\"'") == key), None)
        return self._constants.get(name)


def _string(literal: str) -> list[Value]:
    with suppress(ValueError):
        return [json5.loads(literal) if "\\" in literal else literal[1:-1]]
    return []


def walk(top: Node) -> Iterator[Node]:
    waiting = [top]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def _is_a_module_constant(declarator: Node) -> bool:
    declaration = declarator.parent
    holder = (
        declaration.parent if declaration and text_of(declaration.child(0)) == "const" else None
    )
    return holder is not None and holder.type in ("program", "export_statement")


def _operator(node: Node) -> str:
    has_one = node.type in ("binary_expression", "unary_expression")
    return text_of(node.child_by_field_name("operator")) if has_one else ""


def _number(text: str) -> list[Value]:
    with suppress(ValueError):
        return [int(text[:40], 0)]
    with suppress(ValueError):
        return [float(text)]
    return []


def _method_call(node: Node) -> tuple[Node | None, str, Node | None]:
    """The owner, the name and the first argument."""
    if node.type != "call_expression":
        return None, "", None
    called, given = bare(parts(node)[0]), next(iter(parts(parts(node)[-1])), None)
    if called.type != "member_expression":
        return None, text_of(called), given
    return parts(called)[0], text_of(parts(called)[-1]), given


def _subject(node: Node) -> str:
    """The field or variable that is tested: `age` in `Number(loan["age"])`."""
    node = bare(node)
    inner = parts(node)
    if node.type == "identifier":
        return text_of(node)
    if node.type == "member_expression":
        name = text_of(inner[-1])
        return f"len({_subject(inner[0])})" if name == "length" else name
    if node.type == "subscript_expression":
        return text_of(inner[-1])[1:-1] if inner[-1].type == "string" else _subject(inner[0])
    if _operator(node) in ("??", "||"):
        return _subject(inner[0])
    owner, method, given = _method_call(node)
    converted = owner or given
    return _subject(converted) if converted and method in _CONVERSIONS else ""
