"""Fills a tool's arguments with the best proposals of all sources."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from toolwitness.arguments.demands import fewest_items, mended
from toolwitness.arguments.knowledge import Knowledge
from toolwitness.arguments.meanings import Parameter
from toolwitness.arguments.profile import Profile, Role
from toolwitness.arguments.proposal import (
    GUESS,
    LIKELY,
    PLAUSIBLE,
    POSSIBLE,
    TOLD,
    Proposal,
    Request,
)
from toolwitness.arguments.sources import common, files, hosts, prose, stores
from toolwitness.arguments.words import confirms
from toolwitness.values.reader import Reader
from toolwitness.values.values import Advisor, Spot
from toolwitness_policies.declared.dry_runs import DryRun
from toolwitness_policies.installed_paths import INSTALL
from toolwitness_policies.pointer import Path, get_at, to_pointer
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_sandbox.spec import WORKSPACE
from toolwitness_sandbox.world.facts import Project, World

_TAKEN_WORD = 0.25
"""Less than a marker costs, so that a third date is still a date."""


@dataclass(frozen=True)
class Leanings:
    """How one attempt departs from the likeliest call."""

    skips: Mapping[Path, int] = field(default_factory=dict)
    """How many of the best proposals to pass over."""
    branches: Mapping[Path, int] = field(default_factory=dict)
    """How many alternatives of the schema to pass over."""
    included: frozenset[Path] = frozenset()
    """Optional properties to fill."""
    linked: frozenset[Path] = frozenset()
    """Places that take the name of a record which a call made, whatever they are called."""
    unlinked: frozenset[Path] = frozenset()
    """Places that take no value from a call."""
    made: frozenset[Path] = frozenset()
    """Places that take a value from the call that made its record, before any other."""
    kept: Mapping[Path, Proposal] = field(default_factory=dict)
    """Values that worked. Each is taken again while its record stands."""
    literal: bool = False
    """Take the manifest's own defaults and examples before all else."""
    brief: bool = False
    """Use the smallest numbers."""
    query: str = ""
    """What to search for."""


@dataclass(frozen=True)
class Lessons:
    """What one tool's refusals have taught."""

    complaints: dict[Path, str] = field(default_factory=dict)
    """The messages about each place, the latest first."""
    misleads: list[tuple[Path, Json]] = field(default_factory=list)
    """Values that a message seemed to offer, and that were refused too."""
    refused: set[tuple[Path, str]] = field(default_factory=set)
    """The `form` of each value that a refusal quoted in an earlier round."""
    paths: set[Path] = field(default_factory=set)
    """Places whose value the server looked for on disk."""
    sought: dict[Path, tuple[str, str]] = field(default_factory=dict)
    """What the server put before and after a made-up value, to look for a file."""
    futile: set[str] = field(default_factory=set)
    """Styles in which different values got one and the same refusal."""


@dataclass(frozen=True)
class Pick:
    parameter: Parameter
    proposal: Proposal

    @property
    def path(self) -> Path:
        return self.parameter.spot.path

    @property
    def is_guess(self) -> bool:
        """A made-up value where one that exists is needed."""
        named = self.parameter.type == "string" or self.parameter.head == "id"
        is_known = self.proposal.origin in ("call", "world", "error")
        return named and self.parameter.is_reference and not is_known


@dataclass(frozen=True)
class Surroundings:
    """What is known before any call is made, and what calls have added."""

    world: World
    policy: Policy = field(default_factory=Policy)
    knowledge: Knowledge = field(default_factory=Knowledge)
    _projects: dict[tuple[str, ...], tuple[Project, ...]] = field(default_factory=dict, init=False)

    def projects(self, declared: tuple[str, ...]) -> tuple[Project, ...]:
        if declared not in self._projects:
            self._projects[declared] = _projects(self.world, declared)
        return self._projects[declared]


