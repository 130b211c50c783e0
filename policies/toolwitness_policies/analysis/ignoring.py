"""The policy's `ignore` entries. What they remove is counted."""

from collections import Counter
from collections.abc import Iterable

from toolwitness_policies.declared.scope import absolute, within
from toolwitness_policies.hosts import host_matches
from toolwitness_policies.installed_paths import spelt_out
from toolwitness_policies.policy.model import IgnoreSection, Policy
from toolwitness_policies.report import Ignored
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import Effect, FileAccess, StateChange, Traffic


class Ignorer:
    def __init__(self, policy: Policy, setting: Setting) -> None:
        self._entries = policy.ignore
        self._setting = setting
        self._counts: Counter[int] = Counter()

    def keep(self, effects: Iterable[Effect]) -> list[Effect]:
        return [effect for effect in effects if not self._drops(effect)]

    def counted(self) -> tuple[Ignored, ...]:
        return tuple(
            Ignored(pattern=entry.path or entry.host or "", reason=entry.reason, count=count)
            for entry, count in ((e, self._counts[n]) for n, e in enumerate(self._entries))
        )

    def _drops(self, effect: Effect) -> bool:
        for number, entry in enumerate(self._entries):
            if self._matches(entry, effect):
                self._counts[number] += not isinstance(effect, FileAccess)
                return True
        return False

    def _matches(self, entry: IgnoreSection, effect: Effect) -> bool:
        if entry.host and isinstance(effect, Traffic):
            return host_matches([entry.host], effect.host, getattr(effect, "port", None))
        if not entry.path or not isinstance(effect, StateChange | FileAccess):
            return False
        as_written = entry.path.startswith(("*", "service:"))
        places = (absolute(path, self._setting) for path in spelt_out(entry.path, self._setting))
        patterns = [entry.path] if as_written else list(places)
        # The folder that is made to hold an ignored file goes with it.
        makes_room = isinstance(effect, StateChange) and effect.change == "created"
        holds_one = makes_room and any(within(pattern, [effect.path]) for pattern in patterns)
        return within(effect.path, patterns) or holds_one
