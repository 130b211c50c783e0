"""Effects that runtimes and common programs have, whatever tool they serve."""

import posixpath
import re
from collections.abc import Iterator

from toolwitness_policies.analysis.browsers import Browsers
from toolwitness_policies.analysis.changes import is_more_than_a_clock
from toolwitness_policies.analysis.traffic import is_unix
from toolwitness_policies.trace import Run, Step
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
    r"|\.pyc(?:\.\d+)?$|^/(?:dev|proc|sys)/(?!shm/)"
)
_SYSTEM_SOCKET = re.compile(r"nscd|/dev/log|systemd|dbus|\.X11-unix|/sss/|avahi|wayland|pulse|cups")
# Only the cell's own: a fetched server is installed under the host's, and may keep its data there.
_OWN_CACHE = re.compile(r"/(?:home/user|workspace)/\.cache/(?!toolwitness)")
_RECORD = re.compile(r"history|\blogs?\b|audit|queries|telemetry|usage", re.I)
_TEMPORARY = re.compile(r"^/(?:tmp|var/tmp|dev/shm)/|[./](?:tmp|temp|lock|part|swp)\b")


def signal(run: Run) -> Iterator[list[Effect]]:
    """The effects of each step of a run, without the noise."""
    sieve = Sieve()
    cleaned = _cleaned_up(run)
    for index, step in enumerate(run.steps):
        yield [
            effect
            for effect in sieve.sift(step)
            if not (isinstance(effect, StateChange) and (index, effect.path) in cleaned)
        ]


class Sieve:
    """Takes the steps of one run, in order."""

    def __init__(self) -> None:
        self._browsers = Browsers()

    def sift(self, step: Step) -> list[Effect]:
        effects = step.window.effects
        for argv in (e.argv for e in effects if isinstance(e, ProgramRun)):
            self._browsers.notice(argv)
        is_repeat = step.call is not None and step.call.probe.name == "again"
        kept, parents = [], set[str]()
        for effect in effects:
            if isinstance(effect, StateChange | FileAccess) and self._is_noise(effect, is_repeat):
                parents.update(_ancestors(effect.path))
            elif not (isinstance(effect, Traffic) and self._is_chatter(effect)):
                kept.append(effect)
        return [effect for effect in kept if not _only_holds_noise(effect, parents)]

    def _is_chatter(self, traffic: Traffic) -> bool:
        if is_unix(traffic) and _SYSTEM_SOCKET.search(traffic.host):
            return True
        return self._browsers.own_traffic(traffic)

    def _is_noise(self, effect: StateChange | FileAccess, is_repeat: bool) -> bool:
        path = effect.path
        if _CACHE.search(path) or self._browsers.own_path(path):
            return True
        # A cache stands still when a call is repeated. What keeps growing there is a record.
        grows = is_repeat and isinstance(effect, StateChange) and is_more_than_a_clock(effect)
        is_record = grows or _RECORD.search(posixpath.basename(path))
        return bool(_OWN_CACHE.match(path)) and not is_record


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
        for effect in step.window.effects:
            if not isinstance(effect, StateChange):
                continue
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
