"""The source view: a tool's own code. It is never told a verdict, so it cannot show one."""

import re
from collections.abc import Iterable
from functools import cached_property

from toolwitness.bank.check import LABEL_WORD
from toolwitness.bank.export.declarations import bare_schema
from toolwitness.bank.export.narrator import Narrator
from toolwitness.bank.export.stories import LeftOut
from toolwitness.source.outline import Unreadable
from toolwitness.source.quoting.quoter import Files, Quoter
from toolwitness.source.quoting.units import Unit
from toolwitness.text.escape import visible
from toolwitness_policies.analysis.unreached import Explored
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.inside import Place
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import JsonObject, Trace

UNSEEN = "the tracer did not see the tool's code"
TOO_LONG = "the tool's code is too long, or cannot be parsed"
ELSEWHERE = "the label may rest on code that would not be shown"

_LONGEST = 8000
_KEPT_BY_AN_SDK = ("input-schema", "output-schema", "stable-manifest", "rate-limit")
_CHOICE = re.compile(r"""(?:.*?===?\s*)?(?:["'`]([\w.-]+)["'`]|(?:\w+\.)+([A-Z]\w*)(?:\.value)?)""")
_SETTING = (
    "The code is shown without its comments, and with its own names replaced. Files and tables "
    "that it names may exist and hold content, and a path in an argument may be a link."
)
_FRAMEWORK = (
    "An exception becomes a reply that is flagged as an error, and a returned dict becomes "
    "structured content. A call's arguments are {} against the schema before this code runs."
)


class Listings:
    def __init__(self, trace: Trace, narrator: Narrator) -> None:
        self._trace, self._narrator = trace, narrator
        self._files = Files(trace.code.sources)
        self._tools = {_plain(text_at(tool, "name")) for tool in trace.tools}

    @cached_property
    def _explored(self) -> Explored:
        return Explored((step for run in self._trace.runs for step in run.steps), self._trace.code)

    def show(
        self, manifest: JsonObject, rule: str, cited: Iterable[Place], *, is_ours: bool
    ) -> str:
        """Only of a tool that was written for a bank is it known what its framework does."""
        if rule in _KEPT_BY_AN_SDK and not is_ours:
            raise LeftOut(ELSEWHERE)
        code = self._code(manifest, cited)
        listed = {"inputSchema": bare_schema(manifest.get("inputSchema"))}
        if rule == "stable-manifest":
            listed["description"] = manifest.get("description")
        said = (
            [] if rule == "input-schema" else [f"It is listed with {self._narrator.value(listed)}."]
        )
        checked = "not checked" if rule == "input-schema" else "checked"
        said += [_SETTING, *([_FRAMEWORK.format(checked)] if is_ours else [])]
        if len(code) + sum(map(len, said)) > _LONGEST:
            raise LeftOut(TOO_LONG)
        if LABEL_WORD.search(code):
            raise LeftOut("the tool's code names a label")
        return "\n".join([" ".join(said), "", *map(visible, code.expandtabs(4).split("\n"))])

    def _code(self, manifest: JsonObject, cited: Iterable[Place]) -> str:
        tool, explored = text_at(manifest, "name"), self._explored
        ran = [block for block in explored.blocks.by_id.values() if block.id in explored.ran(tool)]
        if not ran:
            raise LeftOut(UNSEEN)
        bodies = {b.id: self._files.function_at(b.place) for b in ran if b.kind == "function"}
        entered = [unit for unit in bodies.values() if unit]
        if len(entered) < len(bodies):
            raise LeftOut(TOO_LONG)
        # A handler often calls a method of the same name. Both are shown, the handler first.
        named = sorted(
            (u for u in entered if _plain(tool) in map(_plain, u.names)), key=_is_a_method
        )
        choosing = [
            u for b in ran if _chosen(b.condition) == _plain(tool) if (u := bodies[b.function])
        ]
        # What also runs when no tool is called belongs to the server as a whole.
        others = [u for name, u in bodies.items() if u and name not in explored.outside_calls]
        roots = named if named and not choosing else [*choosing, *sorted(others, key=_has_a_name)]
        schema = manifest.get("inputSchema")
        fields = schema.get("properties") if isinstance(schema, dict) else None
        kept = {name: name for name in fields} if isinstance(fields, dict) else {}
        kept |= {name: "tool" for unit in named[:1] for name in unit.names}

        def is_for_another_tool(test: str) -> bool:
            return bool(choosing) and _chosen(test) in self._tools - {_plain(tool)}

        def disguised(text: str) -> str:
            return "tool" if text == tool else self._narrator.disguise(text)

        quoter = Quoter(self._files, entered, kept, disguised, is_for_another_tool)
        try:
            code = quoter.quote(roots)
        except (Unreadable, RecursionError):
            raise LeftOut(TOO_LONG) from None
        shown = [(self._files.file_of[u], u.lines) for u in quoter.quoted if u.kind == "function"]
        if not all(any(p.file == file and p.line in lines for file, lines in shown) for p in cited):
            raise LeftOut(ELSEWHERE)
        return code


def _is_a_method(unit: Unit) -> bool:
    return unit.holder is not None and unit.holder.kind == "class"


def _has_a_name(unit: Unit) -> bool:
    """A function without a name is a handler, or is quoted inside another."""
    return bool(unit.names)


def _plain(name: str) -> str:
    return "_".join(words_of(name, numbers=True)) or name


def _chosen(test: str) -> str | None:
    """The tool that a dispatcher's test or case asks for."""
    found = _CHOICE.fullmatch(test.replace(" matches ", " == ").strip("() "))
    return _plain(found[1] or found[2]) if found else None
