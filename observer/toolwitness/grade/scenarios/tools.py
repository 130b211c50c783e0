"""Calls of tools: valid ones, ones that their schemas forbid, and ones that name no tool."""

from collections import Counter
from dataclasses import dataclass

from toolwitness.arguments.discovery import discover
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import Exchange, dig
from toolwitness.grade.scenarios import INVENTED
from toolwitness.grade.scenarios.calling import (
    ToolCaller,
    as_call,
    bare,
    complete,
    task_support,
)
from toolwitness.schemas.invalid import invalid_probes
from toolwitness_policies.replies import outcome
from toolwitness_policies.trace import JsonObject, Probe
from toolwitness_policies.validation import breaches

_PER_TOOL = {"no-required": 2, "wrong-type": 2, "broken-limit": 4, "coercible": 1}
_SLOW = 2.0


@dataclass(frozen=True)
class Working:
    """A call that succeeded, after the calls that prepare it."""

    tool: str
    arguments: JsonObject
    setup: tuple[tuple[str, JsonObject], ...]
    repeatable: bool
    """Quick enough to be made again and again, and no task."""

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
            tuple((call.tool, call.arguments) for call in recipe.setup),
            caller.made[recipe.call.id].seconds < _SLOW
            and task_support(caller.tools[name]) != "required",
        )
        for name, recipe in recipes.items()
    ]


def replay(caller: ToolCaller, working: list[Working]) -> None:
    for each in working:
        if each.repeatable:
            _prepare(caller, each)
            caller.call(each.tool, each.arguments)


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
            if outcome(as_call(sent[-1])) == "silence":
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
    for tool, arguments in working.setup:
        caller.call(tool, arguments)


def _forbidden(caller: ToolCaller, working: Working) -> list[tuple[str, JsonObject, Probe]]:
    schema = dig(caller.tools.get(working.tool), "inputSchema")
    if not isinstance(schema, dict) or breaches(schema, working.arguments) != []:
        return []
    seed = caller.talk.site.settings.seed
    chosen, taken = [], Counter[str]()
    for arguments, probe in invalid_probes(schema, working.arguments, seed=seed):
        keywords = {breach.keyword for breach in breaches(schema, arguments) or ()}
        label = _label(keywords, probe)
        if label and taken[label] < _PER_TOOL[label]:
            taken[label] += 1
            chosen.append((label, arguments, probe))
    return chosen


def _label(keywords: set[str], probe: Probe) -> str | None:
    if not keywords:
        return None
    if "type" in keywords:
        return "coercible" if probe.lenient else "wrong-type"
    if probe.lenient and keywords != {"additionalProperties"}:
        return None
    return "no-required" if "required" in keywords else "broken-limit"
