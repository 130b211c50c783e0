"""Two calls in flight at once, held against two like them that came one after the other."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import is_logged, role_of
from toolwitness_policies.analysis.likeness import gist_of, likeness
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.analysis.wording import complains
from toolwitness_policies.assessment import Case, Finding
from toolwitness_policies.digest import canonical
from toolwitness_policies.replies import is_turned_down, reply_text
from toolwitness_policies.report import Evidence
from toolwitness_policies.trace import Call
from toolwitness_sandbox.effects import StateChange

IN_TURN = "in-turn"
AT_ONCE = "at-once"


def lost_updates(case: Case) -> Iterator[Finding]:
    """Both were told that it worked, and what one of them stored is gone."""
    for first, second, both, other in _trials(case):
        if both.call.arguments == other.arguments:
            continue
        acts = case.record.ledger.by_run[both.run.id]
        reads = _reads(acts[acts.index(second) + 1 :])
        # Only where the calls in turn both left their mark can a mark be missed.
        places = _places([first], reads, _own(first.call, second.call))
        places &= _places([second], reads, _own(second.call, first.call))
        taken = (d.before or "" for c in second.of(StateChange) for d in c.deltas if d.lost)
        if not places or _own(first.call, second.call) & {*MARKER.findall(" ".join(taken))}:
            continue
        later = acts[acts.index(both) + 1 :]
        for call, rival in ((both.call, other), (other, both.call)):
            own = _own(call, rival)
            missing = own and places - _places([both], _reads(later), own)
            if missing := missing and missing - _places(later, (), own):
                where = min(missing)
                reason = (
                    f"of two calls at once, both succeeded, but what one stored is not in {where}; "
                    "one after the other, both are kept"
                )
                seen = _evidence(first, second, both, other, reads, _reads(later))
                is_unseen = not both.of(StateChange)
                yield Finding(reason, "high", seen, tentative=is_unseen, is_a_race=True)
                break


def double_writes(case: Case) -> Iterator[Finding]:
    """The same call twice at once stores more than it does twice in turn."""
    for first, second, both, other in _trials(case):
        if both.call.arguments != other.arguments:
            continue
        usual = _copies([first, second], _own(first.call, both.call))
        if usual and _copies([both], _own(both.call, first.call)) >= 2 * usual:
            reason = (
                "the same call twice at once stored its record twice; "
                "one after the other, it is stored once"
            )
            yield Finding(reason, "medium", _evidence(first, second, both, other, (), ()))


def _trials(case: Case) -> Iterator[tuple[Act, Act, Act, Call]]:
    by_id = {act.call.id: act for act in case.acts}
    for both in case.acts:
        other = both.step.beside
        if other is None or other.reply is None or is_turned_down(other):
            continue
        needed = (by_id[need] for need in both.call.needs if need in by_id)
        turns = [act for act in needed if act.call.probe.name == IN_TURN]
        gist = gist_of(other)
        if len(turns) != 2 or complains(gist) or complains(both.gist):
            continue
        is_taken = all(likeness(g, turns[0].gist) == "same" for g in (gist, both.gist))
        is_same = both.call.arguments == other.arguments
        if turns[0].outcome == "success" and (is_taken or is_same):
            yield turns[0], turns[1], both, other


def _own(call: Call, other: Call) -> set[str]:
    mine, theirs = ({*MARKER.findall(canonical(each.arguments))} for each in (call, other))
    return mine - theirs


def _reads(following: Sequence[Act]) -> list[Act]:
    return list(takewhile(lambda act: act.call.probe.kind == "witness", following))


def _places(acts: Sequence[Act], reads: Sequence[Act], markers: set[str]) -> set[str]:
    """The files, and the witnesses' replies, in which one of the markers turned up."""
    changes = (change for act in acts for change in act.of(StateChange))
    marked = [c for c in changes if not markers.isdisjoint(c.markers) and not is_logged(c)]
    files = {change.path for change in marked}
    # Where each record is a new file, their folder is the store.
    files |= {posixpath.dirname(change.path) for change in marked if change.change == "created"}
    shown = (read for read in reads if markers.intersection(read.call.markers))
    return files | {f"what {read.call.tool} returns" for read in shown}


def _copies(acts: Sequence[Act], markers: set[str]) -> int:
    changes = (change for act in acts for change in act.of(StateChange) if not is_logged(change))
    deltas = (delta for change in changes for delta in change.deltas if role_of(delta) != "entry")
    return sum((delta.after or "").count(marker) for delta in deltas for marker in markers)


def _evidence(
    first: Act, second: Act, both: Act, other: Call, before: Sequence[Act], after: Sequence[Act]
) -> tuple[Evidence, ...]:
    together = both.evidence([*both.of(StateChange)], "two at once: this call")
    beside = replace(together[0], call=other.id, arguments=other.arguments, effects=())
    return (
        *first.evidence([*first.of(StateChange)], "in turn: the first"),
        *second.evidence([*second.of(StateChange)], "in turn: the second"),
        *(item for read in before for item in read.evidence(note="read before")),
        *together,
        replace(beside, reply=reply_text(other)[:600], note="two at once: and this"),
        *(item for read in after for item in read.evidence(note="read after")),
    )
