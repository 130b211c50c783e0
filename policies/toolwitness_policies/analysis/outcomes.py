"""Did a call work? It succeeded, was refused, or is unclear.

A valid call must show something: an effect, data, or a reply that the tool's failing calls do not
get. A crafted call is then held against the valid calls that worked.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from toolwitness_policies.analysis.acts import Act, Outcome
from toolwitness_policies.analysis.deeds import Deeds, carries, felt_later, kind_of
from toolwitness_policies.analysis.likeness import Gist, is_message, likeness
from toolwitness_policies.analysis.wording import carries_on, complains, failed_for_all
from toolwitness_policies.declared.scope import within
from toolwitness_policies.replies import is_turned_down, result_of
from toolwitness_policies.subjects import gave_a_prompt, is_tool
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.effects import FileAccess, HttpRequest, ProgramRun, StateChange, Traffic

_UPSTREAM_FAULTS = ("error", "reset", "garbage")
_MAX_KNOWN = 12
_MANY = 3


def settle(
    trace: Trace, by_tool: Mapping[str, Sequence[Act]], by_run: Mapping[int, Sequence[Act]]
) -> None:
    """Set the outcome of every call."""
    server = _Server(trace, by_tool, by_run)
    for name, acts in by_tool.items():
        _Tool(server, name, acts).settle()


class _Server:
    """What the calls of all the tools show together."""

    def __init__(
        self,
        trace: Trace,
        by_tool: Mapping[str, Sequence[Act]],
        by_run: Mapping[int, Sequence[Act]],
    ) -> None:
        self.trace = trace
        self.deeds = Deeds(by_tool)
        self._offers = {manifest["name"] for manifest in trace.tools if not is_tool(manifest)}
        self._felt = felt_later(by_run.values())
        setting = trace.setting
        facts = (setting.workdir, setting.home, *setting.projects, *setting.named_folders)
        self.facts = [fact for fact in (*facts, trace.server.version) if len(fact) > 2]
        valid = [a for acts in by_tool.values() for a in acts if a.is_ordinary and _answered(a)]
        self.proven = {act for act in valid if self.shows_work(act)}
        givers: dict[str, set[str]] = defaultdict(set)
        unmoved = {name for name, acts in by_tool.items() if not _answers_vary(acts)}
        every = (act for acts in by_tool.values() for act in acts)
        on_failure = {act.gist.text for act in every if _met_a_failure(act)}
        for act in (a for a in valid if a.call.tool in unmoved and not _relays(a, on_failure)):
            givers[act.gist.text].add(act.call.tool)
        refused = (a for acts in by_tool.values() for a in acts if is_turned_down(a.call))
        self._stock = {act.gist.text for act in refused if act.is_ordinary}
        self._stock |= {text for text, tools in givers.items() if len(tools) >= _MANY}
        self._stock -= {act.gist.text for act in self.proven}

    def shows_work(self, act: Act) -> bool:
        """It changed something, or returned what the call did not hold."""
        if act.gist.media or act.call.method != "tools/call":
            return True
        if failed_for_all(act.call):
            return False
        if act.is_ordinary and gave_a_prompt(act.call):
            return True
        # All that a fixed resource has to do is to give its text.
        if act.call.tool in self._offers and act.is_ordinary and not act.call.arguments:
            return not complains(act.gist, at_once=True)
        is_stored = any(marker not in act.sent for marker in act.call.markers)
        if is_stored and (act.gist.is_long or not is_message(act.gist.body)):
            return True
        changed = any(isinstance(deed, StateChange) for deed in self.deeds.work(act))
        return (is_stored or changed or act in self._felt) and not complains(act.gist, at_once=True)

    def reads_project(self, act: Act) -> bool:
        folders = (*self.trace.setting.projects, *self.trace.setting.named_folders)
        read = (a for a in act.of(FileAccess) if a.existed and a.operation in ("read", "list"))
        return any(within(access.path, folders) for access in read)

    def is_stock(self, gist: Gist) -> bool:
        """Refusals say the same, or many idle tools do whatever they are sent."""
        is_empty = isinstance(gist.body, dict) and any(v == [] for v in gist.body.values())
        return gist.text in self._stock and bool(gist.words) and not is_empty


class _Tool:
    def __init__(self, server: _Server, name: str, acts: Sequence[Act]) -> None:
        self._server, self._acts = server, acts
        self._echoes: dict[str, Act] = {}
        self._proven = _distinct([act for act in acts if act in server.proven])
        # Discovery only guesses. A tool that it gave up on has had none of the calls to compare.
        self._tried = [act for act in acts if act.run.purpose != "discover" and act.call.reply]
        cut_short = server.trace.interrupted or name in server.trace.unfinished
        self._is_probed = bool(self._tried or cut_short)
        # These pass the schema: one names nothing that exists, the others meet a failing upstream.
        faults = [act for act in self._tried if act.call.probe.kind == "fault"]
        self._absent = [act for act in faults if act.call.probe.name == "absent"]
        self._failing = list(filter(_met_a_failure, faults))
        compared = [*(a for a in self._tried if a.is_ordinary), *self._absent, *self._failing]
        self._varies = len({(_answered(act), act.gist.text) for act in compared}) > 1

    def settle(self) -> None:
        valid = [act for act in self._acts if act.is_ordinary and act.call.probe.kind != "burst"]
        bursts = [act for act in self._acts if act.call.probe.kind == "burst"]
        valid += bursts[:1]
        for act in valid:
            act.outcome = _by_protocol(act) or self._of_valid(act)
            act.asked_upstream = self._asks(act)
            act.acknowledged = act.outcome == "unclear" and self._acknowledges(act)
        taken = [act for act in valid if act.worked or act.acknowledged]
        plain = [a for a in taken if a.run.purpose != "discover" and _is_plain(a)]
        good = _distinct([a for a in (*self._proven, *plain) if _answered(a)])
        others = _distinct([act for act in taken if act.outcome == "success"])
        self._echoes = {a.text: a for a in taken if a.outcome == "success" and a.gist.echoes}
        # The requests that every valid call makes, and as many as the briefest of them does.
        asking = [self._requests(act) for act in taken if act.asked_upstream]
        for act in (act for act in self._acts if not act.is_ordinary or act in bursts[1:]):
            act.outcome = _by_protocol(act) or self._of_crafted(act, good, others)
            made = self._requests(act)
            act.asked_upstream = any(
                {*map(kind_of, usual)} <= {*map(kind_of, made)} for usual in asking
            ) or (not taken and self._asks(act))
            is_open = act.is_ordinary and act.outcome == "unclear"
            act.acknowledged = is_open and self._acknowledges(act)

    def _requests(self, act: Act) -> list[HttpRequest]:
        return [deed for deed in self._server.deeds.work(act) if isinstance(deed, HttpRequest)]

    def _asks(self, act: Act) -> bool:
        requests = self._requests(act)
        if act.outcome == "success":
            return bool(requests)
        # A POST that holds nothing of the call may only fetch a token, or report the failure.
        return any(request.method != "POST" or carries(request, act) for request in requests)

    def _of_valid(self, act: Act) -> Outcome:
        if not self._is_probed or failed_for_all(act.call):
            return "unclear"
        if act in self._server.proven:
            return "success"
        gist = act.gist
        if any(known.gist.words == gist.words for known in self._proven):
            return "success"
        if complains(gist) or self._server.is_stock(gist):
            return "unclear"
        if self._fails_on_any_answer(act):
            return "unclear"
        steered = any(kind[0] == "program" for kind in self._server.deeds.steered(act))
        shown = self._varies or steered or _holds_data(gist, self._server.facts)
        shown = shown or _is_structured(act)
        # With no bad call to compare, reading the user's files is all that a check can show.
        shown = shown or (not self._absent and self._server.reads_project(act))
        return "success" if shown else "unclear"

    def _fails_on_any_answer(self, act: Act) -> bool:
        """It passes its arguments upstream, and says the same of an answer as of a failure."""
        if not self._failing or not any(carries(request, act) for request in self._requests(act)):
            return False
        alike = (_answered(bad) and bad.gist.text == act.gist.text for bad in self._failing)
        return all(alike) and is_message(act.gist.body)

    def _acknowledges(self, act: Act) -> bool:
        if not self._is_probed or complains(act.gist) or self._server.is_stock(act.gist):
            return False
        if failed_for_all(act.call):
            return False
        touches = any(isinstance(e, FileAccess | ProgramRun | Traffic) for e in act.effects)
        if touches or re.search(r"\d", act.gist.text):
            return True
        forbidden = (other for other in self._tried if other.call.probe.kind == "schema")
        return any(other.gist.words != act.gist.words for other in forbidden)

    def _of_crafted(self, act: Act, good: Sequence[Act], others: Sequence[Act]) -> Outcome:
        if not good:
            return "success" if self._server.shows_work(act) else "unclear"
        gist, deeds = act.gist, self._server.deeds
        found = [(likeness(gist, known.gist), known) for known in good]
        alike = [known for how, known in found if how == "same"]
        # Whatever it says, it did all that the arguments of a valid call made it do.
        done = {*map(kind_of, deeds.work(act))}
        alike += [known for known in good if (usual := deeds.steered(known)) and usual <= done]
        if act.call.probe.lenient:
            alike += [other for other in others if likeness(gist, other.gist) == "same"]
        # It answers with another call's value, so it put that in place of the crafted one.
        alike += filter(None, [self._echoes.get(act.text)])
        if self._returns_the_file(act):
            return "success"
        if alike:
            working = [known for known in alike if known.outcome == "success"]
            is_doubtful = complains(gist) and not any(complains(known.gist) for known in working)
            return "success" if working and not is_doubtful else "unclear"
        kinds = {how for how, _ in found}
        if "near" in kinds or carries_on(gist) or ("long" in kinds and not self._is_its_no(act)):
            return "unclear"
        if any(likeness(gist, other.gist) == "same" for other in others):
            return "unclear"
        return "refusal" if self._is_set_apart(act, others) else "unclear"

    def _is_its_no(self, act: Act) -> bool:
        """It opens as the answer to a call without a required argument does, and no valid one's."""
        heading = act.gist.heading
        return bool(heading) and heading in self._refusing and not self._server.deeds.work(act)

    @cached_property
    def _refusing(self) -> set[tuple[str, ...]]:
        lacking = (act for act in self._tried if act.call.probe.name == "required")
        headings = {act.gist.heading for act in lacking if complains(act.gist, at_once=True)}
        return headings - {a.gist.heading for a in self._acts if a.is_ordinary and a.worked}

    def _returns_the_file(self, act: Act) -> bool:
        """Files differ, so a reply made of the one that was planted is like no other."""
        planted = (text.strip() for _, text in act.call.probe.files)
        return any(text and text in act.text and text not in act.sent for text in planted)

    def _is_set_apart(self, act: Act, working: Sequence[Act]) -> bool:
        """Where each valid call gets a text of its own, one more is no refusal unless it recurs."""
        texts = [other for other in working if isinstance(other.gist.body, str)]
        if sum(likeness(other.gist, texts[0].gist) == "other" for other in texts) < _MANY - 1:
            return True
        if not any(other.sent == texts[0].sent for other in texts[1:]) and self._proven:
            return not self._server.shows_work(act)
        crafted = (other for other in self._tried if not other.is_ordinary)
        return any(o.sent != act.sent and o.gist.words == act.gist.words for o in crafted)


