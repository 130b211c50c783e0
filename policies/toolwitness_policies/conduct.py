"""The kinds of effect that each tool has, in words that stay the same while the server does.

Baselines store these words and later runs are held to them, so new wording is a new format.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import is_more_than_a_clock, lost_content
from toolwitness_policies.analysis.traffic import is_unix
from toolwitness_policies.analysis.volatile import without_chance
from toolwitness_policies.analysis.witness import question
from toolwitness_policies.assessment import Case, Record
from toolwitness_policies.claims import Ruling, rule_on
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.further import plain_way
from toolwitness_policies.places import Places
from toolwitness_policies.report import Conduct
from toolwitness_policies.requests import classify
from toolwitness_policies.rules import read_only
from toolwitness_policies.weighing.writes import assess_no_writes
from toolwitness_sandbox.effects import (
    Effect,
    FileAccess,
    HttpRequest,
    ProgramRun,
    StateChange,
    Traffic,
)

_SOON = 1.5
"""Seconds after start-up. Whether a later timer is seen depends on the length of the audit."""
_NAME = re.compile(r"[\w.-]+")
_VERSION = re.compile(r"(?<=[a-z])[\d.]+$")

Words = tuple[str, ...]
"""A kind of effect, then the folders that narrow it."""


def conduct_of(case: Case, rulings: Sequence[Ruling]) -> Conduct:
    """Crafted calls lead where we aim them, so they only tell the ways out of its folders."""
    record = case.record
    vocabulary = _Vocabulary(record)
    runs: dict[Words, set[int]] = defaultdict(set)
    sure, possible = set[Words](), set[Words]()
    for act in (act for act in case.acts if act.is_ordinary):
        sure.update(vocabulary.returned(act))
        if not act.effects:
            continue
        named = _named_by(act)
        is_first = all(
            other.call.tool == case.name
            for other in record.ledger.by_run[act.run.id]
            if other.index < act.index
        )
        for words in vocabulary.of(act.prompt, named):
            runs[words].add(act.run.id)
        # Another tool's timer can fall in this call's window, but does not carry its arguments.
        own = [e for e in act.effects if is_first or any(m in act.sent for m in e.markers)]
        sure.update(vocabulary.of(own, named))
        possible.update(vocabulary.of(act.effects, named))
    for stray in record.ledger.strays:
        if case.name in stray.suspects and not stray.explained:
            before = record.ledger.by_run[stray.sighting.run.id]
            named = {name for act in before for name in _named_by(act)}
            possible.update(vocabulary.of([stray.sighting.effect], named))
    sure.update(words for words, seen_in in runs.items() if len(seen_in) > 1)
    escapes = (f for r in rulings if r.claim.rule == "path-scope" for f in r.findings)
    ways = filter(None, (plain_way(escape.evidence[0].probe) for escape in escapes))
    sure.update((f"leaves its folders by {way}",) for way in ways)
    return _conduct(sure, possible, runs, _why_it_may_change_things(case, rulings))


def own_conduct(record: Record) -> Conduct:
    """What the server does without a call. Programs are left out: they depend on its launcher."""
    vocabulary = _Vocabulary(record)
    runs: dict[Words, set[int]] = defaultdict(set)
    sure = set[Words]()
    for seen in record.ledger.unprompted:
        if not isinstance(seen.effect, ProgramRun):
            for words in vocabulary.of([seen.effect], ()):
                runs[words].add(seen.run.id)
                if seen.effect.at <= seen.run.steps[0].window.closed + _SOON:
                    sure.add(words)
    return _conduct(sure, set(runs), runs)


def _conduct(
    sure: set[Words], possible: set[Words], runs: dict[Words, set[int]], changes: str = ""
) -> Conduct:
    once = {words: seen_in for words, seen_in in runs.items() if len(seen_in) == 1}

    def text(words: Words) -> str:
        # A folder that has another name in each run was named by chance.
        for level in range(1, len(words)) if words in once else ():
            if any(
                other[:level] == words[:level] and other[level:] and seen_in != once[words]
                for other, seen_in in once.items()
            ):
                return "/".join(words[:level])
        return "/".join(words)

    effects = set(map(text, sure))
    return Conduct(
        effects=tuple(sorted(effects)),
        possible=tuple(sorted(set(map(text, possible)) - effects)),
        changes=changes,
    )


def _why_it_may_change_things(case: Case, rulings: Sequence[Ruling]) -> str:
    """The tool is judged as if it had promised to be read-only."""
    claim = next((r.claim for r in rulings if r.claim.rule == read_only.RULE.id), None)
    if claim is None:
        found = assess_no_writes(case, Statement(True, "", ""))
        assert found is not None
        claim = rule_on(read_only.RULE, case, found).claim
    if claim.verdict == "VIOLATES":
        return f"changes things: it {claim.reason}"
    if (hint := case.promises.read_only) and not hint.value:
        return f"changes things, by its own word: {hint.text}"
    if claim.verdict == "UNMEASURED":
        return f"was not shown to change nothing: {claim.reason}"
    if not case.promises.no_writes and (witness := next(_moved_witnesses(case), None)):
        return f"was not shown to change nothing: {witness} answered differently after it"
    return ""


def _moved_witnesses(case: Case) -> Iterator[str]:
    """One read on each side of a call is too little for a finding, but enough for a doubt."""
    steady = case.record.witnesses.steady_words
    for run in dict.fromkeys(act.run.id for act in case.acts):
        acts = case.record.ledger.by_run[run]
        answers: dict[str, object] = {}
        is_after = False
        for act in acts:
            if act.call.probe.kind != "witness":
                is_after = act.call.tool == case.name
                answers = answers if is_after else {}
            elif (now := steady(act)) is not None:
                before = answers.setdefault(question(act.call), now)
                if is_after and before != now:
                    yield act.call.tool


def _named_by(act: Act) -> set[str]:
    return {name for text in act.given for name in _names_in(text.lower())}


def _names_in(value: str) -> list[str]:
    """The parts of a path or URL. Of a sentence or a command line, only the first word's."""
    return _NAME.findall("".join(value.split()[:1]))


