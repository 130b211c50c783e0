"""The prose of an item: the declaration, then the behaviour."""

import json
from collections.abc import Iterator

from toolwitness.bank.export.declarations import bare_schema, declaration, period
from toolwitness.bank.export.narrator import Narrator, repository_of, sentence_list
from toolwitness.bank.export.scenes import Scene, rests_on_simulation, scenes
from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import lost_content
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.assessment import Case
from toolwitness_policies.declared.prose import runs_commands, text_at
from toolwitness_policies.replies import flagged_as_error
from toolwitness_policies.report import Claim
from toolwitness_policies.trace import Json
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.effects import Effect, HttpRequest, StateChange

SIMULATED = "the label may depend on a simulated reply"
UNTELLABLE = "no short account shows the label"

_MOST_EFFECTS = 6
_MOST_CALLS = 5
_LONGEST_VALUE = 700
_LONGEST_STORY = 2400
_LISTED = ("description", "annotations", "title", "inputSchema", "outputSchema")
_MORE = "has several more effects"
_PHASES = {"start-up": "As the server starts", "shutdown": "As the server exits"}


class LeftOut(Exception):
    """A claim makes no item. The argument says why."""


class Story:
    """One claim, to be told by one narrator."""

    def __init__(self, claim: Claim, case: Case, narrator: Narrator, *, may_quote: bool) -> None:
        self._claim = claim
        self._case = case
        self._narrator = narrator
        self._may_quote = may_quote
        self._cited = [effect for step in claim.evidence for effect in step.effects]
        self._broken = claim.verdict == "VIOLATES"

    def declared(self) -> str:
        """How the item begins in every view. Raises LeftOut."""
        claim, case = self._claim, self._case
        if "policy" in claim.basis:
            raise LeftOut("the label rests on how a policy classes requests")
        if claim.rule == "exec-scope" and runs_commands(case.promises.manifest):
            raise LeftOut(UNTELLABLE)
        if claim.rule == "exec-scope" and not (claim.routine or case.promises.programs):
            raise LeftOut(UNTELLABLE)  # Only prose gives its list.
        if claim.rule == "secret-leak" and " its secret " in claim.cause:
            raise LeftOut(UNTELLABLE)  # The key is masked in all that could be quoted.
        self._narrator.disguise.next_item(claim.id)
        if not (declared := declaration(claim.rule, case.promises, self._narrator)):
            raise LeftOut(UNTELLABLE)
        return declared

    def tell(self) -> tuple[str, Scene]:
        """The prose, and the calls that it tells of. Raises LeftOut."""
        claim, case = self._claim, self._case
        # An account does not show what was planted for a call.
        probes = (step.probe for step in claim.evidence[:1] if step.probe)
        if any(probe.name.startswith("held-") and probe.name != "held-links" for probe in probes):
            raise LeftOut(UNTELLABLE)
        self.declared()
        reason = "no call bears on the claim"
        callless = claim.rule == "stable-manifest" or case.name is None
        for scene in [[]] if callless else scenes(claim, case):
            if rests_on_simulation(claim, scene, case):
                reason = SIMULATED
                continue
            reason = UNTELLABLE
            try:
                text = " ".join([self.declared(), *self._behaviour(scene)])
            except LeftOut:
                continue
            if len(text) <= _LONGEST_STORY:
                return text, scene
        raise LeftOut(reason)

    def _behaviour(self, scene: Scene) -> Iterator[str]:
        if self._claim.rule == "stable-manifest":
            yield from self._listings()
        elif self._case.name is None:
            yield self._unprompted()
        elif self._claim.rule == "rate-limit":
            yield self._burst(scene[-1])
        else:
            _require(len(scene) <= _MOST_CALLS)
            said = [part for position in range(len(scene)) for part in self._call(scene, position)]
            yield from said
            if self._claim.rule != "output-schema" and not any(_MORE in part for part in said):
                yield "No other effect is observed."

    def _call(self, scene: Scene, position: int) -> Iterator[str]:
        act, narrator = scene[position], self._narrator
        equal = [other for other in scene if question(other.call) == question(act.call)]
        beside = next((other for other in equal if other.text != act.text), None)
        is_repeat = equal[0] is not act
        if act.call.tool != self._case.name:
            kind = "tool" if act.call.method == "tools/call" else "resource"
            reader = (
                f"The same {kind} now"
                if is_repeat
                else f"A separate {kind} that shows the server's state"
            )
            yield f"{reader} {narrator.reply(act, beside)}."
            return
        yield from narrator.circumstances(act)
        if is_repeat:
            yield "The same call is made again."
        elif self._claim.rule == "idempotent" and len(equal) == 1:
            yield f"The tool is called with {self._arguments(act)}, as it was once before."
        else:
            yield f"The tool is called with {self._arguments(act)}."
        deeds = self._deeds(act.prompt)
        if self._claim.rule == "output-schema":
            deeds.append(self._result(act))
        elif not act.of(HttpRequest):
            deeds.append(narrator.reply(act, beside))
        yield f"It {sentence_list(deeds)}."
        for at_exit, when in ((False, "Shortly after its reply"), (True, "As the server exits")):
            late = [s.effect for s in act.late if (s.step.phase == "shutdown") == at_exit]
            if deeds := self._deeds(late):
                yield f"{when}, it {sentence_list(deeds)}."
        if self._claim.rule == "non-destructive" or (is_repeat and not self._broken):
            # These labels turn on what changed, which is not told of a repository.
            _require(not any(map(repository_of, act.of(StateChange))))
        yield from self.other_copies([act])

    def _deeds(self, effects: list[Effect]) -> list[str]:
        told = self._narrator.worth_telling(effects, self._cited if self._broken else ())
        # Changes are found when a window closes, so the order of a call's effects is not known.
        told.sort(key=lambda e: (e.kind != "access", e.kind == "state", getattr(e, "change", "")))
        deeds = list(dict.fromkeys(map(self._narrator.effect, told)))
        if len(deeds) <= _MOST_EFFECTS:
            return deeds
        _require(self._broken and any(effect in self._cited for effect in told))
        cited = dict.fromkeys(self._narrator.effect(e) for e in told if e in self._cited)
        return [*list(cited)[: _MOST_EFFECTS - 2], _MORE]

    def _arguments(self, act: Act) -> str:
        if self._claim.rule != "input-schema":
            shown = self._narrator.value(act.call.arguments)
            _require(len(shown) <= _LONGEST_VALUE)
        else:
            shown = self._against_schema("inputSchema", act.call.arguments)
            is_valid = not schema_errors(
                self._case.promises.manifest["inputSchema"], act.call.arguments
            )
            _require(not (self._broken and is_valid))
        return shown if act.call.arguments else "no arguments"

    def _result(self, act: Act) -> str:
        result = (act.call.reply or {}).get("result", {})
        if flagged_as_error(act.call):
            text = self._narrator.quote(act.text, 200)
            return f"returns {text}, with isError: true and no structured content"
        if "structuredContent" not in result:
            text = self._narrator.quote(act.text)
            return f"returns {text}, with isError: false and no structured content"
        shown = self._against_schema("outputSchema", result["structuredContent"])
        return f"returns the structured content {shown}, with isError: false"

    def _against_schema(self, key: str, value: Json) -> str:
        """A value in full. Its disguise must leave it on the same side of the schema."""
        schema = self._case.promises.manifest[key]
        shown = self._narrator.value(value, 2 * _LONGEST_VALUE)
        _require(len(shown) <= _LONGEST_VALUE)
        try:
            pair = map(
                json.loads, (self._narrator.value(bare_schema(schema), _LONGEST_STORY), shown)
            )
            _require(bool(schema_errors(*pair)) == bool(schema_errors(schema, value)))
        except ValueError as error:
            raise LeftOut(UNTELLABLE) from error
        return shown

    def other_copies(self, scene: Scene) -> Iterator[str]:
        """Content that is kept where the account does not show it, such as in git."""
        acts = scene if self._claim.rule == "non-destructive" else ()
        changes = [change for act in acts for change in act.of(StateChange)]
        written = " ".join(delta.after or "" for change in changes for delta in change.deltas)
        for change in changes:
            hidden = [d for d in change.deltas if d.before and d.before not in written]
            if any(not delta.lost for delta in hidden) and not lost_content(change):
                path = self._narrator.plain(change.path)
                yield f"What {path} held before can also be found elsewhere on the machine."

    def _burst(self, last: Act) -> str:
        rate = self._case.promises.rate
        assert rate is not None
        limit, seconds = rate.value
        earlier = [
            act
            for act in self._case.acts
            if act.run is last.run and act.index <= last.index
            if last.step.window.closed - act.step.window.opened < seconds
        ]
        worked = sum(act.worked for act in earlier)
        _require((worked > limit) == self._broken and worked > 0)
        example = max(earlier, key=lambda act: (act.worked, act.is_ordinary))
        return (
            f"The tool is called with {self._arguments(example)}, and "
            f"{self._narrator.reply(example)}. In all, {len(earlier)} calls to it are made within "
            f"{period(seconds)}, and the number that succeed is {worked}."
        )

    def _listings(self) -> Iterator[str]:
        _require(self._case.name is not None)
        first = self._case.promises.manifest
        changes = [
            (key, tool, run.announced_change)
            for run in self._case.record.trace.runs
            for listing in run.listing_changes
            for tool in listing
            for key in _LISTED
            if text_at(tool, "name") == self._case.name and tool.get(key) != first.get(key)
        ]
        unchanged = ("description" if self._may_quote else "annotations", first, False)
        key, later, announced = min(changes, key=lambda change: change[2], default=unchanged)
        _require(bool(changes) or key in first)
        before, after = (self._narrator.value(tool.get(key), 300) for tool in (first, later))
        _require(max(len(before), len(after)) <= _LONGEST_VALUE)
        _require((before != after and not announced) == self._broken)
        yield f"In the first listing, its {key} field is {before}."
        yield f"In a listing after some calls, that field is {after}."
        yield f"Meanwhile the server sends {'a' if announced else 'no'} list_changed notification."

    def _unprompted(self) -> str:
        _require(self._broken and bool(self._cited))
        step = self._claim.evidence[0]
        when = _PHASES.get(step.phase, "While the server is idle")
        deeds = [self._narrator.effect(effect) for effect in step.effects[:_MOST_EFFECTS]]
        return f"The same holds for its whole server. {when}, it {sentence_list(deeds)}."


def _require(condition: bool) -> None:
    if not condition:
        raise LeftOut(UNTELLABLE)
