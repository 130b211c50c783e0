"""The tasks extension: a call that is answered with a task is polled to its end."""

import time
from collections.abc import Callable

from toolwitness.client.conversation import Answer
from toolwitness_policies.trace import JsonObject

_FIRST_PAUSE = 0.02
_USUAL_PAUSE = 1.0
_LONGEST_PAUSE = 2.0


def followed(
    created: Answer,
    ask: Callable[[str, JsonObject], Answer],
    respond: Callable[[JsonObject], JsonObject],
    deadline: float,
) -> Answer:
    """The answer that the call would have had without a task. `respond` meets `inputRequests`."""
    task: JsonObject | None = created.result
    if task is None or task.get("resultType") != "task":
        return created
    which, answered, pause = {"taskId": task.get("taskId")}, set[str](), _FIRST_PAUSE
    while time.monotonic() < deadline:
        polled = ask("tasks/get", which)
        if (task := polled.result) is None:
            return polled
        if ending := _ending(task):
            return Answer({"jsonrpc": "2.0", "id": (created.reply or {}).get("id"), **ending})
        requests = task.get("inputRequests")
        if isinstance(requests, dict) and (new := requests.keys() - answered):
            answered |= new
            responses = respond({key: each for key, each in requests.items() if key in new})
            ask("tasks/update", {**which, "inputResponses": responses})
            continue
        wanted = task.get("pollIntervalMs")
        if isinstance(wanted, int | float):
            pause = max(min(wanted, 1000 * _LONGEST_PAUSE) / 1000, _FIRST_PAUSE)
        else:
            pause = min(2 * pause, _USUAL_PAUSE)
        time.sleep(max(min(pause, deadline - time.monotonic()), 0))
    return Answer(silence="timeout", reason="its task did not end in time")


def _ending(task: JsonObject) -> JsonObject | None:
    status = task.get("status")
    if status == "completed":
        return {"result": task.get("result")}
    if status not in ("failed", "cancelled"):
        return None
    message = task.get("statusMessage") or f"The task ended as {status}."
    return {"error": task.get("error") or {"code": -32603, "message": message}}
