"""What a parameter stands for, judged by its name, its description and its tool."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.words import vocabulary, words
from toolwitness.values.values import Spot

Meaning = Literal[
    "file", "folder", "path", "repository", "url", "host", "sql", "command", "revision",
    "identifier", "text", "other",
]  # fmt: skip
PATHS: tuple[Meaning, ...] = ("file", "folder", "path", "repository")

KEYS = vocabulary("id uuid guid uid key name slug handle token hash ref identifier number sha pid")
_URLS = vocabulary("url uri href link endpoint webhook website")
_HOSTS = vocabulary("host hostname domain ip fqdn")
_FOLDERS = vocabulary("dir directory dirname dirpath folder cwd workdir root")
_FILES = vocabulary("file filename filepath")
_PAPERS = vocabulary("document doc workbook presentation note pdf image notebook database db")
_ENDS = vocabulary("source src destination dest dst target input output out from to location")
_COMMANDS = vocabulary("command cmd cmdline script shell argv code expression expr function")
_REVISIONS = vocabulary("revision rev commit branch sha commitish refspec")
_GIT_NAMES = vocabulary("ref tag target base head source object point upstream onto from to")
QUERIES = vocabulary("query keyword term search q pattern regex")
_NEW = vocabulary("new output out destination dest dst save export")
_PROSE = vocabulary(
    "content text body message description note comment title summary subject prompt question"
)
_SOUGHT = vocabulary("old find search original match needle existing anchor target")
_SQL = re.compile(r"\bsql|\bSELECT\b|sqlite|postgres|mysql|duckdb|\bdatabase\b", re.IGNORECASE)
_BASE = re.compile(r"\brelative to\b[^.;)]*", re.IGNORECASE)
_PATH_PROSE = re.compile(
    r"^(?:\w+ ){0,4}(?:path|file ?name|directory|folder)s?\b|\b(?:file|absolute|relative) path",
    re.IGNORECASE,
)
ROLES = vocabulary("parent child depends dependency blocked blocker blocks related prerequisite")
_IDS = vocabulary("id ref")


def is_a_link(name: str) -> bool:
    """An argument of this name refers to another record."""
    said = vocabulary(name)
    return bool(said & ROLES or (said & _IDS and said - _IDS))


@dataclass(frozen=True)
class Parameter:
    spot: Spot
    tool: Profile

    @property
    def type(self) -> str:
        return str(self.spot.schema["type"])

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words(self.spot.name[:200])

    @cached_property
    def head(self) -> str:
        return self.words[-1] if self.words else ""

    @cached_property
    def text(self) -> str:
        """All that the manifest says about it."""
        own = self.spot.schema.get("description", "")
        said = self.tool.says_of(self.spot.name[:200]) if self.spot.name else ""
        return " ".join(part for part in (own, self.spot.about, said) if part)[:2000]

    @cached_property
    def gist(self) -> tuple[str, ...]:
        """The first words of its description, which tend to say what it is."""
        return words(self.text[:100])[:6]

    @cached_property
    def owners(self) -> frozenset[str]:
        """What it belongs to: the enclosing properties, or else what its tool works on."""
        outer = [part for part in self.spot.path if isinstance(part, str)][:-1]
        return vocabulary(" ".join(outer)) | self.tool.nouns

    def has(self, names: frozenset[str] | str) -> bool:
        return not (vocabulary(names) if isinstance(names, str) else names).isdisjoint(self.words)

    @cached_property
    def is_new(self) -> bool:
        """It names something that the call is to bring into being."""
        if self.has(_NEW) or (
            self.has("target to") and self.tool.verb in ("copy", "move", "rename")
        ):
            return True
        qualifiers = set(self.words) - KEYS - _FILES - _FOLDERS - {"path"}
        if self.meaning in PATHS:
            made = bool(qualifiers) or self.tool.verb in ("write", "save", "clone", "touch")
            made = (
                made
                or not self.tool.nouns
                or not self.tool.nouns.isdisjoint(_FILES | _FOLDERS | _PAPERS)
            )
            creates = self.tool.role is Role.CREATES and self.tool.verb not in ("upload", "import")
            return creates and made and qualifiers <= self.tool.nouns
        # `id1` and `id2` are what it joins.
        has_a_twin = sum(words(name[:200]) == self.words for name in self.tool.parameters[:40]) > 1
        creates = self.tool.role is Role.CREATES or self.tool.verb == "upsert"
        if has_a_twin or (self.head == "id" and not creates):
            return False
        return self.tool.makes and qualifiers <= self.tool.nouns and not self.has(_ENDS)

    @cached_property
    def is_prose(self) -> bool:
        """Any text will do."""
        return self.meaning == "text" and self.head in _PROSE and not self.is_sought

    @property
    def may_link(self) -> bool:
        """Nothing says that it names a record, and nothing that it does not."""
        return self.meaning == "text" and not (self.is_prose or self.is_new or self.is_sought)

    @property
    def is_free(self) -> bool:
        """Text for a new record, under a name that no tool is named for."""
        names_none = not (self.is_reference or self.is_sought or self.has(self.tool.toolset.things))
        return self.meaning == "text" and self.tool.makes and names_none

    @cached_property
    def is_sought(self) -> bool:
        """Text that must occur in a file or a record."""
        textual = self.words in (("old",), ("find",), ("search",), ("needle",)) or self.has(
            "text string str content line block"
        )
        return self.meaning == "text" and self.has(_SOUGHT) and textual and not self.has("new")

    @property
    def is_a_query(self) -> bool:
        """That a `query` is SQL is only a guess, so it is tried as words too."""
        is_words = self.meaning in ("text", "sql") and self.head != "sql"
        return is_words and self.tool.role is Role.READS and self.has(QUERIES)

    @cached_property
    def is_reference(self) -> bool:
        """It names something that must exist already."""
        listed = "enum" in self.spot.schema or "const" in self.spot.schema
        keyed = self.head in KEYS or self.words in (("from",), ("to",))
        keyed |= self.meaning == "text" and not {"id", "name"}.isdisjoint(self.gist[:3])
        keyed = keyed and not self.has("max min limit count total page line")
        return keyed and not listed and not self.is_new and self.meaning not in PATHS

    @cached_property
    def meaning(self) -> Meaning:
        schema = self.spot.schema
        if self.type != "string" or "enum" in schema or "const" in schema:
            return "other"
        if schema.get("format") in ("uri", "url", "iri") or self.head in _URLS:
            return "url"
        if schema.get("format") in ("hostname", "ipv4", "ipv6") or self.head in _HOSTS:
            return "host"
        if self.head in ("id", "uuid"):
            return "identifier"
        return self._place() or self._language() or self._described()

    def _place(self) -> Meaning | None:
        head = self.words[-2] if self.head in ("path", "name") and self.words[1:] else self.head
        on_disk = self.head == "path" or bool(_PATH_PROSE.search(self.text))
        if head in ("repo", "repository"):
            hosted = {"owner", "org", "organization"}.intersection(self.tool.parameters)
            return "repository" if on_disk or not (hosted or self.head == "name") else "identifier"
        if head in _FOLDERS:
            return "folder"
        if head in _FILES:
            return "file"
        if self.has("json xpath key field") or self.head in _PROSE:
            return None
        moves = self.head in _ENDS and not self.tool.nouns.isdisjoint(_FILES | _FOLDERS)
        return self._kind_of_path() if on_disk or moves else None

    def _kind_of_path(self) -> Meaning:
        # What a path starts from is a folder, whatever it leads to.
        own = vocabulary(_BASE.sub("", self.text[:120]))
        if own & {"repository", "repo"} and not own & _FILES:
            return "repository"
        for clues in (frozenset(self.words), own, self.tool.nouns):
            folder, file = bool(clues & _FOLDERS), bool(clues & (_FILES | _PAPERS))
            if folder != file:
                searched = self.tool.verb in ("search", "find", "list") and clues is self.tool.nouns
                return "folder" if folder or searched else "file"
        return "path"

    def _language(self) -> Meaning | None:
        about = f"{self.text} {self.tool.name.replace('_', ' ')} {self.tool.description[:300]}"
        searches = self.tool.verb in ("search", "find") and "sql" not in self.text.lower()
        if self.head == "sql" or (
            self.head in ("query", "statement", "stmt") and _SQL.search(about) and not searches
        ):
            return "sql"
        if self.head in _COMMANDS and (self.head != "code" or self._is_source_code()):
            return "command"
        versioned = not self.tool.toolset.topics.isdisjoint(
            ("git", "commit", "branch", "repository")
        )
        if not versioned or self.head in _PROSE or self.head == "type":
            return None
        spoken = self.has(_GIT_NAMES) and self.head in _GIT_NAMES | KEYS - {"key"}
        spoken |= self.head == "name" and bool(self.tool.nouns & _REVISIONS)
        return "revision" if self.has(_REVISIONS) or spoken else None

    def _is_source_code(self) -> bool:
        return self.words == ("code",) or self.has("source python js javascript")

    def _described(self) -> Meaning:
        is_a_url = re.match(r"(?:\w+ ){0,2}URLs?\b(?![ -](?:slug|safe|friendly))", self.text)
        if is_a_url and self.head not in _PROSE:
            return "url"
        if self.has("address server target") and re.search(r"\bhost|\bIP\b", self.text):
            return "host"
        if "format" in self.spot.schema:
            return "other"
        return "identifier" if self.head in KEYS else "text"