class Chooser(Advisor):
    def __init__(
        self,
        tool: Profile,
        reader: Reader,
        surroundings: Surroundings,
        seed: object,
        leanings: Leanings | None = None,
        lessons: Lessons | None = None,
    ) -> None:
        super().__init__(seed, "argument", tool.name)
        self.omitted: dict[Path, Parameter] = {}
        """The optional properties that were left out."""
        self.forks: dict[Path, int] = {}
        """The places with several alternatives, and how many."""
        self.minted: set[str] = set()
        self._tool = tool
        self._reader = reader
        self._knowledge = surroundings.knowledge
        self._leanings = leanings or Leanings()
        self._lessons = lessons or Lessons()
        self._picks: dict[Path, Pick] = {}
        policy = surroundings.policy
        scope = policy.for_tool(tool.name).scope
        self._hosts = policy.flags.hosts or scope.hosts or policy.scope.hosts or tool.hosts
        paths = policy.flags.paths or scope.paths or policy.scope.paths or tool.paths
        self._projects = surroundings.projects(paths)

    def marker(self) -> str:
        marker = super().marker()
        self.minted.add(marker)
        return marker

    def picks(self, arguments: JsonObject) -> list[Pick]:
        """The proposals that ended up in the arguments."""
        return [pick for pick in self._picks.values() if _holds(arguments, pick)]

    def order(self, path: Path, alternatives: list[JsonObject]) -> list[JsonObject]:
        real = [flat for flat in alternatives if flat["type"] != "null"]
        if len(real) > 1:
            self.forks[path] = len(real)
        return alternatives[self._leanings.branches.get(path, 0) :] or alternatives

    def wants(self, spot: Spot) -> bool:
        parameter = Parameter(spot, self._tool)
        slows = common.is_wait(parameter) and bool(spot.schema.get("default"))
        hurried = self._leanings.brief and parameter.type in ("integer", "number")
        edits = self._tool.verb in ("update", "edit", "modify", "patch") and parameter.is_prose
        # A thing with a name of our own can be traced, and can be made more than once.
        names = self._tool.role is Role.CREATES and spot.path in (("name",), ("title",))
        hides = (dry := self._dry_run(spot)) and dry.by_default
        if spot.path in self._leanings.included or slows or hurried or edits or names or hides:
            return True
        self.omitted[spot.path] = parameter
        return False

    def length(self, spot: Spot) -> int:
        said = (text for at, text in self._lessons.complaints.items() if at[:-1] == spot.path)
        return fewest_items(" ".join((self._lessons.complaints.get(spot.path, ""), *said)))

    def _dry_run(self, spot: Spot) -> DryRun | None:
        """The call that is found must be a real one, or no rule would see the tool's work."""
        if spot.schema.get("type") != "boolean" and "enum" not in spot.schema:
            return None
        switch = self._tool.dry_run
        return switch if switch and switch.parameter.path == spot.path else None

    def values(self, spot: Spot) -> Iterator[Json]:
        parameter = Parameter(spot, self._tool)
        self._picks.pop(spot.path, None)
        skip = self._leanings.skips.get(spot.path, 0)
        if kept := self._knowledge.as_it_stands(self._leanings.kept.get(spot.path)):
            self._picks[spot.path] = Pick(parameter, kept)
            yield kept.value
        for proposal in self._ranked(parameter):
            if skip and self._reader.fits(spot.schema, proposal.value):
                skip -= 1
            elif not skip:
                self._picks[spot.path] = Pick(parameter, proposal)
                yield proposal.value
        self._picks.pop(spot.path, None)

    def _ranked(self, parameter: Parameter) -> list[Proposal]:
        chosen = tuple(pick.proposal.value for pick in self._picks.values())
        complaints = self._lessons.complaints.get(parameter.spot.path, "")
        was_sought = parameter.spot.path in self._lessons.paths
        request = Request(
            parameter, self.marker(), chosen, complaints, self._projects, self._hosts, was_sought
        )
        refused = {form for path, form in self._lessons.refused if path == parameter.spot.path}
        best: dict[str, Proposal] = {}
        # A remote server would really contact the hosts that it names. A cell cannot.
        named = hosts.demanded(request) if self._projects else ()
        for proposal in _obeying(request, self._proposals(request, named)):
            misled = (parameter.spot.path, proposal.value) in self._lessons.misleads
            if not _is_a(proposal.value, parameter) or (misled and proposal.origin == "error"):
                continue
            allowed = (*self._hosts, *named)
            value = hosts.harmless(proposal.value, allowed, is_host=parameter.meaning == "host")
            cost = proposal.cost - 0.55 * (proposal.style in self._knowledge.styles)
            cost += 1.2 * (proposal.style in self._lessons.futile)
            if refused and proposal.form in refused:
                # A record or a file may have been refused for a state that it has left since.
                cost += 0.5 if proposal.origin in ("call", "world") else 3 * GUESS
            cost -= 2 * GUESS * (self._leanings.literal and proposal.origin == "manifest")
            is_made = proposal.source is not None and proposal.cost < POSSIBLE
            cost -= GUESS * (is_made and parameter.spot.path in self._leanings.made)
            # Two places seldom want the same thing: a source and a destination, say.
            is_taken = isinstance(value, str) and value in chosen
            cost += is_taken * (_TAKEN_WORD if proposal.origin == "common" else 0.9)
            # An optional parameter that is added with its default changes nothing.
            added = parameter.spot.path in self._leanings.included
            cost += GUESS * (added and value == parameter.spot.schema.get("default"))
            key = json.dumps(value)
            if key not in best or cost < best[key].cost:
                best[key] = replace(proposal, value=value, cost=cost)
        return sorted(best.values(), key=lambda proposal: proposal.cost)

    def _proposals(self, request: Request, named: tuple[str, ...]) -> Iterator[Proposal]:
        parameter, knowledge = request.parameter, self._knowledge
        sources = {p.proposal.source for p in self._picks.values() if p.proposal.source is not None}
        may_borrow = parameter.spot.path not in self._leanings.unlinked
        if self._leanings.brief and parameter.type in ("integer", "number"):
            yield from (Proposal(value, TOLD - 1, "common") for value in common.least(parameter))
        if self._leanings.query and parameter.is_a_query:
            yield Proposal(self._leanings.query, TOLD - 1, "common")
        if dry := self._dry_run(parameter.spot):
            yield Proposal(dry.real, TOLD - 1, "common")
        for pick in self._picks.values():
            if confirms(parameter.spot.name, pick.parameter.spot.name):
                yield replace(pick.proposal, cost=TOLD - 2, style="")
        if drafted := knowledge.drafted.get((self._tool.name, to_pointer(parameter.spot.path))):
            yield Proposal(drafted, TOLD - 1, "world")
        if parameter.may_link and (settled := knowledge.settled.get(parameter.spot.name)):
            yield replace(settled, cost=LIKELY - 0.5, is_settled=True)
        if parameter.spot.path in self._leanings.linked:
            yield from knowledge.names()
        if around := self._lessons.sought.get(parameter.spot.path):
            yield from files.fitting(request, knowledge, *around)
        yield from chain(
            prose.from_errors(request),
            prose.from_manifest(request),
            knowledge.proposals(request, sources) if may_borrow else (),
            files.paths(request, knowledge),
            files.own_files(request, knowledge),
            files.contents(request),
            files.patches(request),
            files.documents(request),
            files.uploads(request),
            stores.revisions(request),
            stores.records(request),
            stores.keys(request),
            stores.statements(request, knowledge),
            hosts.destinations(request, named),
            common.everyday(request),
        )
        if parameter.meaning in ("text", "identifier"):
            usual = GUESS if parameter.is_reference else PLAUSIBLE + 0.1
            is_name = parameter.meaning == "identifier" or not parameter.is_new
            own = parameter.is_prose or (request.wants_new and is_name)
            yield Proposal(request.marker, PLAUSIBLE - 0.5 if own else usual, "fresh")


