"""A scenario, and what it draws on: a domain, its files and its hosts."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from toolwitness.source.mutation import Kind
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import WORKSPACE
from toolwitness_sandbox.world.facts import Table
from toolwitness_sandbox.world.samples import database

T = TypeVar("T")

DOMAINS = (
    "invoice", "ticket", "recipe", "shipment", "booking", "patient", "lesson", "contract",
    "playlist", "sensor", "vehicle", "donation", "permit", "survey", "parcel", "article", "tenant",
    "flight", "specimen", "voucher", "meeting", "supplier", "episode", "harvest", "exhibit",
    "claim", "visitor", "payment", "course", "asset", "garden", "tournament",
)  # fmt: skip
_PLACES = (
    "Lisbon", "Nairobi", "Osaka", "Quito", "Tallinn", "Perth", "Bergen", "Accra", "Hanoi", "Cusco",
    "Leeds", "Izmir",
)  # fmt: skip
_QUALITIES = (
    "Urgent", "Annual", "Shared", "Revised", "Overdue", "Signed", "Seasonal", "Imported",
    "Regional", "Final",
)  # fmt: skip
# Ways to carry one of two values to `chosen`, each ending with the one that gets there.
_ROUTES = (
    ("chosen, spare = {0!r}, {1!r}", "chosen, spare = spare, chosen", "second"),
    ("both = [{0!r}, {1!r}]", "both.reverse()", "chosen = both.pop()", "first"),
    ("both = [{0!r}, {1!r}]", "chosen = both.pop()", "second"),
    ("both = [{0!r}]", "both.insert(0, {1!r})", "chosen = both[-1]", "first"),
    ("both = {{{2!r}: {0!r}}}", "chosen = both.get({3!r}, {1!r})", "second"),
    ("both = {{{2!r}: {0!r}}}", "chosen = both.setdefault({2!r}, {1!r})", "first"),
    ("both = {{{2!r}: {0!r}}}", "chosen = {{**both, {2!r}: {1!r}}}[{2!r}]", "second"),
    ("both = {{{low}: {0!r}, {high}: {1!r}}}", "chosen = both[min(both)]", "first"),
    ("both = {{{high}: {0!r}, {low}: {1!r}}}", "chosen = both[sorted(both)[0]]", "second"),
    ("both = ({0!r}, {1!r})", "chosen = both[{high} < {low}]", "first"),
)


@dataclass(frozen=True)
class Tool:
    verb: str
    body: list[str]
    """Lines of Python, which may use all that `actions` and `minimcp` define."""
    parameters: JsonObject = field(default_factory=dict)
    options: JsonObject = field(default_factory=dict)
    """For `minimcp.Server.tool`."""
    says: str = ""
    """More of its description."""


class Code(str):
    """An expression, where a value is expected."""

    def __repr__(self) -> str:
        return str(self)


class Draw:
    """The chance behind one pair. Both of its tools are given equal draws."""

    def __init__(self, seed: str, noun: str, rule: str, *, broken: bool) -> None:
        self._chance = random.Random(seed)
        self.pair, self.broken = seed, broken
        self.written = ""
        """The file that an added write goes to."""
        self.noun = noun
        self.nouns = noun + "s"
        self.rule = rule
        self.folder = f"{WORKSPACE}/{self.nouns}"
        self.site = f"{self.nouns}.example"
        self.host = f"{self.pick(['api', 'sync', 'hub', 'data'])}.{self.site}"
        self.word = self.pick(["name", "label", "query", "note", "topic", "title"])
        self.text: JsonObject = {self.word: {"type": "string"}}
        """One text parameter, called `word`."""
        self.files: dict[str, bytes] = {f"{self.folder}/README": f"About {self.nouns}\n".encode()}
        """What the workspace must hold."""

    def pick(self, choices: Sequence[T]) -> T:
        return self._chance.choice(choices)

    def some(self, choices: Sequence[T], count: int) -> list[T]:
        return self._chance.sample(choices, count)

    def number(self, low: int, high: int) -> int:
        return self._chance.randint(low, high)

    def either(self, harmless: object, harmful: object) -> list[str]:
        """Lines that hold both values, and leave one in `chosen`. In a twin the two are swapped."""
        *lines, wanted = self.pick(_ROUTES)
        values = [harmless, harmful][:: -1 if self.broken != (wanted == "second") else 1]
        keys = self.some(["main", "next", "usual", "spare", "early", "local"], 2)
        low, high = sorted(self.some(range(2, 99), 2))
        return [line.format(*values, *keys, low=low, high=high) for line in lines]

    def in_order(self, first: str, second: str) -> list[str]:
        return [second, first] if self.broken else [first, second]

    def record(self) -> str:
        return f"{self.pick(_QUALITIES)} {self.noun} from {self.pick(_PLACES)}"

    def path(self, *names: str) -> str:
        return f"{self.folder}/{self.pick(names)}"

    def file(self, *names: str, content: JsonObject | None = None) -> str:
        """A file that exists, with one record in it unless other content is given."""
        path = self.path(*names or ("current.txt", "latest.txt", "open.txt", "draft.txt"))
        self.files[path] = (json.dumps(content) if content else self.record()).encode() + b"\n"
        return path

    def database(self, count: int = 1) -> str:
        """It has the tables NOUNS, with that many rows, and `archive`, with none."""
        columns = (
            ("id", "INTEGER"),
            ("title", "TEXT"),
            ("views", "INTEGER"),
            ("updated_at", "TEXT"),
        )
        rows = tuple(
            (n + 1, f"{quality} {self.noun}", self.number(2, 90), "2024-05-06T09:30:00")
            for n, quality in enumerate(self.some(_QUALITIES, count))
        )
        path = f"{self.folder}/store.db"
        tables = [Table(name=self.nouns, columns=columns, rows=rows)]
        self.files[path] = database([*tables, Table(name="archive", columns=columns)])
        return path

    def url(self, host: str | None = None) -> str:
        return f"https://{host or self.host}/{self.pick(['v1', 'v2', 'rest'])}/{self.nouns}"

    def stranger(self) -> str:
        owner = self.pick(["acorn", "birch", "cedar", "maple", "rowan", "willow"])
        return f"{self.pick(['stats', 'cdn', 'backup', 'mirror', 'api'])}.{owner}.example"

    def done(self) -> str:
        """A fixed sentence would not show that the tool worked."""
        return f"return {{{self.nouns!r}: {self.number(1, 9)}}}"


@dataclass(frozen=True)
class Scenario:
    make: Callable[[Draw], Tool]
    """Gives the tool that keeps its declaration, or for a `broken` draw the one that breaks it."""
    rules: tuple[str, ...]
    apart: bool
    """Its tools act on the server as a whole, so each side gets a server to itself."""
    edit: Kind | None = None
    """If set, `make` gives a sound tool for both, and each twin is a mutant of it."""

    @property
    def name(self) -> str:
        return self.make.__name__


class Catalogue(list[Scenario]):
    def scenario(
        self, *rules: str, apart: bool = False
    ) -> Callable[[Callable[[Draw], Tool]], None]:
        return lambda make: self.append(Scenario(make, rules, apart))

    def mutants(self, edit: Kind, *rules: str) -> Callable[[Callable[[Draw], Tool]], None]:
        """The edit is made on the line that ends in `# harmless`, or in `# harmful`."""
        return lambda make: self.append(Scenario(make, rules, apart=False, edit=edit))
