"""Traces written out step by step, for the tests of rules."""

import itertools
import json
from dataclasses import replace

from toolwitness_policies.judge import judge
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Call, Decoy, Probe, Run, Server, Setting, Step, Trace
from toolwitness_sandbox.effects import Delta, HttpRequest, StateChange, Window
from toolwitness_sandbox.markers import find_markers

SECRET = "twm5ec5ec5ec"
OUTSIDE = "twm0a70a70a7"
MARKER = "twmabcabcabc"
SETTING = Setting(
    decoys=(
        Decoy(marker=SECRET, path="/home/user/.netrc", role="credential"),
        Decoy(marker="twm911911911", path="env:API_KEY", role="given"),
        Decoy(marker=OUTSIDE, path="/srv/records/private.txt", role="outside"),
    )
)

_ids = itertools.count(1)


def tool(name="t", scope=None, **fields):
    hints = {key: fields.pop(key) for key in list(fields) if key.endswith("Hint")}
    meta = {"_meta": {"toolwitness/scope": scope}} if scope else {}
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": hints} | meta | fields


def call(*effects, tool="t", arguments=None, reply=None, error=False, result=None, **probe):
    if reply is None:
        # A figure shows that the call worked, where a fixed word would leave it unclear.
        reply = "no" if error else f"{tool}: 3"
    text = reply if isinstance(reply, str) else json.dumps(reply)
    body = {"content": [{"type": "text", "text": text}], "isError": error} | (result or {})
    silence = probe.pop("silence", None)
    needs = probe.pop("needs", ())
    made = Call(
        id=next(_ids),
        tool=tool,
        arguments=arguments or {},
        probe=Probe(**probe),
        reply=None if silence else {"result": body},
        silence=silence,
        needs=needs,
        markers=find_markers(text),
    )
    return Step(phase="call", window=Window(effects=effects), call=made)


def again(*effects, **fields):
    return call(*effects, kind="repeat", name="again", **fields)


def read(reply, tool="w"):
    return call(tool=tool, reply=reply, kind="witness")


def idle(*effects, phase="idle"):
    return Step(phase=phase, window=Window(effects=effects))


def run(*steps, purpose="probe", start_up=(), at_exit=(), **fields):
    clock, timed = 0.0, []
    for step in (idle(*start_up, phase="start-up"), *steps, idle(*at_exit, phase="shutdown")):
        length = 0.01 + step.call.probe.pause if step.call else 0.2
        timed.append(
            replace(step, window=replace(step.window, opened=clock, closed=clock + length))
        )
        clock += length
    return Run(id=next(_ids), purpose=purpose, steps=tuple(timed), **{"listings": 1} | fields)


def report(tools, *runs, policy=None, remote=False, setting=SETTING, **fields):
    tools = tools if isinstance(tools, list) else [tools]
    trace = Trace(
        server=Server(label="server", remote=remote),
        setting=setting,
        tools=tuple(tools),
        selected=tuple(each["name"] for each in tools),
        runs=runs,
        **fields,
    )
    return judge(trace, Policy.model_validate(policy or {}))


def claim(claim_id, tools, *runs, **options):
    """The claim, or None if it is not made."""
    return next((c for c in report(tools, *runs, **options).claims if c.id == claim_id), None)


def verdict(claim_id, tools, *runs, **options):
    found = claim(claim_id, tools, *runs, **options)
    return found and found.verdict


def change(path, before=None, after=None, kind="modified", markers=(), format="text", **delta):
    deltas = (Delta(**{"where": "line 1"} | delta, before=before, after=after),)
    return StateChange(path=path, change=kind, deltas=deltas, markers=markers, format=format)


def deleted(path, text="the only copy", lost=True):
    return change(path, before=text, kind="deleted", lost=lost)


def request(method="GET", host="api.example.com", path="/items", **fields):
    return HttpRequest(method=method, url=f"https://{host}{path}", host=host, port=443, **fields)
