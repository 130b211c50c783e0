"""What a tool's manifest suggests about its part in a sequence of calls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from toolwitness.arguments.words import vocabulary, words
from toolwitness_policies.declared.dry_runs import DryRun, dry_run_in
from toolwitness_policies.declared.parameters import in_docstring, parameters_of
from toolwitness_policies.declared.prose import stated_folders
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import strings_in
from toolwitness_policies.subjects import ARGUMENTS, is_tool
from toolwitness_policies.trace import JsonObject

_MAX_TEXT = 6000


class Role(IntEnum):
    """In the order in which tools are likely to depend on each other."""

    OPENS = 0
    CREATES = 1
    ADDS = 2
    READS = 3
    OTHER = 4
    UPDATES = 5
    REMOVES = 6
    CLOSES = 7


_VERBS = {
    verb: role
    for role, verbs in {
        Role.OPENS: "open navigate goto connect load use select init initialize initialise login "
        "setup bootstrap authenticate launch start begin activate attach",
        Role.CREATES: "create new make mkdir register write save store put remember upload import "
        "plan generate export touch clone define",
        Role.ADDS: "add append insert post send submit record log push schedule index upsert set",
        Role.READS: "get list read search find show describe query fetch view lookup look check "
        "count recall retrieve inspect status info stat snapshot download preview browse",
        Role.UPDATES: "update edit modify patch change rename move replace mark toggle format "
        "apply merge copy convert commit checkout approve complete assign restore increment",
        Role.REMOVES: "delete remove drop destroy purge clear wipe erase forget reset truncate "
        "unlink rm del clean prune cleanup archive trash cancel revoke discard flush "
        "unregister deregister",
        Role.CLOSES: "close stop quit exit shutdown disconnect logout kill terminate end restart",
    }.items()
    for verb in verbs.split()
}
_FILLER = vocabulary("a an the to from of in on by for with and or all multiple tool api mcp")
_MERE_LOOKS = vocabulary("back forward detail info option")
_SOURCE_CODE = vocabulary("code codebase ast syntax symbol parser lint linter function class")
_CONTEXTS = vocabulary("working current active default context cwd")


@dataclass(frozen=True)
class Toolset:
    """What all of a server's tools have in common."""

    names: frozenset[str]
    topics: frozenset[str]
    """The words in their names and descriptions."""
    themes: frozenset[str]
    """The words that many of them use."""
    prefixes: frozenset[str]
    """First words that most names share."""
    things: frozenset[str]
    """What the names say that the tools work on."""

    @property
    def is_about_code(self) -> bool:
        return len(self.topics & _SOURCE_CODE) > 2


@dataclass(frozen=True)
class Profile:
    name: str
    schema: JsonObject
    description: str
    role: Role
    verb: str
    nouns: frozenset[str]
    """What the name says that it works on, without a prefix that most tools share."""
    read_only: bool
    is_tool: bool
    """Not a resource or a prompt."""
    toolset: Toolset
    hosts: tuple[str, ...]
    paths: tuple[str, ...]
    """The scope that its manifest declares."""

    @property
    def makes(self) -> bool:
        return self.role in (Role.CREATES, Role.ADDS)

    @property
    def parameters(self) -> list[str]:
        properties = self.schema.get("properties")
        return list(properties) if isinstance(properties, dict) else []

    @property
    def required(self) -> list[str]:
        return [*strings_in(self.schema.get("required"))]

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The words in its name and in the names of its parameters."""
        return self.nouns | vocabulary(" ".join(self.parameters[:40]))

    @cached_property
    def gist(self) -> frozenset[str]:
        """The first words of its description."""
        return vocabulary(self.description[:100])

    def says_of(self, parameter: str) -> str:
        return in_docstring(parameter, self.description)

    @cached_property
    def dry_run(self) -> DryRun | None:
        manifest = {"description": self.description, "inputSchema": self.schema}
        found = dry_run_in(parameters_of(manifest))
        return found.value if found else None


def profiles(tools: Sequence[JsonObject]) -> dict[str, Profile]:
    named = {tool["name"]: tool for tool in tools if isinstance(tool.get("name"), str)}
    own = {name: tool for name, tool in named.items() if is_tool(tool)}
    used = Counter(
        w for n, tool in own.items() for w in vocabulary(f"{n} {_description(tool)[:300]}")
    )
    firsts = Counter(word for name in own for word in words(name)[:1])
    toolset = Toolset(
        names=frozenset(named),
        topics=frozenset(used),
        themes=frozenset(word for word, count in used.items() if count > len(own) / 4),
        prefixes=frozenset(word for word, count in firsts.items() if count > max(2, len(own) / 2)),
        things=vocabulary(" ".join(named)).difference(_VERBS, _FILLER),
    )
    alike = Counter(map(words, named))
    return {name: _profile(tool, toolset, alike[words(name)] > 1) for name, tool in named.items()}


def profile_of(tool: JsonObject) -> Profile:
    name = str(tool.get("name", ""))
    return profiles([{**tool, "name": name}])[name]


def _profile(tool: JsonObject, toolset: Toolset, has_twin: bool) -> Profile:
    """Only a number tells a twin's name apart, so that counts as one of its nouns."""
    name, description = tool["name"], _description(tool)
    parts = words(name)
    said = (*parts, *(word for word in words(description)[:1] if _VERBS.get(word) != Role.OPENS))
    verb = next((word for word in said if word in _VERBS), "") if is_tool(tool) else "get"
    role = _VERBS.get(verb, Role.OTHER)
    read_only = _section(tool, "annotations").get("readOnlyHint") is True
    shows_a_log = verb == "log" and parts[-1:] == ("log",)
    if verb in ("set", "change", "switch") and _CONTEXTS.intersection(parts):
        role = Role.OPENS
    elif role is Role.OPENS and not _MERE_LOOKS.isdisjoint(parts):
        role = Role.OTHER
    elif shows_a_log or (read_only and role in (Role.OTHER, Role.UPDATES, Role.OPENS)):
        role = Role.READS
    scope = _section(_section(tool, "_meta"), "toolwitness/scope")
    numbers = filter(str.isdigit, words_of(name, numbers=has_twin))
    return Profile(
        name=name,
        schema=_section(tool, "inputSchema" if is_tool(tool) else ARGUMENTS),
        description=description,
        role=role,
        verb=verb,
        nouns=frozenset((*parts, *numbers)) - {verb} - _FILLER - toolset.prefixes,
        read_only=read_only,
        is_tool=is_tool(tool),
        toolset=toolset,
        hosts=tuple(strings_in(scope.get("hosts"))),
        paths=tuple(strings_in(scope.get("paths"))) or tuple(stated_folders(tool)),
    )


def _description(tool: JsonObject) -> str:
    description = tool.get("description")
    return description[:_MAX_TEXT] if isinstance(description, str) else ""


def _section(holder: JsonObject, key: str) -> JsonObject:
    section = holder.get(key)
    return section if isinstance(section, dict) else {}