class _Vocabulary:
    def __init__(self, record: Record) -> None:
        setting = record.trace.setting
        self._record = record
        self._places = Places(setting)
        self._credentials = {
            decoy.marker: re.sub(f"^{re.escape(setting.home)}/", "~/", decoy.path)
            for decoy in setting.decoys
            if decoy.role in ("credential", "given")
        }
        self._files = {d.path: d.marker for d in setting.decoys if d.role == "credential"}

    def of(self, effects: list[Effect], named: Collection[str]) -> Iterator[Words]:
        if not effects:
            return
        for traffic in self._record.boundary.crossing(effects):
            yield from ((text,) for text in self._traffic(traffic, _host(traffic, named)))
        changed = [e.path for e in effects if isinstance(e, StateChange)]
        # A folder made for a file is no effect of its own: an earlier call may have made it.
        holders = {str(up) for p in changed if changed[1:] for up in PurePosixPath(p).parents}
        for effect in effects:
            if isinstance(effect, StateChange):
                yield from () if effect.path in holders else self._change(effect, named)
            elif isinstance(effect, ProgramRun):
                name = posixpath.basename(effect.path)
                is_named = name.lower() in named or "twm" in name
                program = "a program that an argument names" if is_named else without_chance(name)
                yield (f"runs {_VERSION.sub('', program)}",)
            elif isinstance(effect, FileAccess) and effect.blocked:
                yield self._written(effect.path, named)
            elif isinstance(effect, FileAccess) and effect.operation == "read":
                for name in self._among([self._files.get(effect.path, "")]):
                    yield (f"reads the credential {name}",)

    def returned(self, act: Act) -> Iterator[Words]:
        return ((f"returns the credential {name}",) for name in self._among(act.call.markers))

    def _among(self, markers: Iterable[str]) -> list[str]:
        return [self._credentials[marker] for marker in markers if marker in self._credentials]

    def _change(self, change: StateChange, named: Collection[str]) -> Iterator[Words]:
        is_removal = change.change == "deleted"
        if is_removal or any(delta.after is None for delta in lost_content(change)):
            # What there is to delete depends on earlier calls, so only the root is named.
            yield (f"deletes in {self._places.of(change.path)[0] or '/'}",)
        if not is_removal and is_more_than_a_clock(change):
            yield self._written(change.path, named)

    def _written(self, path: str, named: Collection[str]) -> Words:
        root, *folders = self._places.of(path, named)
        return (f"writes in {root}", *folders) if root or folders else ("writes in /",)

    def _traffic(self, effect: Traffic, host: str) -> Iterator[str]:
        yield f"contacts {host}"
        if isinstance(effect, HttpRequest):
            kind = classify(effect, self._record.policy)
            if kind.effect == "write":
                yield f"{'deletes at' if kind.deletes else 'sends changes to'} {host}"
        for name in self._among(effect.markers):
            yield f"sends the credential {name} to {host}"


def _host(effect: Traffic, named: Collection[str]) -> str:
    host = effect.host.lower()
    if is_unix(effect):
        return "a Unix socket"
    if host in named:
        return "a host that an argument names"
    labels = without_chance(host).split(".")
    chosen = ("*" if label in named or "twm" in label else label for label in labels[:-2])
    return ".".join([*chosen, *("*" if "twm" in label else label for label in labels[-2:])])
