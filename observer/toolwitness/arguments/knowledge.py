"""What earlier calls and replies have taught, and which of it suits a parameter."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter

from toolwitness.arguments.meanings import KEYS, PATHS, QUERIES, Parameter
from toolwitness.arguments.proposal import (
    GUESS,
    LIKELY,
    PLAUSIBLE,
    POSSIBLE,
    TOLD,
    Proposal,
    Request,
)
from toolwitness.arguments.words import vocabulary
from toolwitness_policies.trace import Json

_MAX_FACTS = 4000
_MAX_PROPOSALS = 6
_TELLING = 12
_TIE = 0.05
CREATED_TABLE = re.compile(r"(?i)CREATE TABLE (\w+) \(id INTEGER, (\w+)")
_SEARCHES = QUERIES | {"find", "filter"}
_FILTERS = vocabulary("condition where filter criteria match")
_NAMES = vocabulary("name id key slug title path uri uuid identifier")


@dataclass(frozen=True)
class Fact:
    """A value that was seen under some name."""

    value: str | int | float
    key: tuple[str, ...]
    owners: frozenset[str]
    """The words around it: enclosing keys, and what its tool works on."""
    source: int | None = None
    """The call without which the value means nothing."""
    minted: bool = False
    """It holds a marker that its call brought into being."""
    doubt: float = 0.0
    """Added to its cost."""
    guessed_by: str = ""
    """The tool that was sent it in a call that guessed at a record, and changed nothing."""
    simulated: bool = False
    """Its call went to the simulated upstream, which would take any id for any other."""

    @cached_property
    def kind(self) -> Hashable:
        """Facts of one kind suit a parameter equally well."""
        return self.key, self.owners, self.minted, self.simulated, "/" in str(self.value)


@dataclass
class Knowledge:
    facts: list[Fact] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)
    """Files that calls made, each with its call."""
    documents: dict[int, str] = field(default_factory=dict)
    """The text of a file that a call made for its record, by that call."""
    own_files: Sequence[str] = ()
    """Files that the server made as it started."""
    drafted: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """For a tool and a pointer, the value that names the file which was made up for that place."""
    bases: set[str] = field(default_factory=set)
    """Folders in which the server was seen to look for a file that a call named."""
    misses: Counter[str] = field(default_factory=Counter)
    """For each parameter's name, the refusals of its value since a call with it last worked."""
    settled: dict[str, Proposal] = field(default_factory=dict)
    """For a parameter's name, a lasting value that worked where a refusal had quoted another."""
    styles: set[str] = field(default_factory=set)
    focus: list[Fact] = field(default_factory=list)
    """Those of a call that was made just now, to prepare the next."""

    def learn(self, facts: Collection[Fact]) -> None:
        """The first call to give a value stays its source, which keeps sequences short."""
        known = {(fact.value, fact.key, fact.owners) for fact in self.facts}
        self.facts += dict.fromkeys(f for f in facts if (f.value, f.key, f.owners) not in known)
        del self.facts[:-_MAX_FACTS]

    def credit(self, call: int, keys: Collection[str]) -> None:
        """The call made the records with these keys, though another may have named them first."""
        if keys:
            self.facts = [replace(f, source=call) if f.value in keys else f for f in self.facts]

    def as_it_stands(self, used: Proposal | None) -> Proposal | None:
        """None if its record is gone, or a call has just prepared another."""
        if used is None or self.focus:
            return None
        for fact in self.facts:
            if (fact.minted or fact.source == used.source) and str(fact.value) == str(used.value):
                return replace(used, source=fact.source)
        return None

    def first_of(self, value: str | int | float) -> Fact | None:
        """How a value that cannot recur by chance was first seen."""
        is_telling = len(str(value)) >= _TELLING and re.search(r"\d", str(value))
        return next((f for f in self.facts if is_telling and f.value == value), None)

    def forget(self, calls: Collection[int]) -> None:
        self.facts = [fact for fact in self.facts if fact.source not in calls]
        self.focus = [fact for fact in self.focus if fact.source not in calls]
        self.files = {path: call for path, call in self.files.items() if call not in calls}
        self.documents = {call: text for call, text in self.documents.items() if call not in calls}

    def tables(self) -> list[tuple[str, int | None, str]]:
        """Each with its source, and a text column if one is known."""
        found: dict[str, tuple[str, int | None, str]] = {}
        for fact in self.facts:
            text = str(fact.value)
            if made := CREATED_TABLE.match(text):
                found[made[1]] = (made[1], fact.source, made[2])
            elif text.isidentifier() and _names_a("table", fact):
                found.setdefault(text, (text, fact.source, ""))
        return sorted(found.values(), key=lambda table: not table[2])[:3]

    def names(self) -> list[Proposal]:
        """Of the latest records that calls made."""
        own = (f for f in self.facts if f.minted and _NAMES.intersection(f.key[-1:]))
        latest = {fact.value for fact in self.focus}
        return [
            Proposal(
                f.value, TOLD if f.value in latest else LIKELY + _TIE * f.doubt, "call", f.source
            )
            for f in own
        ][-_MAX_PROPOSALS:]

    def proposals(self, request: Request, sources: Collection[int]) -> Iterator[Proposal]:
        """`sources` are the calls that the call's other values came from."""
        parameter = request.parameter
        best: dict[Json, Proposal] = {}
        for cost, fact in sorted(self._costs(request, sources), key=itemgetter(0)):
            if (value := _as_type(fact.value, parameter)) is not None:
                # What the schema lists means the same without the call that showed it.
                source = None if "enum" in parameter.spot.schema else fact.source
                best.setdefault(value, Proposal(value, cost, "call", source))
                if len(best) == _MAX_PROPOSALS:
                    break
        yield from best.values()
        if parameter.is_prose and request.complaints and not parameter.tool.makes:
            # What replaces a record may have to be in the form in which it is stored.
            for call in sorted(self.documents, key=lambda call: call not in sources)[:1]:
                yield Proposal(f"{self.documents[call]}\n{request.marker}\n", LIKELY, "call", call)
        is_free_form = parameter.type == "object" and "properties" not in parameter.spot.schema
        if is_free_form and parameter.has(_FILTERS):
            named = [f for f in self.facts if f.minted and f.key in (("name",), ("title",))]
            yield from (Proposal({f.key[0]: f.value}, LIKELY, "call", f.source) for f in named[-2:])
        if parameter.has("table") and parameter.head in ("table", "name") and not parameter.is_new:
            yield from (Proposal(name, LIKELY, "call", call) for name, call, _ in self.tables())

    def _costs(self, request: Request, sources: Collection[int]) -> Iterator[tuple[float, Fact]]:
        parameter, newness = request.parameter, POSSIBLE * request.wants_new
        by_kind: dict[Hashable, float | None] = {}
        focused = len(self.focus)
        # "No such node" tells whose id `from_id` is.
        toolset, latest = parameter.tool.toolset, request.complaints.partition("\n")[0]
        lacked = vocabulary(latest) & (toolset.things - toolset.prefixes - KEYS)
        for index, fact in enumerate((*self.focus, *self.facts)):
            if fact.kind not in by_kind:
                cost = _suitability(parameter, fact, bool(request.complaints))
                is_an_id = parameter.is_reference and fact.key in (("id",), (parameter.head,))
                if is_an_id and fact.owners and fact.owners <= lacked and not fact.simulated:
                    cost = LIKELY - 0.3
                by_kind[fact.kind] = cost and cost - _TIE * _likeness(parameter, fact)
            if (cost := by_kind[fact.kind]) is None or fact.guessed_by == parameter.tool.name:
                continue
            if index < focused:
                is_told = fact.key == parameter.words and not parameter.is_prose
                cost = TOLD if is_told else cost - 0.8
            yield cost + (fact.doubt - 0.3 * (fact.source in sources) + newness), fact


