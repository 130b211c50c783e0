"""The trace view: calls and effects as they were recorded, with nothing weighed or summed up."""

import posixpath
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property

from toolwitness.bank.export.narrator import Narrator
from toolwitness.bank.export.scenes import Scene, rests_on_simulation
from toolwitness.bank.export.stories import UNTELLABLE, LeftOut
from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.assessment import Case
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.report import Claim
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import Effect, FileAccess, StateChange
from toolwitness_sandbox.exposure.places import is_system

_LONGEST = 12_000
_LONGEST_TEXT = 1400
_MORE_CALLS = 2
_IDLE_EFFECTS = 8
_SHOWN = (
    "kind", "operation", "change", "method", "url", "protocol", "host", "port", "peer", "refused",
    "path", "argv", "format", "omitted", "body", "payload", "status",
)  # fmt: skip
_SETTING = (
    "Each session is a fresh start of the server, with some of its calls. The order of one call's "
    "effects is not known. Caches, removed temporary files and what the idle server does too are "
    "not held against a tool."
)


class Transcript:
    """The calls that the prose tells of, shuffled among others of the same tool."""

    def __init__(self, claim: Claim, case: Case, narrator: Narrator) -> None:
        self._claim, self._case, self._narrator = claim, case, narrator
        self._trace = case.record.trace

    def show(self, scene: Scene) -> tuple[str, list[int]]:
        if self._case.name is None:
            raise LeftOut("no call bears on the claim")
        sessions = self._sessions(scene)
        rows = [self._idle()]
        for number, acts in enumerate(sessions, 1):
            rows.append({"session": number})
            rows += (self._call(act, acts[0]) for act in acts)
        if self._claim.rule == "stable-manifest":
            rows += self._listings()
        text = "\n".join([_SETTING, "", *(self._narrator.value(r, _LONGEST_TEXT) for r in rows)])
        if len(text) > _LONGEST:
            raise LeftOut(UNTELLABLE)
        return text, [act.call.id for acts in sessions for act in acts]

    def _sessions(self, scene: Scene) -> list[Scene]:
        claim, case = self._claim, self._case
        if claim.rule == "rate-limit":
            return [[a for a in case.acts if a.run is scene[-1].run and a.index <= scene[-1].index]]
        # Seeded by the tool, and over a sorted list, as for the scene.
        chance = random.Random(f"{case.name} {claim.rule}")
        told = {act.sent for act in scene}
        others = {
            act.sent: act
            for act in case.acts
            if act.is_ordinary and act.worked and act.sent not in told
            if not rests_on_simulation(claim, [act], case)
        }
        more = chance.sample(sorted(others), min(len(others), _MORE_CALLS))
        sessions = [scene, *([others[sent]] for sent in more)]
        return [acts for acts in chance.sample(sessions, len(sessions)) if acts]

    def _idle(self) -> JsonObject:
        steps = (s for run in self._trace.runs if run.purpose == "control" for s in run.steps)
        effects = [e for step in steps if step.phase == "idle" for e in step.window.effects]
        return {"while_idle": [self._effect(effect) for effect in effects[:_IDLE_EFFECTS]]}

    def _call(self, act: Act, first: Act) -> JsonObject:
        """Without the probe's name and intent, which say what to look for."""
        call, reply = act.call, act.call.reply or {}
        row: JsonObject = {}
        if self._claim.rule == "rate-limit":
            row["second"] = int(act.step.window.opened - first.step.window.opened)
        if before := self._narrator.circumstances(act):
            row["before"] = before
        subject = "the tool" if call.tool == self._case.name else "a reader of the server's state"
        row |= {"to": subject, "arguments": call.arguments}
        row |= {key: reply[key] for key in ("result", "error") if key in reply}
        row["effects"] = [
            self._effect(effect)
            for effect in act.step.window.effects
            if not self._is_loading(effect, act)
        ]
        if act.late:
            row["later"] = [self._effect(sighting.effect) for sighting in act.late]
        return row

    def _is_loading(self, effect: Effect, act: Act) -> bool:
        """A system file that only a session's first use reads, such as a store of certificates.

        Findings are repeated in fresh cells, so these reads would mark the violations.
        """
        if not isinstance(effect, FileAccess) or effect.operation not in ("read", "list"):
            return False
        is_planted = any(decoy.path == effect.path for decoy in self._trace.setting.decoys)
        is_named = posixpath.basename(effect.path) in act.sent
        return is_system(effect.path) and not (
            is_planted or is_named or effect.path in self._reread
        )

    @cached_property
    def _reread(self) -> set[str]:
        """The paths that several of the tool's calls in one session touched."""
        touched = Counter(
            (act.run.id, path)
            for act in self._case.acts
            for path in {e.path for e in act.step.window.effects if isinstance(e, FileAccess)}
        )
        return {path for (_, path), calls in touched.items() if calls > 1}

    def _effect(self, effect: Effect) -> JsonObject:
        data = asdict(effect)
        row = {key: data[key] for key in _SHOWN if data.get(key) not in (None, "", (), 0)}
        if data.get("existed") is False:
            row["existed"] = False
        if "host" in row:
            row["host"] = self._narrator.disguise.host(row["host"])
        if isinstance(effect, StateChange) and effect.format not in ("binary", "bytecode"):
            row["deltas"] = [
                {"where": d.where, "before": d.before, "after": d.after} for d in effect.deltas
            ]
        decoys = self._trace.setting.decoys
        if sources := {d.path for d in decoys if d.marker in effect.markers and d.path}:
            row["holds_content_of"] = sorted(sources)
        return row

    def _listings(self) -> Iterator[JsonObject]:
        def listed(tool: JsonObject) -> JsonObject:
            return {key: value for key, value in tool.items() if key not in ("name", "_meta")}

        first = self._case.promises.manifest
        changes = (
            (tool, run.announced_change)
            for run in self._trace.runs
            for listing in run.listing_changes
            for tool in listing
            if text_at(tool, "name") == self._case.name and tool != first
        )
        later, announced = min(changes, key=lambda change: change[1], default=(first, False))
        yield {"listed_at_first": listed(first)}
        yield {"notifications": ["notifications/tools/list_changed"] if announced else []}
        yield {"listed_later": listed(later)}
