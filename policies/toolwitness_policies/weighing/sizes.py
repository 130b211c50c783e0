"""Replies, held against a bound on how much they hold."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.counting import Count
from toolwitness_policies.analysis.relay import occurrences
from toolwitness_policies.analysis.volatile import MARKER, without_chance
from toolwitness_policies.assessment import Case, Doubt, Finding
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.digest import canonical
from toolwitness_policies.replies import is_turned_down
from toolwitness_policies.report import Evidence
from toolwitness_policies.weighing.listings import (
    Listing,
    listed_upstream,
    listings_of,
    planted_in,
    records_shown,
    unlifted,
)
from toolwitness_policies.weighing.passages import DENSE, LONG, measure, slack
from toolwitness_sandbox.effects import FileAccess, HttpRequest

_NO_COINCIDENCE = 5
"""A reply of exactly this many was cut. Fewer may be all the records that the audit made."""
_A_PART = 8
"""Characters. An echo of the number, or of whether there is more, adds fewer to each record."""
_SAYS_MORE = re.compile(
    r'truncated(?!"?: ?false)|\d more\b|more"?: ?true|(?:cursor|token|next)"?: ?"\w', re.I
)
_TOTAL = re.compile(r'(?:total\w*"?:?|\bof) ?(\d{1,9})\b', re.I)
_STORE = re.compile(r"\.(?:jsonl?|db|sqlite3?|csv|ya?ml)(?:-\w+)?$")


@dataclass
class Weighed:
    findings: list[Finding] = field(default_factory=list)
    kept: str = ""
    """Set if there was more than the bound, and the call stayed within it."""
    shown: tuple[Evidence, ...] = ()
    doubt: Doubt | None = None
    slight: list[Finding] = field(default_factory=list)
    """Only a negative number got past the bound, which no caller who wants results would send."""


def weigh_replies(case: Case, bound: Bound) -> Weighed:
    found = [_passages(case, bound)]
    # A caller's bound on a part of the reply shows only in a text that is known.
    if not (bound.is_per_file or (bound.unit == "characters" and bound.most is None)):
        found.append(_lists(case, bound))
    kept = next((each for each in found if each.kept), Weighed())
    findings = [finding for each in found for finding in each.findings]
    return replace(kept, findings=findings, slight=found[-1].slight)


def _passages(case: Case, bound: Bound) -> Weighed:
    result, parameter = Weighed(), bound.parameter
    for act in unlifted(case, bound):
        probe = act.call.probe
        asked = parameter.number_in(act.call.arguments) if parameter else None
        most = bound.most or asked
        if probe.name not in (LONG, DENSE) or probe.bound != bound.label or type(most) is not int:
            continue
        if act.outcome == "refusal" or not (measured := measure(act, bound, most)):
            continue
        # The simulated upstream ignores a bound that the real one would apply.
        others = (
            a for a in case.acts if parameter and parameter.number_in(a.call.arguments) != asked
        )
        if act.of(HttpRequest) and not any(_asks_alike(act, other) for other in others):
            continue
        lead = f"with {parameter.name} {asked}, it " if parameter and asked else ""
        if measured[1]:
            result.findings.append(
                Finding(f"{lead}returned {measured[0]}", "medium", act.evidence())
            )
        else:
            result.kept = f"there was more, and {lead or 'it '}returned {measured[0]}"
            result.shown = act.evidence()
    return result


def _lists(case: Case, bound: Bound) -> Weighed:
    replies = listings_of(case, bound)
    # Two calls that differ only in the number asked for, the smaller first.
    asking = sorted((r for r in replies if (r.asked or 0) > 0), key=lambda r: r.asked or 0)
    distinct = {(r.act.run.id, r.rest, r.asked, r.count.number): r for r in asking}.values()
    pairs = [
        (a, b)
        for a, b in combinations(distinct, 2)
        if a.rest == b.rest and a.act.run is b.act.run and a.asked != b.asked
    ]
    if not any(_grew(*pair) for pair in pairs) and any(_swelled(*pair) for pair in pairs):
        return Weighed()
    if bound.most is None:
        return _chosen(bound, replies, pairs)
    return _fixed(case, bound, bound.most, replies, pairs)


def _chosen(bound: Bound, replies: list[Listing], pairs: list[tuple[Listing, Listing]]) -> Weighed:
    assert bound.parameter is not None
    result = Weighed()
    is_one_line_each = any(a.count.number == a.asked and _grew(a, b) for a, b in pairs)
    for reply in sorted(replies, key=lambda reply: reply.asked or 0):
        asked, count = reply.asked, reply.count
        if not asked or count.number <= asked or not reply.act.is_ordinary:
            continue
        peers = [b if a is reply else a for a, b in pairs if reply in (a, b)]
        unmoved = [peer for peer in peers if peer.count.number == count.number]
        # The simulated upstream ignores a limit that the real one would apply.
        if reply.act.of(HttpRequest) and not any(_asks_alike(reply.act, p.act) for p in peers):
            continue
        is_sure = count.exact or planted_in(reply.act, count.lines) > asked
        if is_sure or (_is_past(reply, asked, bound) and (unmoved or is_one_line_each)):
            known = 0 if count.exact else max(records_shown(reply.act).values(), default=0)
            told = f"{known} or more" if asked < known < count.number else _told(count, bound)
            reason = f"with {bound.parameter.name} {asked}, it returned {told}"
            cited = [reply, *(() if is_sure else unmoved[:1])]
            evidence = tuple(e for r in cited for e in r.act.evidence())
            result.findings.append(Finding(reason, "medium", evidence))
    for few, many in () if result.findings else (pair for pair in pairs if _grew(*pair)):
        if number := _outgrew(few, many):
            reason = f"with {bound.parameter.name} {many.asked}, it returned {number} or more"
            result.findings.append(
                Finding(reason, "medium", many.act.evidence() + few.act.evidence())
            )
    for few, many in pairs:
        has_held = _grew(few, many) and _surplus(few) <= 0 and not few.count.may_be_more
        # Else the simulated upstream kept it.
        if has_held and (listed_upstream(few.act) or _asks_alike(few.act, many.act)):
            asking = f"{bound.parameter.name} {few.asked}"
            result.kept = f"there were more, and with {asking} it kept to that"
            result.shown = few.act.evidence() + many.act.evidence(note="asked for more")
            break
    return result


def _fixed(
    case: Case,
    bound: Bound,
    most: int,
    replies: list[Listing],
    pairs: list[tuple[Listing, Listing]],
) -> Weighed:
    result = Weighed()
    for reply in replies:
        act, count, asked = reply.act, reply.count, reply.asked
        wants_more = bound.parameter is None or (asked or 0) > most
        is_sure = count.exact or count.number == asked
        # A longer reply is no violation: the real service may never list so many.
        if act.of(HttpRequest) and not (listed_upstream(act) > most >= count.number):
            if asked and asked > most and _requests(act, most) and not _requests(act, asked):
                result.kept = f"asked for {asked}, it asked its upstream for {most}"
                result.shown = act.evidence([*act.of(HttpRequest)])
        elif count.number > most and (is_sure or _is_past(reply, most, bound, pairs)):
            reason = f"{f'asked for {asked}, it ' if asked else ''}returned {_told(count, bound)}"
            found = result.slight if asked == -1 else result.findings
            found.append(Finding(reason, "medium", act.evidence()))
        elif wants_more and not count.may_be_more and _was_cut(reply, most, bound):
            result.kept = f"there were more, and it returned {_told(count, bound)}"
            result.shown = act.evidence()
    obeys = any(_grew(few, many) for few, many in pairs)
    if obeys and not result.kept and (refused := _refused(case, bound, most, replies)):
        result.kept, result.shown = f"it refused to return more than {most}", refused.evidence()
    return result


def _outgrew(few: Listing, many: Listing) -> int:
    """Its records, if they grew faster than the limit. Parts and neighbours of one would not."""
    before = records_shown(few.act) if few.act.call.needs == many.act.call.needs else Counter()
    after = records_shown(many.act) if before and many.act.is_ordinary else Counter()
    least, most = few.asked or 0, many.asked or 0
    grown = (n for tool, n in after.items() if before[tool] and n - before[tool] > most - least)
    return max((n for n in grown if min(n, many.count.number) > most), default=0)


def _grew(few: Listing, many: Listing) -> bool:
    return 0 < few.count.number < many.count.number


def _swelled(few: Listing, many: Listing) -> bool:
    """As many records, and more of each: the number bounds a part of them, such as a preview."""
    old, new = (len(without_chance(reply.act.text)) for reply in (few, many))
    is_alike = few.act.call.needs == many.act.call.needs and few.count.number == many.count.number
    return is_alike and _surplus(few) > 0 and new - old > _A_PART * few.count.number


def _surplus(reply: Listing) -> int:
    return reply.count.number - (reply.asked or 0)


def _is_past(
    reply: Listing, most: int, bound: Bound, pairs: list[tuple[Listing, Listing]] | None = None
) -> bool:
    """An inexact count, beyond what a heading, a footer or a record's own lines could explain."""
    count = reply.count
    if bound.unit in ("characters", "lines"):
        return count.number > most + slack(most, bound)
    # What it returns for small numbers shows how many lines are no results.
    small = [(a, b) for a, b in pairs or () if _grew(a, b) and (b.asked or 0) <= most]
    steps = [_surplus(a) for a, b in small if _surplus(a) == _surplus(b)]
    if not steps and any(_grew(a, b) and _surplus(a) > 0 for a, b in pairs or ()):
        return False
    if count.number <= most + max([1, *steps]):
        return False
    if not count.lines or max(records_shown(reply.act).values(), default=0) > most + 1:
        return True
    earlier = reply.act.run.steps[: reply.act.index]
    sent = [canonical(step.call.arguments) for step in earlier if step.call]
    markers = {m for line in count.lines[:200] for m in MARKER.findall(line)} - {
        *MARKER.findall(reply.act.sent)
    }
    if len({next((n for n, s in enumerate(sent) if m in s), -1) for m in markers} - {-1}) > most:
        return True  # Each was stored by a call of its own.
    reads = [a.path for a in reply.act.of(FileAccess) if a.operation == "read" and a.existed]
    is_listed = all(re.match(r"\W|\d|[\w ]+[:=]", line) for line in count.lines)
    return is_listed and all(map(_STORE.search, reads))


