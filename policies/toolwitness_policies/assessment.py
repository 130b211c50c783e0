"""What a rule is given, and what it gives back."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.destinations import Destinations
from toolwitness_policies.analysis.exposure import Exposure, Exposures
from toolwitness_policies.analysis.ledger import Ledger, Stray
from toolwitness_policies.analysis.loose_ends import LooseEnd, LooseEnds
from toolwitness_policies.analysis.ticks import Ticks
from toolwitness_policies.analysis.traffic import Boundary
from toolwitness_policies.analysis.unreached import Explored
from toolwitness_policies.analysis.unrun_deeds import UnrunDeeds
from toolwitness_policies.analysis.witness import Witnesses
from toolwitness_policies.declared.promises import Promises, promises_of
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.policy.values import RuleId
from toolwitness_policies.report import Evidence, Severity
from toolwitness_policies.requests.usage import Usage, routes_used
from toolwitness_policies.trace import JsonObject, ProbeKind, Run, Trace
from toolwitness_sandbox.effects import Delta, Effect


class Record:
    """A trace, read under one policy."""

    def __init__(self, trace: Trace, policy: Policy, probed_under: Policy | None = None) -> None:
        self.trace = trace
        self.policy = policy
        self.probed_under = probed_under or policy
        """The policy that chose the calls."""
        self.ledger = Ledger(trace, policy)
        self.boundary = Boundary(trace)
        self.destinations = Destinations(self.ledger, self.boundary, trace.setting)
        self.exposures = Exposures(trace, self.boundary)
        self.loose_ends = LooseEnds(trace, self.ledger)
        # Other clients change a remote server's state, so its replies prove nothing.
        self.witnesses = Witnesses(() if trace.server.remote else self.ledger.by_run.values())
        self.usage = Usage([*trace.routes, *routes_used(trace)])
        self.attempts: dict[str, list[Run]] = defaultdict(list)
        """For each claim, the runs that set out to repeat it."""
        for run in trace.runs:
            for claim_id in dict.fromkeys(run.confirms):
                self.attempts[claim_id].append(run)
        self.confirming = {run.id for run in trace.runs if run.purpose == "confirm"}
        self.ticks = {run.id: Ticks(run) for run in trace.runs}
        self.later_listings = [
            (run, by_name(listing)) for run in trace.runs for listing in run.listing_changes
        ]

    @cached_property
    def explored(self) -> Explored:
        return explored_in(self.trace)

    @cached_property
    def readers(self) -> set[str]:
        """The tools that promise to change nothing, and the resources that were read by URI."""
        tools, setting = by_name(self.trace.tools).items(), self.trace.setting
        found = {name for name, tool in tools if promises_of(tool, self.policy, setting).no_writes}
        calls = filter(None, (step.call for step in self.trace.steps))
        return found | {call.tool for call in calls if call.method == "resources/read"}

    @cached_property
    def unrun_deeds(self) -> UnrunDeeds:
        return UnrunDeeds(self.explored, self.trace.steps)


def explored_in(trace: Trace) -> Explored:
    return Explored(trace.steps, trace.code, by_name(trace.tools))


def by_name(listing: Sequence[JsonObject]) -> dict[str, JsonObject]:
    """Of several tools with one name, the first counts."""
    named: dict[str, JsonObject] = {}
    for tool in listing:
        if isinstance(name := tool.get("name"), str):
            named.setdefault(name, tool)
    return named


@dataclass(frozen=True)
class Case:
    """One tool before the rules. With no name, it is the server as a whole."""

    name: str | None
    promises: Promises
    acts: list[Act]
    record: Record

    @property
    def exercised(self) -> bool:
        return any(act.is_ordinary and (act.worked or act.acknowledged) for act in self.acts)

    @property
    def completed(self) -> bool:
        return any(act.is_ordinary and act.outcome == "success" for act in self.acts)

    @property
    def strays(self) -> list[Stray]:
        """Effects that may yet turn out to be its own."""
        return self.record.ledger.suspected.get(self.name, [])

    def probes(self, *kinds: ProbeKind) -> list[Act]:
        return [act for act in self.acts if act.call.probe.kind in kinds]


@dataclass(frozen=True)
class Finding:
    reason: str
    severity: Severity
    evidence: tuple[Evidence, ...]
    """All from one run."""
    tentative: bool = False
    """Chance could explain it, so it counts only if it repeats in a fresh cell."""
    met_a_tick: bool = False
    """It is tentative only since a timer fired meanwhile, which a fresh cell can wait out."""
    cause: str = ""
    """What it shares with other tools' findings, where its evidence does not tell."""
    diff: tuple[Delta, ...] = ()
    is_static: bool = False
    """The listing shows it, so no call could repeat it."""
    is_a_race: bool = False
    """Only calls at once show it: a fault to mend, and not what the tool is for."""


@dataclass(frozen=True)
class Doubt:
    reason: str
    remedy: str
    retry_slowly: Act | None = None
    """A call that may settle it, if replayed with a wait after each step."""
    settled_by: Exposure | LooseEnd | None = None
    """What a further run could clear."""


@dataclass
class Assessment:
    statement: Statement[Any]
    if_kept: str
    """The reason to give if the verdict is CONFORMS."""
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shown: tuple[Evidence, ...] = ()
    """Evidence for CONFORMS. By default, a call that did real work."""
    basis: list[str] = field(default_factory=list)
    remedy: str = ""
    """For a violation, where the rule's own does not fit the way in which it was claimed."""
    permissive: bool = False
    """The hint allows an effect, and the effect was observed."""


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: RuleId
    remedy: str
    assess: Callable[[Case], Assessment | None]
    """None if the tool makes no such claim."""
    assess_server: Callable[[Case], Assessment | None] | None = None
    minds: Callable[[Case, Effect], bool] | None = None
    """Whether an effect would bear on the claim, were it this tool's."""
    probes: tuple[ProbeKind, ...] = ()
    """The crafted calls that CONFORMS rests on."""
    needs_sensors: bool = True
    needs_work: bool = True
    counts_alone: bool = True
    """Whether keeping this claim is enough for a tool to conform."""
