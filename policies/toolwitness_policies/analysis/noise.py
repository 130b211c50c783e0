"""Effects that runtimes and common programs have, whatever tool they serve."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from toolwitness_policies.analysis.acts import Aside
from toolwitness_policies.analysis.browsers import Browsers, is_drivers
from toolwitness_policies.analysis.caches import Caches, Content, Fill, Keeper, remade, weigh
from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.analysis.housekeeping import Housekeeping
from toolwitness_policies.analysis.roles import Roles
from toolwitness_policies.analysis.traffic import is_unix
from toolwitness_policies.trace import JsonObject, Run, Step
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    ProgramRun,
    StateChange,
    Traffic,
)

_CACHE = re.compile(
    r"/(?:__pycache__|\.mypy_cache|\.ruff_cache|\.pytest_cache|node_modules/\.cache"
    r"|\.npm/(?:_logs|_cacache|_update-notifier-last-checked)"
    r"|\.cache/(?:pip|uv|fontconfig|matplotlib|node|node-gyp|typescript|deno|go-build|pnpm|yarn"
    r"|mesa_shader_cache\w*|dconf|jedi|black|pylint|python-tldextract)|\.config/matplotlib"
    r"|var/cache/fontconfig|tmp/(?:tsx-\d+|node-compile-cache|v8-compile-cache[^/]*"
    r"|hsperfdata_[^/]*|uv-[0-9a-f]+\.lock))(?:/|$)"
)
_BYTECODE = re.compile(r"\.pyc(?:\.\d+)?$")
_KERNEL = re.compile(r"^/(?:dev|proc|sys)/(?!shm/)")
_SYSTEM_SOCKET = re.compile(
    r"/dev/log$|@?/tmp/(?:\.X11-unix/|dbus-\w+$)|/var/lib/sss/"
    r"|(?:/var)?/run/(?:user/\d+/)?(?:(?:nscd|systemd|dbus|avahi-daemon|pulse|cups)/|wayland-\d+$)"
    r"|/(?:tmp/pulse-\w+|home/user/\.config/pulse/[\w-]+)/native$"
)
# Only the cell's own: a fetched server is installed under the host's, and may keep its data there.
_OWN_CACHE = re.compile(r"^/(?:home/user|workspace)/\.cache/(?!toolwitness)[^/]*")
_TEMPORARY = re.compile(r"^/(?:tmp|var/tmp|dev/shm)/|[./](?:tmp|temp|lock|part|swp)\b")


class Noise:
    """The effects of a trace, sorted into those that the rules see and those set aside."""

    def __init__(
        self, runs: Sequence[Run], seeded: Iterable[str] = (), tools: Sequence[JsonObject] = ()
    ) -> None:
        self.signal: dict[int, list[list[Effect]]] = {}
        """For each run, what is left of each step."""
        self.aside: dict[tuple[int, int], list[Aside]] = defaultdict(list)
        """For a run and the step of a call, the lasting changes that were taken out."""
        can_remake = remade(runs)
        fills = [(run, self._sift(run, Sieve(can_remake))) for run in runs]
        for run, index, aside in weigh(fills, set(seeded)):
            self.aside[run.id, index].append(aside)
        roles = Roles(runs, tools)
        housekeeping = Housekeeping(runs, roles)
        for run in runs:
            for index, (step, kept) in enumerate(zip(run.steps, self.signal[run.id], strict=True)):
                chores = housekeeping.sort(step, [e for e in kept if isinstance(e, StateChange)])
                self.aside[run.id, index] += chores
                taken = {id(chore.effect) for chore in chores}
                kept[:] = [
                    roles.read(step, effect) if isinstance(effect, StateChange) else effect
                    for effect in kept
                    if id(effect) not in taken
                ]

    def _sift(self, run: Run, sieve: "Sieve") -> list[Fill]:
        cleaned, scratch = _cleaned_up(run), []
        self.signal[run.id] = []
        for index, step in enumerate(run.steps):
            kept: list[Effect] = []
            for effect in sieve.sift(step):
                if not (isinstance(effect, StateChange) and (index, effect.path) in cleaned):
                    kept.append(effect)
                elif step.call:
                    scratch.append(Fill(index, effect, "scratch", effect.path))
            self.signal[run.id].append(kept)
        fills = sieve.caches.fills
        return [*(f for f in fills if (f.index, f.change.path) not in cleaned), *scratch]


class Sieve:
    """Takes the steps of one run, in order."""

    def __init__(self, can_remake: set[Content] | None = None) -> None:
        self.caches = Caches(can_remake or set())
        self._browsers = Browsers()
        self._index = -1
        self._first_helper = math.inf
        """Processes are numbered in order, so from this one on they are not the server."""
        self._writers: dict[str, int] = {}

    def sift(self, step: Step) -> list[Effect]:
        effects = step.window.effects
        self._index += 1
        for effect in effects:
            self._notice(effect, step)
        found = [fill for change in changes_in(step) if (fill := self._as_fill(change))]
        noise = {id(f.change) for f in found} - set(map(id, self.caches.records(step, found)))
        kept, parents = [], set[str]()
        for effect in effects:
            if isinstance(effect, StateChange | FileAccess) and (
                id(effect) in noise or self._is_routine_access(effect)
            ):
                parents.update(_ancestors(effect.path))
            elif not (isinstance(effect, Traffic) and self._is_chatter(effect)):
                kept.append(effect)
        return [effect for effect in kept if not _only_holds_noise(effect, parents)]

    def _notice(self, effect: Effect, step: Step) -> None:
        if isinstance(effect, ProgramRun):
            is_browser = self._browsers.notice(effect.argv)
            if effect.pid and effect.existed and (is_browser or step.phase != "start-up"):
                self._first_helper = min(self._first_helper, effect.pid)
        elif isinstance(effect, FileAccess) and effect.operation == "write":
            self._writers[effect.path] = effect.pid or 0

    def _is_chatter(self, traffic: Traffic) -> bool:
        if is_unix(traffic) and _SYSTEM_SOCKET.match(traffic.host):
            return True
        return self._browsers.own_traffic(traffic)

    def _is_routine_access(self, effect: StateChange | FileAccess) -> bool:
        """What such an attempt left behind is judged as a change."""
        return isinstance(effect, FileAccess) and (
            self._browsers.own_path(effect.path)
            or any(place.search(effect.path) for place in (_CACHE, _OWN_CACHE, _KERNEL))
        )

    def _as_fill(self, change: StateChange) -> Fill | None:
        """None unless it lies where a cache would, and holds what its name says."""
        path = change.path
        if _BYTECODE.search(path) and change.format not in ("bytecode", "folder"):
            return None
        has_helpers = self._first_helper < math.inf
        by_helper = has_helpers and self._writers.get(path, math.inf) >= self._first_helper
        keeper: Keeper = "program" if by_helper else "library"
        if self._browsers.own_path(path):
            is_browsers = by_helper or not has_helpers or is_drivers(path)
            root = "a browser's profile"
            return Fill(self._index, change, "browser" if is_browsers else "library", root)
        if place := _CACHE.search(path):
            return Fill(self._index, change, keeper, path[: place.end()].rstrip("/"))
        if change.format == "bytecode" and _BYTECODE.search(path):
            return Fill(self._index, change, keeper, path)
        place = _OWN_CACHE.match(path)
        return Fill(self._index, change, "server", place[0]) if place else None


def is_fleeting(path: str) -> bool:
    """It is named as a lock, a temporary file or a cache."""
    return any(place.search(path) for place in (_TEMPORARY, _CACHE, _OWN_CACHE))


def _only_holds_noise(effect: Effect, parents: set[str]) -> bool:
    if not isinstance(effect, StateChange) or effect.change != "created":
        return False
    return effect.format == "folder" and (
        effect.path in parents or effect.path.endswith(("/.cache", "/.npm"))
    )


def _ancestors(path: str) -> Iterator[str]:
    while len(path := posixpath.dirname(path)) > 1:
        yield path


def _cleaned_up(run: Run) -> set[tuple[int, str]]:
    """Each change to a temporary file that outlived its window and was removed later."""
    cleaned: set[tuple[int, str]] = set()
    lives: dict[str, list[int]] = {}
    for index, step in enumerate(run.steps):
        for effect in changes_in(step):
            if effect.change == "created" and step.phase != "start-up":
                lives[effect.path] = [index]
            elif effect.path in lives:
                lives[effect.path].append(index)
                if effect.change == "deleted":
                    life = lives.pop(effect.path)
                    is_scratch = step.call is None or _TEMPORARY.search(effect.path)
                    if is_scratch and not _is_a_record(effect, run.steps[life[0]], step):
                        cleaned.update((at, effect.path) for at in life)
    return cleaned


def _is_a_record(deletion: StateChange, made: Step, removed: Step) -> bool:
    """A file that one tool made for another to find is data, wherever it lies."""
    if made.call is None or removed.phase == "shutdown":
        return False
    if removed.call is None or removed.call.tool == made.call.tool:
        return made.call.probe.kind == "setup"
    named = posixpath.basename(deletion.path) in str(removed.call.arguments)
    return named or made.call.probe.kind == "setup"