def _likeness(parameter: Parameter, fact: Fact) -> float:
    """Of two facts that suit it, the one from the tool that is named for the same thing."""
    return len(parameter.tool.nouns & fact.owners) / max(len(parameter.tool.nouns | fact.owners), 1)


def _names_a(noun: str, fact: Fact) -> bool:
    return fact.key in ((noun,), (noun, "name")) or (fact.key == ("name",) and noun in fact.owners)


def _as_type(value: str | int | float, parameter: Parameter) -> Json:
    if parameter.type == "string":
        if isinstance(value, str):
            return value
        if parameter.head in ("name", "title"):  # A number in a reply is an id or an amount.
            return None
        return value if parameter.spot.schema.get("untyped") else str(value)
    if parameter.type not in ("integer", "number") or not parameter.is_reference:
        return None
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"\d{1,15}", value) else None
    return value


def _suitability(parameter: Parameter, fact: Fact, was_refused: bool) -> float | None:
    """A cost, or None if the fact has nothing to do with the parameter.

    A borrowed value puts its call into the setup. So where any text may do, it is borrowed only
    once the server has complained of another.
    """
    if not fact.key or not parameter.words or parameter.meaning == "sql":
        return None
    if parameter.meaning == "command":  # A `code` may be a record's.
        return LIKELY if was_refused and fact.key == parameter.words == ("code",) else None
    subject = set(parameter.words[:-1]) or parameter.owners
    related = not subject.isdisjoint((*fact.key[:-1], *fact.owners))
    if parameter.meaning in PATHS:
        alike = fact.key == parameter.words or fact.key[-1] in ("path", "file", "filename")
        return PLAUSIBLE - 0.3 * related if alike else POSSIBLE if fact.minted else None
    if "/" in str(fact.value) and fact.key[-1] not in (parameter.head, "name", "id"):
        return None
    if _is_of_another_kind(parameter, fact):
        is_near = not parameter.words[1:] or not parameter.tool.nouns.isdisjoint(fact.owners)
        return None if fact.simulated else POSSIBLE if is_near else GUESS + 0.1
    if fact.key == parameter.words:
        is_any = parameter.is_prose and parameter.tool.verb not in ("delete", "remove")
        if (is_any or parameter.is_free) and not was_refused:
            return POSSIBLE + 0.5
        return LIKELY - 0.2 if related or len(fact.key) > 1 else LIKELY + 0.4
    if fact.key == (*parameter.words, "token"):
        return LIKELY
    if fact.key[-1] == parameter.head:
        return LIKELY if related and parameter.head in KEYS else POSSIBLE + 0.2
    return _loose_suitability(parameter, fact, related)