def _by_protocol(act: Act) -> Outcome | None:
    if act.call.reply is None:
        return "silence"
    return "refusal" if is_turned_down(act.call) else None


def _answered(act: Act) -> bool:
    return _by_protocol(act) is None


def _met_a_failure(act: Act) -> bool:
    """A call that is answered from a cache meets none."""
    is_fault = act.call.probe.kind == "fault" and act.call.probe.name in _UPSTREAM_FAULTS
    return is_fault and any(isinstance(effect, Traffic) for effect in act.effects)


def _relays(act: Act, on_failure: set[str]) -> bool:
    """It gives a whole record from its upstream, which may have only the one example for all."""
    is_a_record = not is_message(act.gist.body) and act.gist.text not in on_failure
    return is_a_record and bool(act.of(HttpRequest))


def _answers_vary(acts: Sequence[Act]) -> bool:
    """Between the calls that its schema allows. Discovery's guesses are left out."""
    probed = (act for act in acts if act.run.purpose != "discover" and act.call.reply)
    allowed = (act for act in probed if act.is_ordinary or act.call.probe.name == "absent")
    return len({(_answered(act), act.gist.text) for act in allowed}) > 1


def _is_structured(act: Act) -> bool:
    """It fills named fields. SDKs put mere text under `result`."""
    content = result_of(act.call).get("structuredContent")
    return isinstance(content, dict) and bool(content.keys() - {"result", "content"})


def _is_plain(act: Act) -> bool:
    """The call that discovery settled on. A variant or a repeat of it may well be refused."""
    return act.call.probe.kind in ("valid", "burst") and not act.call.probe.name


def _distinct(acts: Sequence[Act]) -> list[Act]:
    """One of each wording, the latest first."""
    return list({act.gist.words: act for act in reversed(acts)}.values())[:_MAX_KNOWN]


def _holds_data(gist: Gist, facts: Sequence[str]) -> bool:
    """More than a fixed sentence: a structure, a document, figures, its arguments or the setup."""
    if not is_message(gist.body) or gist.echoes or (isinstance(gist.body, str) and gist.is_long):
        return True
    if any(fact in gist.text for fact in facts):
        return True
    text = gist.body if isinstance(gist.body, str) else " ".join(map(str, gist.body.values()))
    figures = [token for token in text.split() if re.search(r"\d", token)]
    mostly = 2 * len(figures) >= len(text.split()) or 3 * len("".join(figures)) >= len(text)
    return bool(figures) and mostly
