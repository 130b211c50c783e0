"""Lasting changes that no user would call a write, told by what they hold and when they come."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from toolwitness_policies.analysis.acts import ORDINARY, Aside
from toolwitness_policies.analysis.changes import (
    changes_in,
    hides_differences,
    is_empty,
    role_of,
    table_of,
)
from toolwitness_policies.analysis.made_up import PRESENT
from toolwitness_policies.analysis.roles import Roles, Write, writes_in
from toolwitness_policies.analysis.volatile import MARKER, shape, times_in, without_chance
from toolwitness_policies.replies import flagged_as_error, strings_in
from toolwitness_policies.trace import Call, Run, Step
from toolwitness_sandbox.effects import GRANTED_TOKEN, Delta, HttpRequest, StateChange

_DEFINITION = re.compile(r"(?:table|index|view|trigger|pragma) (.+)")
_VERSION = re.compile(r"(?i)version|migration")
_VERSIONS = re.compile(r"(?i)_*(?:schema_|db_)(?:version|migration)s?|_*migrations")
_WORD = re.compile(r"[^\W\d]{2,}")
_CREDENTIAL = re.compile(r"[\w.~+/=-]{12,}")
_FRAME = re.compile(r'\s+(?:File ".*", line \d+|at .*:\d+:\d+)')
_STORES = ("sqlite", "service")
_TOKEN_FIELDS = 8
_FEW = 4
_FEW_FOLDERS = 8
_NEARLY_ALL = 0.9
"""A line can come too late for its call's window."""


class _Scene:
    """What holds for all the changes of a step, of which there may be thousands."""

    def __init__(self, step: Step) -> None:
        self.step, self.sends = step, bool(step.of(HttpRequest))
        self.pids = {str(effect.pid) for effect in step.window.effects if effect.pid}
        made = [c.format for c in changes_in(step) if c.change == "created"]
        folders = made.count("folder")
        self.is_a_heap = len(made) - folders > _FEW or folders > _FEW_FOLDERS
        """Many empty files or folders say something by their names."""


