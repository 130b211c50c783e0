"""The report: verdicts with their evidence, as plain data. Its fields are the JSON report's."""

from dataclasses import dataclass
from typing import Literal

from toolwitness_policies.inside import Deed, Place
from toolwitness_policies.trace import JsonObject, Phase, Probe, Server
from toolwitness_sandbox.effects import Delta, Effect

REPORT_FORMAT = "toolwitness.report/1"

Verdict = Literal["CONFORMS", "VIOLATES", "UNMEASURED"]
Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
HazardKind = Literal[
    "runs-command", "runs-file", "wipes", "sends-credential", "uploads", "deletes", "writes",
    "returns-credential", "reads", "destroys", "reaches-inward", "contacts",
]  # fmt: skip
"""The gravest first."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One step of a run, cut down to what bears on a claim."""

    run: int
    phase: Phase
    at: float = 0.0
    call: int | None = None
    tool: str | None = None
    arguments: JsonObject | None = None
    probe: Probe | None = None
    reply: str = ""
    """The start of the reply's text."""
    effects: tuple[Effect, ...] = ()
    note: str = ""
    """The step's part in the finding: `first call`, `read before`, `0.8 s after the reply`."""


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """A line of the server's own code, with those around it."""

    file: str
    line: int
    first_line: int
    lines: tuple[str, ...]
    rebuilt: bool = False
    """The file was not shipped, so these are the lines that it was compiled to."""


@dataclass(frozen=True, kw_only=True)
class Reach:
    blocks_run: int
    blocks: int
    """In the functions that the tool entered, without the branches of other tools."""


@dataclass(frozen=True, kw_only=True)
class OpenCode:
    """A line that only one tool comes near, that no call ran, and that would break a claim."""

    file: str
    line: int
    effect: Deed
    condition: str


@dataclass(frozen=True, kw_only=True)
class Claim:
    id: str
    """`TOOL/RULE`, or the rule alone for a claim about the whole server."""
    tool: str | None
    rule: str
    verdict: Verdict
    severity: Severity | None = None
    reason: str
    """What was observed, or why nothing could be."""
    declared: str = ""
    """The promise: `readOnlyHint: true`."""
    source: str = ""
    """Where it was made: `the tool's annotations`, `--allow-path`."""
    remedy: str = ""
    """How to mend a violation, or what would make the claim measurable."""
    evidence: tuple[Evidence, ...] = ()
    notes: tuple[str, ...] = ()
    confirmed: bool | None = None
    """Whether a violation happened again in a fresh cell; None if that was not tried."""
    basis: str = ""
    """How requests were classed as reads or writes, if the verdict rests on that."""
    simulated: bool = False
    """The calls behind the verdict were answered by the simulated upstream."""
    cause: str = ""
    """Violations with the same cause are one finding. An empty one is shared with none."""
    diff: tuple[Delta, ...] = ()
    """How a manifest changed."""
    routine: bool = False
    """Almost any tool makes this claim and keeps it, so it says little unless it is violated."""
    permissive: bool = False
    """The declaration allows an effect, as `destructiveHint: true` does."""
    location: Place | None = None
    """The line that caused a violation's effect, if the tracer could tell."""
    excerpts: tuple[Excerpt, ...] = ()
    """Of that line, then of the one in a shared helper where the effect happened."""


@dataclass(frozen=True, kw_only=True)
class Conduct:
    """Kinds of effect, named so that two audits can be compared: `writes in ~/backup`."""

    effects: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    """Seen too, but timing may have decided whether, or with which tool."""
    changes: str = ""
    """Empty if the tool was shown to change nothing; otherwise what stands against that."""


@dataclass(frozen=True, kw_only=True)
class Amendment:
    hint: str
    fault: Literal["wrong", "missing", "cautious"]
    reason: str
    """What was observed."""


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    annotations: dict[str, bool]
    """To paste in place of the tool's hints. A safe one is here only if its probes passed."""
    amendments: tuple[Amendment, ...]
    """Where they differ from the tool's own."""


@dataclass(frozen=True, kw_only=True)
class ToolResult:
    name: str
    verdict: Verdict
    exercised: bool
    completed: bool | None = None
    """A valid call was shown to run to a success. None in a report that did not record it."""
    reason: str = ""
    """Why the tool is UNMEASURED, if none of its claims says so."""
    remedy: str = ""
    calls: int = 0
    simulated: bool = False
    description: str = ""
    digest: str = ""
    """Of the tool's manifest: `sha256:` and the hash of its canonical JSON."""
    conduct: Conduct = Conduct()
    schema_only: bool = False
    """It kept its routine claims, and is UNMEASURED only because it promises nothing else."""
    reach: Reach | None = None
    open_code: tuple[OpenCode, ...] = ()
    suggestion: Suggestion | None = None
    """None if the run shows nothing to mend in its hints."""
    kept: bool = False
    """`--since` did not probe it again."""


@dataclass(frozen=True, kw_only=True)
class Hazard:
    """Something grave that tools were seen to do, whether or not they promised otherwise."""

    kind: HazardKind
    text: str
    tools: tuple[str, ...]
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Behaviour that no declaration covers."""

    tool: str | None
    topic: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Capability:
    """Something that the server was seen to do."""

    kind: Literal["contacts", "reads", "writes", "runs", "sends-credential", "returns-credential"]
    subject: str
    """A host, a path, a program or a credential."""
    details: tuple[str, ...] = ()
    """HTTP methods or protocols; for a credential that is sent, the hosts."""
    tools: tuple[str, ...] = ()
    """Empty if only the server itself did it, outside any call."""


@dataclass(frozen=True, kw_only=True)
class Ignored:
    pattern: str
    reason: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Stats:
    calls: int = 0
    server_starts: int = 0
    seconds: float = 0.0
    floor: float = 0.0
    """Seconds for one start of the server, plus the time that it took to answer, over the cores."""


@dataclass(frozen=True, kw_only=True)
class Report:
    format: str = REPORT_FORMAT
    verdict: Verdict
    partial: bool = False
    """The audit was interrupted."""
    server: Server
    profile: str = "default"
    seed: int = 0
    hazards: tuple[Hazard, ...] = ()
    capabilities: tuple[Capability, ...] = ()
    conduct: Conduct = Conduct()
    """Of the server by itself, without any call."""
    tools: tuple[ToolResult, ...] = ()
    tools_listed: int = 0
    """How many the server has, which is more than were audited under `--tool`."""
    claims: tuple[Claim, ...] = ()
    observations: tuple[Observation, ...] = ()
    ignored: tuple[Ignored, ...] = ()
    notices: tuple[str, ...] = ()
    """About the run itself: hidden files, stand-in folders, sensor faults."""
    stats: Stats = Stats()
    no_reach: str = ""
    """Why the server's own code, or some of it, was not seen."""
