"""Tools: the experimental tasks of 2025-11-25."""

from toolwitness.client.revisions import META
from toolwitness.grade.recording import Exchange, Recording, dig, members
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import got, yields
from toolwitness.grade.rules.shapes import be, having, one_of
from toolwitness.grade.rules.sources import advertised, sent, show
from toolwitness.grade.rules.table import R2511, Need, each, given, in_context, must, only, should
from toolwitness.grade.scenarios.calling import runs_tasks
from toolwitness_policies.trace import Json

_PAGE = "basic/utilities/tasks#"
_TASKS = only(R2511)
_TERMINAL = ("completed", "failed", "cancelled")
_NEW_TASK = having(
    {
        "taskId": s.STRING,
        "status": one_of("working"),
        "createdAt": s.TIMESTAMP,
        "lastUpdatedAt": s.TIMESTAMP,
        "ttl": be("a number or null", lambda ttl: ttl is None or s.NUMBER(ttl) is True),
    }
)


def _task_of(exchange: Exchange) -> Json:
    return dig(exchange.params, "taskId")


def _ordinary(call: Exchange) -> object:
    return (call.finished and "task" not in call.result) or (
        "made a task" if call.finished else got(call)
    )


def _created(call: Exchange, recording: Recording) -> object:
    if not call.succeeded:
        return None
    if (problem := having({"task": _NEW_TASK})(call.result)) is not True:
        return f"got a result that {problem}"
    ids = [dig(each.result, "task", "taskId") for each in recording.labelled("task-create")]
    own = call.result["task"]["taskId"]
    return ids.count(own) == 1 or f"made a second task with the id {show(own)}"


def _stays_terminal(poll: Exchange, recording: Recording) -> object:
    ended = [
        status
        for earlier in recording.labelled("task-get", "task-cancel")
        if earlier.order < poll.order and _task_of(earlier) == _task_of(poll)
        if (status := dig(earlier.result, "status")) in _TERMINAL
    ]
    if not ended or not poll.finished:
        return None
    status = poll.result.get("status")
    return status == ended[0] or f"gave {show(status)} for a task that was {ended[0]}"


def _outcome_of_task(fetch: Exchange, recording: Recording) -> object:
    if not fetch.finished:
        return None
    for poll in recording.labelled("task-get"):
        if _task_of(poll) == _task_of(fetch) and dig(poll.result, "status") == "working":
            return "answered while the task was still working"
    related = having({META + "related-task": having({"taskId": one_of(_task_of(fetch))})})
    problem = having({"content": s.ARRAY, "_meta": related})(fetch.result)
    return problem is True or f"got a result that {problem}"


def _listed(page: Exchange, recording: Recording) -> object:
    polls = [each for each in recording.labelled("task-get") if _task_of(each) == page.about]
    if not all(poll.finished for poll in polls):
        return None
    tasks = [
        t for each in recording.labelled("task-list") for t in members(dig(each.result, "tasks"))
    ]
    return any(dig(task, "taskId") == page.about for task in tasks) or "leaves out a task"


def _cancelled(cancel: Exchange) -> object:
    if cancel.label == "task-cancel-again":
        return cancel.code == a.INVALID_PARAMS or f"of an ended task {got(cancel, 'error -32602')}"
    if cancel.code == a.INVALID_PARAMS:
        return None  # The task had ended by itself.
    status = dig(cancel.result, "status")
    return status == "cancelled" or (f"left it {show(status)}" if cancel.finished else got(cancel))


# fmt: off
RULES = [
    *given(Need(lambda r: not runs_tasks(r), "The server runs tasks."),
        must("task-ignored", _TASKS, _PAGE + "task-support-and-handling",
             "A server without tasks treats a call with `task` as any other call.",
             each(sent("{} with `task`", "task-ignored"), _ordinary))),
    *given(Need(runs_tasks, "The server does not run tasks."),
        must("task-required", _TASKS, _PAGE + "tool-level-negotiation",
             "A plain call of a tool that requires a task gets error -32601.",
             each(sent("{} without `task`", "task-omitted"),
                  yields(a.METHOD_NOT_FOUND, a.INVALID_REQUEST))),
        should("task-forbidden", _TASKS, _PAGE + "tool-level-negotiation",
               "A call with `task` of a tool that supports none gets error -32601.",
               each(sent("{} with `task`", "task-forbidden"), yields(a.METHOD_NOT_FOUND))),
        must("task-created", _TASKS, _PAGE + "task-status-lifecycle",
             "A new task is `working`, and has an id of its own, timestamps and a `ttl`.",
             in_context(sent("{} as a task", "task-create"), _created)),
        must("task-terminal", _TASKS, _PAGE + "task-status-lifecycle",
             "A task that has ended keeps its status.",
             in_context(sent("{}", "task-get"), _stays_terminal)),
        must("task-result", _TASKS, _PAGE + "result-retrieval",
             "`tasks/result` waits for the task's end, and gives the call's result with its id.",
             in_context(sent("{}", "task-result"), _outcome_of_task)),
        *given(advertised("tasks", "list"),
            must("task-listed", _TASKS, _PAGE + "task-listing",
                 "A task that `tasks/get` knows is in `tasks/list`.",
                 in_context(sent("{}", "task-list"), _listed))),
        *given(advertised("tasks", "cancel"),
            must("task-cancel", _TASKS, _PAGE + "task-cancellation",
                 "Cancelling marks a running task cancelled, and gets -32602 for an ended one.",
                 each(sent("{}", "task-cancel", "task-cancel-again"), _cancelled))),
        must("task-unknown", _TASKS, _PAGE + "protocol-errors",
             "An unknown task id or cursor gets error -32602.",
             each(sent("{} with an invented value", "task-unknown"), yields(a.INVALID_PARAMS)))),
]
# fmt: on