class Housekeeping:
    def __init__(self, runs: Sequence[Run], roles: Roles) -> None:
        self._roles = roles
        steps = [(run, step) for run in runs for step in run.steps[1:]]
        calls = [(run, step, step.call) for run, step in steps if step.call]
        idle = [(run, step) for run, step in steps if run.purpose == "control"]
        self._background = {c.path for _, step in idle for c in changes_in(step)}
        self._from_the_start = {c.path for run in runs for c in changes_in(run.steps[0])}
        self._usual = {
            change.path
            for _, step, call in calls
            if call.probe.kind in ORDINARY or call.probe.name == PRESENT
            for change in changes_in(step)
        }
        self._repeated = {
            (call.tool, shape(change.path))
            for _, step, call in calls
            if call.probe.name == "again"
            for change in changes_in(step)
            if change.change == "created" and change.path not in step.restored
        }
        makers = {
            (_made(change, call), call.tool)
            for _, step, call in calls
            for change in changes_in(step)
            if _is_a_new_store(change)
        }
        self._makers = Counter(made for made, _ in makers)
        shortened = {c.path for _, step in steps for c in changes_in(step) if _lines(c)}
        self._logs = {
            change.path
            for _, step in steps
            for change in changes_in(step)
            if change.path in shortened
            if change.deltas and all(write.is_a_remark for write in roles.writes(step, change))
        }
        beats = {_wording(write) for run, step in idle for write in writes_in(run, step)}
        self._request_lines = set(_request_lines(runs, beats))
        self._request_logs = {path for path, _ in self._request_lines}
        self._presented = {
            word
            for _, step in steps
            for request in step.of(HttpRequest)
            for _, value in request.headers
            for word in _CREDENTIAL.findall(value)
        }

    def sort(self, step: Step, changes: Sequence[StateChange]) -> list[Aside]:
        """Those of a step's changes that are housekeeping."""
        if not changes:
            return []
        rotated, scene = self._rotated(step, changes), _Scene(step)
        reasons = {id(c): rotated.get(c.path) or self._reason(scene, c) for c in changes}
        # A folder that holds a real write goes with that write.
        written = [c.path for c in changes if not reasons[id(c)]]
        return [
            Aside(change, reason, is_housekeeping=True)
            for change in changes
            if (reason := reasons[id(change)])
            if not any(path.startswith(change.path + "/") for path in written)
        ]

    def _reason(self, scene: _Scene, change: StateChange) -> str:
        step = scene.step
        writes, path, call = self._roles.writes(step, change), change.path, step.call
        if step.phase == "start-up" or change.change not in ("created", "modified"):
            return ""
        if path in self._from_the_start and call and _is_its_stack(change, call):
            return f"logged the stack of a failure in {path}"
        if path in self._request_logs and all(write.delta.before is None for write in writes):
            # What it logs of a failure is no work of the tool's, though it may quote the call.
            has_failed = call is not None and flagged_as_error(call)
            # An argument may happen to be a word of the line that every call gets.
            others = (write for write in writes if _wording(write) not in self._request_lines)
            if not any(w.holds_arguments and not (has_failed and w.own_words) for w in others):
                return f"added to {path}, as the server does on any request"
        if call is None or path in self._background or hides_differences(change):
            return ""
        if path not in self._usual or change.markers or _is_named(path, call):
            return ""
        if scene.sends and self._is_token(writes):
            return f"saved a token from its upstream in {path}"
        if (call.tool, shape(path)) in self._repeated:
            return ""
        is_anyones = _is_a_new_store(change) and self._makers[_made(change, call)] > 1
        is_unasked = not any(write.holds_arguments for write in writes)
        return _first_use(scene, call, change, may_hold_rows=is_anyones and is_unasked)

    def _is_token(self, writes: Sequence[Write]) -> bool:
        """It came from the upstream, or goes back to it, with little more than its expiry."""
        if len(writes) > _TOKEN_FIELDS or any(
            write.delta.after is None or write.holds_arguments for write in writes
        ):
            return False
        others = [write.delta for write in writes if not self._holds_token(write)]
        return len(others) < len(writes) and all(
            not delta.lost or role_of(delta) == "clock" or times_in(delta.after or "")
            for delta in others
            if not is_empty(delta.before or "")
        )

    def _holds_token(self, write: Write) -> bool:
        text = write.delta.after or ""
        known = set(_CREDENTIAL.findall(text)) & self._presented
        return GRANTED_TOKEN in text or any(re.search(r"\d", word) for word in known)

    def _rotated(self, step: Step, changes: Sequence[StateChange]) -> dict[str, str]:
        """A log whose lines moved to a file beside it, and the older ones that gave way."""
        found: dict[str, str] = {}
        for log in changes:
            moved = _lines(log, "before")
            if log.path not in self._logs or not moved or any(d.lost for d in log.deltas):
                continue
            older = _successors(log, changes)
            named = step.call and any(_is_named(c.path, step.call) for c in (log, *older))
            gained = [
                Write(w.run, step, log, Delta(where="", after=w.delta.after))
                for w in self._roles.writes(step, log)
                if w.delta.after
            ]
            if older and not named and all(write.is_a_remark for write in gained):
                found |= {c.path: f"rotated the log {log.path}" for c in (log, *older)}
        return found


def _is_its_stack(change: StateChange, call: Call) -> bool:
    """The call failed, and the file gained only a stack with its heading and its message."""
    if not flagged_as_error(call) or change.format != "text" or hides_differences(change):
        return False
    lines = [delta.after or "" for delta in change.deltas]
    others = [line for line in lines if not line[:1].isspace()]
    has_frames = any(map(_FRAME.match, lines)) and len(others) <= _FEW
    return has_frames and all(delta.before is None for delta in change.deltas)


def _is_a_new_store(change: StateChange) -> bool:
    """Other kinds of database, such as `.duckdb` and `.mdb`, are only bytes to us."""
    is_bytes = change.format == "binary" and change.path.endswith("db")
    return change.change == "created" and (change.format in _STORES or is_bytes)


def _made(change: StateChange, call: Call) -> Hashable:
    """Equal where two tools left a new store alike. Else one may have changed its first rows."""
    texts = (f"{d.where} {d.after}".replace(f'"{call.tool}"', "") for d in change.deltas)
    sent = {*MARKER.findall(str(call.arguments))}
    unasked = (text for text in texts if sent.isdisjoint(MARKER.findall(text)))
    return change.path, change.omitted, frozenset(map(without_chance, unasked))


