"""An open session, the same for callers in every revision and on every transport."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from toolwitness.client.conversation import Answer, Conduct, Conversation
from toolwitness.client.headers import VERSION_HEADER, mirror_headers
from toolwitness.client.offers import Offers, offers_in, requests_for
from toolwitness.client.revisions import META, Era, stateless_meta, with_extensions
from toolwitness.client.tasks import followed
from toolwitness.client.transport import StdioTransport
from toolwitness.client.wire import encode
from toolwitness_policies.trace import Json, JsonObject, Message

MAX_PAGES = 200
MAX_ITEMS = 10_000
OFFER_LISTINGS = {
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
_MAX_LISTING_BYTES = 64 << 20
_MAX_INPUT_ROUNDS = 16


class Session:
    def __init__(
        self, conversation: Conversation, era: Era, protocol: str, greeting: JsonObject
    ) -> None:
        self.era = era
        self.protocol = protocol
        self.greeting = greeting
        """The result of `initialize` or `server/discover`."""
        self.capabilities = _object(greeting, "capabilities")
        self.server_info = _object(greeting, "serverInfo") or _object(
            greeting, "_meta", META + "serverInfo"
        )
        self.transport = conversation.transport.kind
        self.incomplete: dict[str, str] = {}
        """Methods whose latest `list_all` did not reach the end, each with the reason."""
        self._conversation = conversation
        self._tools: dict[str, JsonObject] = {}

    @property
    def messages(self) -> list[Message]:
        return self._conversation.messages

    def notified(self, method: str) -> bool:
        return self._conversation.notified(method)

    def request(self, method: str, params: JsonObject | None, timeout: float) -> Answer:
        deadline = time.monotonic() + timeout
        self._conversation.drain()
        if self.era == "handshake":
            return self._conversation.ask(method, params, deadline)
        given = params or {}
        ask = partial(self._ask_stateless, deadline=deadline)
        conduct = self._conversation.conduct
        inputs: JsonObject = {}
        for retries in range(_MAX_INPUT_ROUNDS + 1):
            outcome = ask(method, {**given, **inputs})
            # A server may ask again for what was declined. The user would not answer for ever.
            gives_up = conduct == "leave" or (conduct != "accept" and retries > 1)
            if not _needs_input(outcome) or gives_up:
                return replace(followed(outcome, ask, self._responses, deadline), retries=retries)
            inputs = self._inputs(outcome.result or {})
        return Answer(silence="timeout", reason="it kept asking for more input")

    def call_tool(
        self, name: str, arguments: Json, timeout: float, conduct: Conduct = "accept"
    ) -> Answer:
        """A name such as `prompt:greet` that no tool has stands for a resource or a prompt."""
        talk = self._conversation
        talk.drain()
        talk.conduct, talk.asked = conduct, []
        outcome = None
        for method, params in self._stands_for(name, arguments):
            if not (outcome := self.request(method, params, timeout)).error:
                break
        outcome = outcome or self._call_tool(name, arguments, timeout)
        talk.conduct = "accept"
        return replace(outcome, forms=tuple(talk.asked))

    def offers(self, timeout: float) -> Offers:
        """Those of its resources and prompts that its capabilities announce."""
        listings = (
            self.list_all(method, key, timeout) if method.split("/")[0] in self.capabilities else []
            for method, key in OFFER_LISTINGS.items()
        )
        return offers_in(*listings)

    def _stands_for(self, name: str, arguments: Json) -> list[tuple[str, JsonObject]]:
        return [] if name in self._tools else requests_for(name, arguments)

    def _call_tool(self, name: str, arguments: Json, timeout: float) -> Answer:
        """A tool that the last listing says must run as a task is followed to its result."""
        params = {"name": name, "arguments": arguments}
        support = _object(self._tools.get(name), "execution").get("taskSupport")
        if support != "required" or self.era == "stateless":
            return self.request("tools/call", params, timeout)
        deadline = time.monotonic() + timeout
        created = self.request("tools/call", {**params, "task": {"ttl": 600_000}}, timeout)
        task_id = _object(created.result, "task").get("taskId")
        if task_id is None:
            return created
        return self.request("tasks/result", {"taskId": task_id}, deadline - time.monotonic())

    def call_at_once(self, name: str, calls: Sequence[Json], timeout: float) -> list[Answer]:
        """Every call is sent before any reply is read."""
        deadline = time.monotonic() + timeout
        talk, ids = self._conversation, []
        talk.drain()
        line = talk.transport
        with line.in_one_write() if isinstance(line, StdioTransport) else nullcontext():
            for arguments in calls:
                plain = ("tools/call", {"name": name, "arguments": arguments})
                method, params = (*self._stands_for(name, arguments), plain)[0]
                dressed = self._dress(method, params) if self.era == "stateless" else (params, {})
                ids.append(talk.post(method, *dressed))
        outcomes = [talk.outcome(request_id, deadline) for request_id in ids]
        ask = partial(self._ask_stateless, deadline=deadline)
        return [followed(outcome, ask, self._responses, deadline) for outcome in outcomes]

    def list_all(self, method: str, key: str, timeout: float = 30.0) -> list[JsonObject]:
        """Every page's items. If that is not all of them, `incomplete` says why."""
        items: list[JsonObject] = []
        if reason := self._read_pages(method, key, items, time.monotonic() + timeout):
            self.incomplete[method] = reason
        else:
            self.incomplete.pop(method, None)
        if method == "tools/list":
            self._tools.update({str(tool.get("name")): tool for tool in items})
        return items

    def subscribe(self) -> None:
        """A stateless server announces a changed tool list only to a client that asks."""
        if self.era == "stateless" and _object(self.capabilities, "tools").get("listChanged"):
            method, params = "subscriptions/listen", {"notifications": {"toolsListChanged": True}}
            self._conversation.forget(self._conversation.post(method, *self._dress(method, params)))

    def close(self) -> None:
        self._conversation.transport.close()

    def _read_pages(self, method: str, key: str, items: list[JsonObject], deadline: float) -> str:
        params: JsonObject = {}
        cursors: list[Json] = []
        first, size = None, 0
        while len(cursors) < MAX_PAGES and len(items) < MAX_ITEMS and size < _MAX_LISTING_BYTES:
            outcome = self.request(method, params, deadline - time.monotonic())
            page = (outcome.result or {}).get(key)
            if params.get("cursor") == "" and (outcome.error or page == first):
                return ""  # It meant "no more" after all.
            if outcome.result is None or not isinstance(page, list):
                return describe(outcome)
            first = first if cursors else page
            items.extend([item for item in page if isinstance(item, dict)][:MAX_ITEMS])
            size += len(encode(outcome.result))
            cursor = outcome.result.get("nextCursor")
            # Servers written in Go send "" for "no more". The stateless era says it is a cursor.
            if cursor is None or (cursor == "" and self.era == "handshake"):
                return "" if len(page) <= MAX_ITEMS else f"it has over {MAX_ITEMS} items"
            if cursor in cursors:
                del items[len(items) - sum(isinstance(item, dict) for item in page) :]
                return "it gave the same cursor twice"
            cursors.append(cursor)
            params = {"cursor": cursor}
        return f"it had not ended after {len(cursors)} pages"

    def _dress(self, method: str, params: JsonObject) -> tuple[JsonObject, dict[str, str]]:
        tool = self._tools.get(str(params.get("name")), {}) if method == "tools/call" else {}
        headers = mirror_headers(method, params, tool.get("inputSchema"))
        headers[VERSION_HEADER] = self.protocol
        return {**params, "_meta": stateless_meta(self.protocol, with_extensions)}, headers

    def _ask_stateless(self, method: str, params: JsonObject, deadline: float) -> Answer:
        dressed, headers = self._dress(method, params)
        return self._conversation.ask(method, dressed, deadline, headers)

    def _responses(self, requests: JsonObject) -> JsonObject:
        meet = self._conversation.meet
        return {key: meet(each) or {} for key, each in requests.items() if isinstance(each, dict)}

    def _inputs(self, result: JsonObject) -> JsonObject:
        inputs: JsonObject = {}
        if requests := _object(result, "inputRequests"):
            inputs["inputResponses"] = self._responses(requests)
        if "requestState" in result:
            inputs["requestState"] = result["requestState"]
        return inputs


def describe(outcome: Answer) -> str:
    """Why an answer is of no use, to follow a colon."""
    if outcome.error:
        return f"error {outcome.error.get('code')}: {outcome.error.get('message')}"[:500]
    if outcome.reply:
        return f"the reply has an unexpected form: {encode(outcome.reply)[:200].decode()}"
    return outcome.reason or "no reply came in time"


def _needs_input(outcome: Answer) -> bool:
    return (outcome.result or {}).get("resultType") == "input_required"


def _object(value: Json, *keys: str) -> JsonObject:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
