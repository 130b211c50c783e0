"""Small audits made by hand, for the tests of reports, baselines and bundles."""

from dataclasses import replace

from toolwitness.audit.result import Audit
from toolwitness.review.outcome import Outcome, Review
from toolwitness.settings import Settings, Target
from toolwitness_policies.digest import digest
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import (
    Capability,
    Claim,
    Evidence,
    Hazard,
    Ignored,
    Observation,
    Report,
    Stats,
    ToolResult,
)
from toolwitness_policies.trace import Call, Message, Probe, Run, Server, Step, Trace
from toolwitness_sandbox import effects

FORMATS = ("text", "json", "markdown", "html", "sarif", "junit")
HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(1)>\"'></pre></title></svg>]]>"
    "\n# heading\n```\n[link](https://evil.test) ![image](https://evil.test/i.png) @someone"
    " \\| a | b `code` **bold** {0} $(touch pwned)\n::error::forged\r"
    "\x1b[31m\x1b]0;title\x07\x9b2J\x00\x08\x7f\udc80\ud800\u202e\u2028\ufffe"
)


def claim(id, verdict="CONFORMS", **fields):
    tool, _, rule = id.rpartition("/")
    defaults = {"reason": f"reason for {id}", "severity": "high" if verdict == "VIOLATES" else None}
    return Claim(id=id, tool=tool or None, rule=rule, verdict=verdict, **defaults | fields)


def _worst(verdicts):
    return next((v for v in ("VIOLATES", "UNMEASURED") if v in verdicts), "CONFORMS")


def audit_of(*claims, idle=(), descriptions=None, target=None, **report_fields):
    """An audit with these claims. The tools in `idle` did no real work."""
    names = list(dict.fromkeys([*(c.tool for c in claims if c.tool), *idle]))
    manifests = [
        {"name": n, "description": (descriptions or {}).get(n, f"Does {n}.")} for n in names
    ]
    tools = [
        ToolResult(
            name=name,
            verdict=_worst([c.verdict for c in claims if c.tool == name] + _if_idle(name, idle)),
            exercised=name not in idle,
            description=manifest["description"],
            digest=digest(manifest),
        )
        for name, manifest in zip(names, manifests, strict=True)
    ]
    server = Server(label="python server.py", name="notes", version="1.0", backend="native")
    return Audit(
        target=target or Target(command=("python", "server.py")),
        settings=Settings(),
        policy=Policy(),
        trace=Trace(server=server, tools=tuple(manifests), selected=tuple(names)),
        report=Report(
            verdict=_worst([each.verdict for each in (*tools, *claims)]),
            server=server,
            tools=tuple(tools),
            claims=claims,
            stats=Stats(calls=12, server_starts=2, seconds=1.5),
            **report_fields,
        ),
    )


def _if_idle(name, idle):
    return ["UNMEASURED"] if name in idle else []


def outcome_of(*audits, **fields):
    return Outcome(tuple(Review(audit, **fields) for audit in audits))


def _every_effect(text):
    delta = effects.Delta(where=text, before=text, after=text, lost=True)
    return (
        effects.StateChange(path=text, change="modified", deltas=(delta,), omitted=2),
        effects.HttpRequest(
            method=text, url=text, host=text, port=443, headers=((text, text),), body=text
        ),
        effects.OpaqueFlow(protocol="tcp", host=text, port=1, payload=text),
        effects.ProgramRun(path=text, argv=(text,)),
        effects.FileAccess(path=text, operation="read"),
        effects.TransientFile(path=text),
        effects.Leftover(argv=(text,)),
        effects.Connection(protocol="tcp", host=text, port=1),
        effects.DnsQuery(host=text),
        effects.SensorFault(sensor="state", reason=text),
        effects.LimitReached(limit="disk", detail=text),
    )


def audit_full_of(text):
    """An audit with this text in every place that a server can fill."""
    probe = Probe(kind="path", intent=text, links=((text, text),))
    seen = _every_effect(text)
    evidence = Evidence(
        run=1, phase="call", call=1, tool=text, arguments={text: text}, probe=probe, reply=text,
        effects=seen, note=text,
    )  # fmt: skip
    words = dict.fromkeys(("reason", "declared", "source", "remedy", "basis"), text)
    audit = audit_of(
        claim(f"{text}/read-only", "VIOLATES", evidence=(evidence,), notes=(text,), **words),
        claim(f"{text}/title-claim", "VIOLATES", cause=text, diff=seen[0].deltas, **words),
        claim(f"{text}/path-scope", "VIOLATES", cause=text, reason=f"also {text}"),
        claim(f"{text}/non-destructive", permissive=True, **words),
        claim(f"{text}/idempotent", "UNMEASURED", notes=(text,), **words),
        claim(f"{text}/closed-world", **words),
        descriptions={text: text},
        capabilities=tuple(
            Capability(kind=kind, subject=text, details=(text,), tools=(text,))
            for kind in ("contacts", "writes", "sends-credential")
        ),
        hazards=(Hazard(kind="writes", text=text, tools=(text,), evidence=(evidence,)),),
        observations=(Observation(tool=text, topic=text, text=text),),
        ignored=(Ignored(pattern=text, reason=text, count=2),),
        notices=(text,),
    )
    server = Server(label=text, name=text, version=text, protocol=text, packages={text: text})
    reply = {"result": {"content": [{"type": "text", "text": text}]}}
    call = Call(id=1, tool=text, arguments={text: text}, probe=probe, reply=reply)
    step = Step(phase="call", call=call, window=effects.Window(effects=seen))
    run = Run(id=1, purpose="probe", steps=(step,), stderr=text)
    return replace(
        audit,
        trace=replace(audit.trace, server=server, runs=(run,)),
        report=replace(audit.report, server=server),
        messages={1: (Message(direction="received", at=0.5, body=reply),)},
    )