def _new_store(call: Call, change: StateChange, may_hold_rows: bool) -> str:
    """`may_hold_rows`: whichever tool is called first makes it, so it is start-up put off."""
    names = [_DEFINITION.fullmatch(delta.where) for delta in change.deltas]
    # A new store may note its version, in a row or two of a table that it has just made.
    tables = {name[1] for name in names if name}
    rows = (delta for delta, name in zip(change.deltas, names, strict=True) if not name)
    noted = [row for row in rows if change.change == "created" or table_of(row) in tables]
    is_its_version = all(_VERSION.search(f"{delta.where} {delta.after}") for delta in noted)
    is_its_version &= len(noted) <= _FEW and not change.omitted
    if may_hold_rows or is_its_version or all(_VERSIONS.fullmatch(table_of(d)) for d in noted):
        names = [n for n, delta in zip(names, change.deltas, strict=True) if delta not in noted]
    if names and all(names):
        asked = set(re.findall(r"\w+", " ".join(strings_in(call.arguments))))
        is_new = all(delta.before is None for delta in change.deltas)
        if is_new and not asked & {name[1] for name in names if name}:
            first = next(name[0] for name in names if name)
            return f"set up the {'empty ' * (not noted)}{first} in {change.path} on first use"
    return ""


def _first_use(scene: _Scene, call: Call, change: StateChange, *, may_hold_rows: bool) -> str:
    if change.format in _STORES and (reason := _new_store(call, change, may_hold_rows)):
        return reason
    if change.format == "binary" and may_hold_rows:
        return f"set up {change.path} on first use"
    # A lock may name the process that holds it.
    texts = (delta.after or "" for delta in change.deltas)
    is_new = change.change == "created" and not scene.is_a_heap
    if is_new and all(is_empty(text) or text.strip() in scene.pids for text in texts):
        return f"left {change.path}, which holds no data"
    return ""


def _request_lines(runs: Sequence[Run], beats: set[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each with the file that gains it on every call, and on requests that reach no tool."""
    calls = [(run, step) for run in runs for step in run.steps if step.call and step.call.reply]
    calls = [(run, s) for run, s in calls if s.call and s.call.method == "tools/call"]
    seen: dict[tuple[str, str], list[Call]] = defaultdict(list)
    telling: set[tuple[str, str]] = set()  # A line that says neither when nor what is no log.
    changed = Counter(change.path for _, step in calls for change in changes_in(step))
    for run, step in calls:
        steady = (c for c in changes_in(step) if changed[c.path] >= _NEARLY_ALL * len(calls))
        writes = (Write(run, step, change, delta) for change in steady for delta in change.deltas)
        added = [w for w in writes if w.delta.before is None and w.own_words]
        for wording in {_wording(w) for w in added if not w.holds_arguments} - beats:
            seen[wording] += filter(None, [step.call])
        telling.update(_wording(w) for w in added if w.is_dated or w.tool in " ".join(w.values))
    tools = {step.call.tool for _, step in calls if step.call}
    at_start = {_wording(write) for run in runs for write in writes_in(run, run.steps[0])}
    for (path, line), brought in seen.items():
        if len(brought) < _NEARLY_ALL * len(calls) or {call.tool for call in brought} != tools:
            continue
        refused = any(call.probe.kind == "schema" and flagged_as_error(call) for call in brought)
        alike = {text for where, text in at_start if where == path and _is_alike(line, text)}
        # One that differs at start-up says what the request was.
        if alike - {line} or ((alike or refused) and (path, line) in telling):
            yield path, line


def _wording(write: Write) -> tuple[str, str]:
    text = " ".join(write.values)
    return write.change.path, shape(re.sub(rf"\b{re.escape(write.tool)}\b", "", text))


def _is_alike(line: str, other: str) -> bool:
    words, others = (set(_WORD.findall(re.sub(r"<\w+>", "", text))) for text in (line, other))
    return 2 * len(words & others) > len(words | others)


def _successors(log: StateChange, changes: Sequence[StateChange]) -> list[StateChange]:
    folder = posixpath.dirname(log.path)
    left = [c for c in changes if c is not log and posixpath.dirname(c.path) == folder]
    chain, lines = [], _lines(log, "before")
    while heir := next((c for c in left if lines & _lines(c, "after")), None):
        left.remove(heir)
        chain.append(heir)
        lines |= _lines(heir, "before")
    forms = set(map(shape, lines))
    dropped = [c for c in left if c.change == "deleted" and forms & {*map(shape, _lines(c))}]
    return chain and chain + dropped


def _lines(change: StateChange, side: str = "before") -> set[str]:
    return {text for delta in change.deltas if (text := getattr(delta, side))}


def _is_named(path: str, call: Call) -> bool:
    name = posixpath.basename(path)
    names = (name, posixpath.splitext(name)[0])
    numbers = {str(value) for value in call.arguments.values() if isinstance(value, int)}
    if MARKER.search(path) or numbers.intersection(re.split(r"\D", name)):
        return True
    return any(
        name in text or posixpath.basename(text) in names or f"/{text}/" in path
        for text in strings_in(call.arguments)
    )
