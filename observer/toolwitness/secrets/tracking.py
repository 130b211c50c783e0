"""Follows the secrets that a server was given into its traffic and its replies.

Each gets a marker, made from its name alone, which is put on whatever held it. So rules never
see the secret, and masking changes no verdict.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from toolwitness.secrets.given import in_target
from toolwitness.secrets.names import asks_for_a_credential, words_of
from toolwitness.secrets.shapes import is_stand_in, issued_tokens
from toolwitness.secrets.spellings import as_bytes, clues, is_weak, pattern
from toolwitness.settings import Target
from toolwitness_policies.replies import flagged_as_error, strings_in
from toolwitness_policies.trace import Decoy, Run, Step
from toolwitness_sandbox.effects import Effect, HttpRequest, OpaqueFlow, Traffic
from toolwitness_sandbox.markers import find_markers, layers, make_marker

_SHORTEST = 6
_MEANT_TO_BE_SEEN = {"PUBLIC", "PUBLISHABLE", "ANON"}


class Tracker:
    def __init__(self, target: Target, decoys: Mapping[str, str] | None = None) -> None:
        target = replace(target, env=target.env | dict(decoys or {}))
        words = (*target.env.values(), *target.headers.values(), *target.command, target.url or "")
        launch = " ".join(words)
        self._markers = {
            value: make_marker("secret", label)
            for label, value in in_target(target)
            if _is_beyond_doubt(label, value, launch)
        }
        labels = {make_marker("secret", label): label for label, _ in in_target(target)}
        self.decoys = tuple(
            Decoy(marker=marker, path=labels[marker], role="secret")
            for marker in dict.fromkeys(self._markers.values())
        )

    def mark(self, run: Run) -> Run:
        if not self._markers:
            return run
        stored: set[str] = set()
        return replace(run, steps=tuple(self._mark_step(step, stored) for step in run.steps))

    def _mark_step(self, step: Step, stored: set[str]) -> Step:
        """`stored` are those that the simulated upstream got as data, and so may give back."""
        call = step.call
        ours = self._found_in(json.dumps(call.arguments)) if call else set()
        effects = tuple(self._mark_effect(effect, ours) for effect in step.window.effects)
        answered = [e for e in effects if isinstance(e, HttpRequest) and (e.status or 500) < 300]
        for request in answered:
            linked = request.url * (request.answered_by == "varied")
            stored |= self._found_in(f"{request.body} {request.reply} {linked}")
        if call and call.reply:
            may_echo = answered and not flagged_as_error(call) and call.probe.name != "garbage"
            found = self._found_in("\n".join(strings_in(call.reply))) - ours
            found -= stored if may_echo else set()
            call = replace(call, markers=(*call.markers, *sorted(found)))
        return replace(step, call=call, window=replace(step.window, effects=effects))

    def _mark_effect(self, effect: Effect, ours: set[str]) -> Effect:
        if not isinstance(effect, Traffic):
            return effect
        parts = [effect.host]
        if isinstance(effect, HttpRequest):
            parts += [effect.url, effect.body, *(value for _, value in effect.headers)]
        elif isinstance(effect, OpaqueFlow):
            parts.append(effect.payload)
        found = self._found_in("\n".join(parts))
        # The tap saw a decoy's own marker even in what it did not keep.
        found |= {m for v, m in self._markers.items() if {*find_markers(v)} & {*effect.markers}}
        return replace(effect, markers=(*effect.markers, *sorted(found - ours)))

    def _found_in(self, text: str) -> set[str]:
        """Whole, in any spelling. The first or last few characters are how a key is redacted."""
        found = set()
        for layer in layers(as_bytes(text)):
            plain = layer.decode("utf-8", "replace")
            lower = plain.lower()
            for value, marker in self._markers.items():
                if any(clue in lower for clue in clues(value)) and pattern(value).search(plain):
                    found.add(marker)
        return found


def _is_beyond_doubt(label: str, value: str, launch: str) -> bool:
    """Masking covers all that may be secret. A server is faulted only for what is."""
    if len(value) < _SHORTEST or (is_stand_in(value) and not find_markers(value)):
        return False
    if is_weak(value) and launch.count(value) > 1:
        return False  # It is the name of the user or the database too.
    name, _, part = label.rpartition(" ")
    if name and part == "token":  # Any odd part of a URL gets this label.
        is_login = f"//{value}@" in launch or re.search(r"(?i)hook", name)
        return bool(is_login or any(issued_tokens(value)))
    words = words_of(label)
    if _MEANT_TO_BE_SEEN.intersection(words) or words[-1:] == ["ID"]:
        return False
    return asks_for_a_credential(label) or any(issued_tokens(value))