def _is_of_another_kind(parameter: Parameter, fact: Fact) -> bool:
    """Both are ids, of different things. What no tool is named for (`parent`) is only a role."""
    if not {parameter.head, fact.key[-1]} <= KEYS - {"name"}:
        return False
    toolset = parameter.tool.toolset
    things = toolset.things - toolset.prefixes - KEYS
    wanted = things.intersection(parameter.words[:-1] or parameter.owners)
    held = things.intersection(fact.key[:-1] or fact.owners)
    return bool(wanted and held) and wanted.isdisjoint(held)


def _loose_suitability(parameter: Parameter, fact: Fact, related: bool) -> float | None:
    naming = fact.key[-1] in _NAMES
    # `project` takes the name of a project, and `project_name` an item of `projects`.
    if (naming and parameter.head in {*fact.key[:-1], *fact.owners}) or (
        parameter.head in KEYS and fact.key == parameter.words[:-1]
    ):
        return None if parameter.is_prose else LIKELY + 0.3
    if fact.key[-1] in KEYS - {"name"} and any(w.startswith(fact.key[-1]) for w in parameter.gist):
        return PLAUSIBLE - 0.4 * related
    if parameter.has(_SEARCHES) or parameter.is_sought:
        if fact.minted:
            is_said = parameter.is_sought and fact.key[-1] in parameter.tool.gist
            return LIKELY - 0.2 * related - 0.3 * is_said
        is_known = related and fact.key[-1] in ("name", "title") and not fact.simulated
        return POSSIBLE if is_known and not parameter.is_sought else None
    if parameter.head == "id" and not related and fact.key[-1] != "id":
        return GUESS + 0.3 if fact.minted else None
    if parameter.is_reference and (naming or fact.minted):
        return (PLAUSIBLE + 0.2 if related else POSSIBLE + 0.4) + 0.3 * (not naming)
    return GUESS + 0.3 if fact.minted else None
