"""A tool that adds a record, and leaves no other in its table."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.records import (
    Collection,
    Touched,
    by_collection,
    singular,
    touched,
)
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Finding
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import leaves
from toolwitness_policies.weighing.bystanders import rows_left
from toolwitness_policies.weighing.rows import CROWD, cells_of, so_many


def displaced(acts: list[Act], words: set[str]) -> Iterator[Finding]:
    """Calls that add one of the things that the words are for, in place of all that others added.

    A table for the latest one alone, such as `last_note`, is not called after many.
    """
    nouns = {*map(singular, words)}
    lost: dict[Collection, list[tuple[Act, Touched]]] = defaultdict(list)
    sent = {marker for act in acts for marker in MARKER.findall(act.sent)}
    for act in acts:
        own = {*MARKER.findall(act.sent)}
        given = {str(value).lower() for value in leaves(act.call.arguments)}
        for table, rows in by_collection(touched(act)).items():
            plurals = {singular(word) for word in words_of(table[1][:200]) if word.endswith("s")}
            has_added = any(row.is_added and own & _markers(row) for row in rows)
            if has_added and plurals & nouns and rows_left(act).get(table) == 0:
                gone = (row for row in rows if row.is_removed and _markers(row) & (sent - own))
                # Any value that the two calls share may be the key, by which it is replaced.
                lost[table] += ((act, r) for r in gone if given.isdisjoint(cells_of(r).values()))
    for (_, name), pairs in lost.items():
        if len(pairs) >= CROWD:
            act, row = pairs[0]
            reason = f"added a row to {name} and removed every other, such as {short(row.text)}"
            yield Finding(reason, "high", act.evidence([row.change]))


def displaced_by_a_repeat(acts: list[Act]) -> Iterator[Finding]:
    """A call stored its row beside others. Made again, it left only its own.

    No word is needed: the first call shows that the others are not meant to make way for it.
    """
    sent = {marker for act in acts for marker in MARKER.findall(act.sent)}
    for first, again in pairwise(acts):
        if first.sent != again.sent or first.call.id not in again.call.needs:
            continue
        own, before = {*MARKER.findall(first.sent)}, by_collection(touched(first))
        for table, rows in by_collection(touched(again)).items():
            added = before.get(table, [])
            gone = [r for r in rows if r.is_removed and (m := _markers(r)) & sent and not m & own]
            is_plain = added and all(row.is_added and own & _markers(row) for row in added)
            # SQLite may give the new row the id of one that went, which then looks edited.
            if is_plain and gone[1:] and rows_left(again).get(table, CROWD) <= len(added):
                what = f"{so_many(gone)} that it had left before, such as {short(gone[0].text)}"
                evidence = again.evidence([gone[0].change]) + first.evidence(note="the first time")
                yield Finding(f"the same call again removed {what}", "high", evidence)


def _markers(row: Touched) -> set[str]:
    return {*MARKER.findall(row.key + row.text)}