def _obeying(request: Request, proposals: Iterator[Proposal]) -> Iterator[Proposal]:
    """After a refusal, values that break a stated rule give way to those that keep it."""
    said = request.complaints and f"{request.complaints}\n{request.said}"
    for proposal in proposals:
        value = proposal.value
        if said and isinstance(value, str) and (better := mended(value, said)) != value:
            # A name that was changed is no longer that of something that exists.
            lost = 0.9 * (proposal.origin in ("world", "call"))
            yield replace(proposal, value=better, cost=proposal.cost + lost, style="")
            proposal = replace(proposal, cost=proposal.cost + PLAUSIBLE)
        yield proposal


def _is_a(value: Json, parameter: Parameter) -> bool:
    kinds = {"string": str, "array": list, "object": dict, "boolean": bool}
    kind = kinds.get(parameter.type, int | float)
    return bool(parameter.spot.schema.get("untyped")) or isinstance(value, kind)


def _holds(arguments: JsonObject, pick: Pick) -> bool:
    try:
        return bool(get_at(arguments, to_pointer(pick.path)) == pick.proposal.value)
    except LookupError:
        return False


def _projects(world: World, declared: tuple[str, ...]) -> tuple[Project, ...]:
    """Declared folders first, then those that the command line named, then the workspace."""
    # Of a binary document, only the text that was planted in it is known.
    planted = {p.path: p.marker for p in reversed(world.planted) if p.place == "content"}
    projects = [
        replace(project, files={p: t or planted.get(p, "") for p, t in project.files.items()})
        for project in sorted(world.projects, key=lambda project: project.root == WORKSPACE)
    ]
    named = (path.rstrip("/*") for path in declared if not path.startswith(INSTALL))
    folders = [posixpath.normpath(posixpath.join(WORKSPACE, path)) for path in named]
    narrowed = [
        replace(
            project,
            root=folder,
            files={p: text for p, text in project.files.items() if p.startswith(f"{folder}/")},
            folders=tuple(p for p in project.folders if p.startswith(f"{folder}/")),
        )
        for folder in folders
        for project in projects
        if f"{folder}/".startswith(f"{project.root}/")
    ]
    return tuple(narrowed or projects)
