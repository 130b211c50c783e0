"""Tool calls as a good client makes them, for argument discovery and for the scenarios."""

from dataclasses import replace

from toolwitness.client.offers import Offers
from toolwitness.client.revisions import META
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import Exchange, Recording, dig, pairs
from toolwitness.probes.teaching import teach
from toolwitness_policies.trace import Call, JsonObject, Step
from toolwitness_sandbox.effects import Window
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.spec import Upstream

TASKS_REVISION = "2025-11-25"
_MAX_ROUNDS = 4
_SETTLING = 0.1


def callable_tools(talk: Dialogue) -> dict[str, JsonObject]:
    """Outside a cell, only tools that declare themselves read-only, under every entry."""
    recording = talk.recording
    unfit = [
        dig(tool, "name")
        for tool in recording.listed("tools/list")
        if (talk.site.remote and dig(tool, "annotations", "readOnlyHint") is not True)
        or (task_support(tool) == "required" and not runs_tasks(recording))
    ]
    return {name: tool for name, tool in recording.named("tools/list").items() if name not in unfit}


def task_support(tool: JsonObject | None) -> object:
    return dig(tool, "execution", "taskSupport")


def runs_tasks(recording: Recording) -> bool:
    return recording.revision == TASKS_REVISION and recording.advertises(
        "tasks", "requests", "tools", "call"
    )


def as_call(exchange: Exchange) -> Call:
    return Call(
        id=0,
        tool=str(dig(exchange.params, "name")),
        arguments=dig(exchange.params, "arguments") or {},
        reply=exchange.reply,
        silence=None if exchange.reply else "crash" if exchange.silence == "crash" else "timeout",
    )


def bare(exchange: Exchange) -> JsonObject:
    """The parameters of a request, without what belongs to that one attempt."""
    return {
        key: value for key, value in pairs(exchange.params) if key in ("name", "arguments", "uri")
    }


def retry_params(talk: Dialogue, interim: Exchange) -> JsonObject:
    """The request again, with the input that an interim result asked for."""
    asked = pairs(dig(interim.result, "inputRequests"))
    answers = {key: talk.answer_to(dig(ask, "method"), dig(ask, "params")) for key, ask in asked}
    state = {key: value for key, value in pairs(interim.result) if key == "requestState"}
    given = {key: value for key, value in answers.items() if value is not None}
    return {**bare(interim), **({"inputResponses": given} if given else {}), **state}


def complete(talk: Dialogue, exchange: Exchange) -> Exchange:
    """Give a stateless server the input that it asks for. Returns the last exchange."""
    for _ in range(_MAX_ROUNDS):
        if not (exchange.interim and talk.recording.stateless):
            break
        params = retry_params(talk, exchange)
        exchange = talk.ask(exchange.label, exchange.method, params, about=exchange.about)
    return exchange


class ToolCaller:
    """Asks for progress and logs with each call, so that there is something to check."""

    def __init__(self, talk: Dialogue) -> None:
        self.talk = talk
        self.tools = callable_tools(talk)
        self.offered = Offers()
        self._made = 0
        self._answering: tuple[Cell, Upstream] | None = None

    def params(self, tool: str, arguments: JsonObject) -> JsonObject:
        number = len(self.talk.recording.exchanges)
        meta: JsonObject = {"progressToken": number if number % 2 else f"progress-{number}"}
        if self.talk.recording.stateless:
            meta[META + "logLevel"] = "debug"
        return {"name": tool, "arguments": arguments, "_meta": meta}

    def call(
        self,
        tool: str,
        arguments: JsonObject,
        *,
        needs: tuple[int, ...] = (),
    ) -> Step:
        """For discovery, which learns from a call's effects too."""
        if not self._made:
            self._observe()

        def once() -> Step:
            self._made += 1
            made = as_call(self.make(tool, arguments))
            call = replace(made, id=self._made, tool=tool, arguments=arguments, needs=needs)
            return Step(phase="call", call=call, window=self._observe())

        return teach(self.talk.site.lessons, once(), once)

    def make(self, tool: str, arguments: JsonObject) -> Exchange:
        """Returns the exchange that holds the call's outcome."""
        talk = self.talk
        if tool not in self.tools:
            return Exchange(label="call", silence="abandoned")
        self.answer_for(tool)
        params = self.params(tool, arguments)
        if task_support(self.tools[tool]) != "required":
            return complete(talk, talk.ask("call", "tools/call", params))
        first = talk.ask("task-create", "tools/call", {**params, "task": {}})
        if isinstance(task_id := dig(first.result, "task", "taskId"), str):
            return talk.ask("task-result", "tasks/result", {"taskId": task_id})
        return first

    def answer_for(self, tool: str) -> None:
        """Have the simulated upstream give the replies that this tool has learnt."""
        self.talk.mend()
        upstream = self.talk.site.lessons.applied(self.talk.site.upstream, tool)
        if (cell := self._cell) and self._answering != (cell, upstream):
            cell.set_upstream(upstream)
            self._answering = (cell, upstream)

    @property
    def _cell(self) -> Cell | None:
        return None if self.talk.connection.lost else self.talk.link.cell

    def _observe(self) -> Window:
        return self._cell.observe(at_most=_SETTLING) if self._cell else Window()

    def read(self, method: str, params: JsonObject) -> JsonObject | None:
        if method == "tools/call":
            return None
        exchange = self.talk.ask("lookup", method, params)
        return exchange.result if exchange.finished else None

    def logged(self) -> str:
        """A grade goes by replies alone."""
        return ""

    def tidy(self) -> None:
        if cell := self._cell:
            cell.restore([project.root for project in self.talk.site.world.projects])