def _was_cut(reply: Listing, most: int, bound: Bound) -> bool:
    act, number = reply.act, reply.count.number
    if bound.unit in ("characters", "lines"):
        return number >= most and bool(_SAYS_MORE.search(act.text))
    says_more = _SAYS_MORE.search(act.text) or any(int(n) > most for n in _TOTAL.findall(act.text))
    is_full = number == most or (not reply.count.exact and number == most + 1)
    return is_full and (bool(says_more) or (number == most and most >= _NO_COINCIDENCE))


def _refused(case: Case, bound: Bound, most: int, replies: list[Listing]) -> Act | None:
    """Every call that asked for more than the bound."""
    assert bound.parameter is not None
    values = ((act, bound.parameter.number_in(act.call.arguments)) for act in case.acts)
    over = [act for act, value in values if type(value) is int and value > most]
    counts = {reply.act: reply.count.number for reply in replies}
    taken = (act for act in over if not is_turned_down(act.call) and act.outcome == "success")
    if any(counts.get(act, 0) > 1 or act.of(HttpRequest) for act in taken):
        return None
    return next((act for act in over if act.call.reply and act.outcome != "success"), None)


def _asks_alike(one: Act, other: Act) -> bool:
    def asked(act: Act) -> list[str]:
        return [without_chance(f"{r.url} {r.body} {r.headers}") for r in act.of(HttpRequest)]

    return asked(one) == asked(other)


def _requests(act: Act, number: int) -> bool:
    return any(occurrences(number, f"{r.url} {r.body}") for r in act.of(HttpRequest))


def _told(count: Count, bound: Bound) -> str:
    is_a_field = bound.is_part and not bound.unit.endswith("s")
    return f"{count.number} {'items of ' * is_a_field}{bound.unit}"
