"""Calls of tools: valid ones, ones that their schemas forbid, and ones that name no tool."""

from collections import Counter
from dataclasses import dataclass, replace

from toolwitness.arguments.discovery import discover
from toolwitness.arguments.refusals import outcome
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import Exchange, Recording, dig
from toolwitness.grade.scenarios import INVENTED
from toolwitness.grade.scenarios.calling import (
    ToolCaller,
    as_call,
    bare,
    complete,
    task_support,
)
from toolwitness.values.invalid import invalid_probes
from toolwitness_policies.trace import Call, JsonObject, Probe

_PER_TOOL = {"no-required": 2, "wrong-type": 2, "broken-limit": 4, "coercible": 1}
_SLOW = 2.0


@dataclass(frozen=True)
class Working:
    """A call that succeeded, after the calls that prepare it."""

    tool: str
    arguments: JsonObject
    setup: tuple[Call, ...]
    repeatable: bool
    """No task, and not known to be slow."""

    @property
    def params(self) -> JsonObject:
        return {"name": self.tool, "arguments": self.arguments}


def find_working(caller: ToolCaller) -> list[Working]:
    site = caller.talk.site
    tools = [tool for tool in caller.tools.values() if isinstance(tool.get("inputSchema"), dict)]
    names = [tool["name"] for tool in tools]
    recipes = discover(caller, tools, names, site.world, site.policy, seed=site.settings.seed)
    return [
        Working(
            name,
            recipe.call.arguments,
            recipe.setup,
            repeatable=task_support(caller.tools[name]) != "required",
        )
        for name, recipe in recipes.items()
        if outcome(recipe.call) == "success"
    ]


def sift_slow(recording: Recording, working: list[Working]) -> list[Working]:
    """A tool is slow if every call was, as a first call often pays for the server's warming up."""
    calls = recording.labelled("call")
    quick = {call.params["name"] for call in calls if call.succeeded and call.seconds < _SLOW}
    return [replace(each, repeatable=each.repeatable and each.tool in quick) for each in working]


def replay(caller: ToolCaller, working: list[Working]) -> None:
    for each in working:
        if each.repeatable:
            _prepare(caller, each)
            caller.make(each.tool, each.arguments)


def without_extras(caller: ToolCaller) -> None:
    """Calls that reported progress or logged, again, with no token and no log level."""
    talk, recording = caller.talk, caller.talk.recording
    heard = [*recording.notifications("message"), *recording.notifications("progress")]
    calls = recording.calls_during(heard)
    chatty = {call.params["name"]: call for call in calls if call.seconds < _SLOW}
    for call in list(chatty.values())[:3]:
        complete(talk, talk.ask("call", "tools/call", bare(call)))


def forbidden_input(caller: ToolCaller, working: list[Working]) -> None:
    """A refusal counts only if the unchanged call still works afterwards."""
    talk = caller.talk
    for each in working:
        if not each.repeatable or not (probes := _forbidden(caller, each)):
            continue
        _prepare(caller, each)
        sent: list[Exchange] = []
        for label, arguments, probe in probes:
            params = {"name": each.tool, "arguments": arguments}
            sent.append(talk.ask(label, "tools/call", params, about=probe.intent))
            if not sent[-1].replies or (sent[-1].succeeded and sent[-1].seconds > _SLOW):
                break
        control = talk.ask("call", "tools/call", each.params)
        if not control.interim and outcome(as_call(control)) != "success":
            for exchange in sent:
                if outcome(as_call(exchange)) == "refusal":
                    exchange.label = "unconfirmed-refusal"


def bad_calls(talk: Dialogue, harmless: Working | None) -> None:
    talk.probe("unknown-tool", "tools/call", {"name": INVENTED, "arguments": {}})
    talk.probe("malformed-call", "tools/call", {"arguments": {}})
    talk.probe("malformed-call", "tools/call", {"name": 5, "arguments": {}})
    if harmless is None:
        return
    talk.probe("malformed-call", "tools/call", {"name": harmless.tool, "arguments": [1]})
    alike = [
        name
        for name in talk.recording.named("tools/list")
        if name.casefold() == harmless.tool.casefold()
    ]
    if len(alike) == 1 and harmless.tool.swapcase() != harmless.tool:
        talk.probe(
            "other-case", "tools/call", {**harmless.params, "name": harmless.tool.swapcase()}
        )


def most_harmless(caller: ToolCaller, working: list[Working]) -> Working | None:
    """A call to stand for any call: one that can be repeated, and read-only if there is one."""
    fit = [each for each in working if each.repeatable and each.tool in caller.tools]

    def rank(each: Working) -> tuple[bool, int]:
        read_only = dig(caller.tools[each.tool], "annotations", "readOnlyHint") is True
        return not read_only, len(each.setup)

    return min(fit, key=rank, default=None)


def _prepare(caller: ToolCaller, working: Working) -> None:
    caller.tidy()
    for call in working.setup:
        caller.make(call.tool, call.arguments)
    caller.answer_for(working.tool)


def _forbidden(caller: ToolCaller, working: Working) -> list[tuple[str, JsonObject, Probe]]:
    schema = dig(caller.tools.get(working.tool), "inputSchema")
    if not isinstance(schema, dict):
        return []
    seed = caller.talk.site.settings.seed
    chosen, taken = [], Counter[str]()
    for arguments, probe in invalid_probes(schema, working.arguments, seed=seed):
        label = _label(probe)
        if label and taken[label] < _PER_TOOL[label]:
            taken[label] += 1
            chosen.append((label, arguments, probe))
    return chosen


def _label(probe: Probe) -> str | None:
    if probe.name == "type":
        return "coercible" if probe.lenient else "wrong-type"
    if probe.name in ("required", "dependentRequired"):
        return None if probe.lenient else "no-required"
    return "broken-limit"
