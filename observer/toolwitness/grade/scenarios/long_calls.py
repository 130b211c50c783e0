"""Calls that take a while: cancelled, run side by side, or run as tasks."""

import time

from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import Exchange, dig
from toolwitness.grade.scenarios import INVENTED
from toolwitness.grade.scenarios.calling import ToolCaller, runs_tasks, task_support
from toolwitness.grade.scenarios.tools import Working

_LONGEST = 4.0
_MAX_TASK_PAGES = 20


def _reporting(caller: ToolCaller) -> Exchange | None:
    """The quickest call that reported progress more than once."""
    recording = caller.talk.recording
    calls = [
        call
        for call in recording.labelled("call")
        if call.succeeded and call.seconds < _LONGEST and len(recording.progress_of(call)) > 1
    ]
    return min(calls, key=lambda call: call.seconds, default=None)


def _again(caller: ToolCaller, label: str, call: Exchange) -> Exchange:
    params = caller.params(call.params["name"], call.params["arguments"])
    return caller.talk.send(label, caller.talk.message("tools/call", params))


def side_by_side(caller: ToolCaller) -> None:
    if call := _reporting(caller):
        for exchange in [_again(caller, "call", call), _again(caller, "call", call)]:
            caller.talk.await_reply(exchange)


def cancel(caller: ToolCaller) -> None:
    """`about` is the order after which nothing about the call can still have been in flight."""
    talk, call = caller.talk, _reporting(caller)
    if call is None or (talk.recording.stateless and talk.recording.transport == "http"):
        return
    cancelled = _again(caller, "cancelled", call)
    talk.wait(lambda: talk.recording.progress_of(cancelled) or talk.settled(cancelled))
    talk.notify("cancel", "cancelled", {"requestId": cancelled.id, "reason": "No longer needed."})
    talk.barrier()
    barrier = talk.barrier()
    if barrier.replies and not talk.settled(cancelled):
        cancelled.about = barrier.replies[0].order
        left = cancelled.sent_at + 1.5 * call.seconds + 0.1 - time.monotonic()
        talk.wait(lambda: talk.settled(cancelled), max(left, 0.05))
    talk.drop(cancelled)


def tasks(caller: ToolCaller, working: list[Working], harmless: Working | None) -> None:
    talk = caller.talk
    support = {each.tool: task_support(caller.tools.get(each.tool)) for each in working}
    capable = runs_tasks(talk.recording)
    if harmless and not (capable and support[harmless.tool] == "optional"):
        label = "task-forbidden" if capable else "task-ignored"
        talk.ask(label, "tools/call", {**harmless.params, "task": {"ttl": 60_000}})
    if not capable:
        return
    for each in [each for each in working if support[each.tool] == "required"][:1]:
        talk.probe("task-omitted", "tools/call", each.params)
    for each in [each for each in working if support[each.tool] in ("optional", "required")][:1]:
        _run_task(talk, each)
        _cancel_task(talk, each)
    for name in ("get", "result", "cancel"):
        if name != "cancel" or talk.recording.advertises("tasks", "cancel"):
            talk.probe("task-unknown", f"tasks/{name}", {"taskId": INVENTED})
    if talk.recording.advertises("tasks", "list"):
        talk.probe("task-unknown", "tasks/list", {"cursor": INVENTED})


def _create(talk: Dialogue, working: Working) -> dict[str, str] | None:
    created = talk.ask("task-create", "tools/call", {**working.params, "task": {"ttl": 60_000}})
    task_id = dig(created.result, "task", "taskId")
    return {"taskId": task_id} if isinstance(task_id, str) else None


def _run_task(talk: Dialogue, working: Working) -> None:
    earlier = [each for each in talk.recording.labelled("task-result") if each.replies]
    task = {"taskId": earlier[-1].params["taskId"]} if earlier else _create(talk, working)
    if task is None:
        return
    if not earlier:
        talk.ask("task-result", "tasks/result", task)
    talk.ask("task-get", "tasks/get", task)
    if talk.recording.advertises("tasks", "list"):
        cursor = None
        for _ in range(_MAX_TASK_PAGES):
            page = talk.ask("task-list", "tasks/list", cursor, about=task["taskId"])
            if not isinstance(dig(page.result, "nextCursor"), str):
                break
            cursor = {"cursor": page.result["nextCursor"]}
    talk.ask("task-get", "tasks/get", task)


def _cancel_task(talk: Dialogue, working: Working) -> None:
    if talk.recording.advertises("tasks", "cancel") and (task := _create(talk, working)):
        talk.ask("task-cancel", "tasks/cancel", task)
        talk.ask("task-cancel-again", "tasks/cancel", task)
        talk.ask("task-get", "tasks/get", task)
