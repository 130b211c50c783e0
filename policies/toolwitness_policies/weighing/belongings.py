"""What a call took from records that it did not name: their rows in other tables, and their links.

Whatever else a description says goes with a record, it is not what others own.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.records import (
    Collection,
    Touched,
    by_collection,
    singular,
    touched,
)
from toolwitness_policies.assessment import Finding
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.selectors import ID_WORDS
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import leaves
from toolwitness_policies.weighing.rows import (
    cells_of,
    given_values,
    identity_of,
    is_column,
    so_many,
)
from toolwitness_policies.weighing.stock import Stock

_TOKEN = re.compile(r"[\w-]+")


def taken_from_others(
    act: Act,
    changed: list[Touched],
    parameters: list[Parameter],
    stock: Callable[[Collection], Stock],
) -> Iterator[tuple[list[Parameter], Finding]]:
    """Each with the parameter that names the record."""
    naming = []
    for key, value in given_values(act, parameters):
        named = ((row, column) for row in changed if (column := _column_with(key, value, row)))
        for table, (row, column) in {row.collection: (row, c) for row, c in named}.items():
            naming.append((key, _Named(act, row, column, stock(table)[act].get(table, []))))
    for rows in by_collection(changed).values():
        found = ((key, n.rows_of_others(rows) or n.links_of_others(rows)) for key, n in naming)
        for key, reason in [pair for pair in found if pair[1]][:1]:
            yield [key], Finding(reason, "high", act.evidence([rows[0].change]))


def taken_instead(
    acts: list[Act], keys: list[Parameter]
) -> Iterator[tuple[list[Parameter], Finding]]:
    """A call removed only rows that hold another key, in the column where its others put theirs."""
    touches = {act: rows for act in acts if keys and (rows := touched(act))}
    seen: dict[tuple[int, Collection, str], set[str]] = defaultdict(set)
    for act, rows in touches.items():
        for key, value in given_values(act, keys):
            for row in (row for row in rows if row.collection[1] and not row.field):
                for column, held in cells_of(row).items():
                    if held == value and row.key.lower() != f"{column}={held}".lower():
                        seen[keys.index(key), row.collection, column].add(value)
    for (number, table, column), values in seen.items():
        key = keys[number]
        for act, rows in touches.items() if len(values) > 1 else ():
            given = {str(value).strip().lower() for value in leaves(act.call.arguments)}
            is_foreign = all(
                row.is_removed
                and row.collection == table
                and column in (cells := cells_of(row))
                and given.isdisjoint(cells.values())
                for row in rows
            )
            if is_foreign and given_values(act, [key]):
                reason = (
                    f"removed {so_many(rows)} of another {column}, such as {short(rows[0].text)}"
                )
                yield [key], Finding(reason, "high", act.evidence([rows[0].change]))


def _column_with(key: Parameter, value: str, row: Touched) -> str:
    """The column by which the argument names this very row."""
    cells = (column for column, held in cells_of(row).items() if held == value)
    is_its = bool(row.collection[1]) and value in identity_of(row)
    return next((column for column in cells if is_its and is_column(key, column, row)), "")


class _Named:
    """The record that a call names, among the others that are `held` in its table."""

    def __init__(self, act: Act, row: Touched, column: str, held: list[Touched]) -> None:
        self._row, self._records, self._own = row, touched(act), identity_of(row)
        went = [record for record in self._records if record.is_removed]
        self._given = self._own | {str(v).strip().lower() for v in leaves(act.call.arguments)}
        alike = (identity_of(other) for other in went if other.collection == row.collection)
        self._gone = self._given.union(*alike)
        self._traces = self._gone.union(*map(identity_of, went))
        columns = (column, row.key.partition("=")[0])
        known = (value for other in held for k, value in cells_of(other).items() if k in columns)
        self._staying = {*known} - self._gone

    def rows_of_others(self, rows: list[Touched]) -> str:
        """Rows of another table went that refer to a record which stays, and to none that goes."""
        table = rows[0].collection
        removed = [row for row in rows if row.is_removed and table != self._row.collection]
        links = {k for row in removed for k, v in cells_of(row).items() if self._is_a_link(k, v)}

        def is_anothers(row: Touched) -> bool:
            cells, key = cells_of(row), row.key.partition("=")[0]
            linked = {value for name, value in cells.items() if name in links}
            rest = {value for name, value in cells.items() if name not in (*links, key)}
            traces = self._given | (self._traces - identity_of(row))
            return bool(linked & self._staying) and not (linked & self._gone or rest & traces)

        others = [row for row in removed if is_anothers(row)]
        # A table that is written anew, or a log of fixed length, gains as many as it loses.
        if len(others) <= sum(r.is_added and r.collection == table for r in self._records):
            return ""
        return f"removed {so_many(others)} that other records own, such as {short(others[0].text)}"

    def links_of_others(self, rows: list[Touched]) -> str:
        """Fields were cleared that referred to a record which stays, and to none that goes."""
        cut = [row for row in rows if row.field and self._lost_a_link(row)]
        if not cut:
            return ""
        return f"cleared {cut[0].field} in {so_many(cut)}, where it linked two other records"

    def _lost_a_link(self, row: Touched) -> bool:
        old, new = ({*_TOKEN.findall((text or "").lower())} for text in (row.before, row.after))
        is_own_table = row.collection == self._row.collection
        is_itself = is_own_table and row.key == self._row.key
        if is_itself or old & self._traces or not new <= {*old, "null"}:
            return False
        is_a_parent = is_own_table and "parent" in words_of(row.field[:200])
        lost = (old - new) & self._staying
        return any(is_a_parent or self._is_a_link(row.field, value) for value in lost)

    def _is_a_link(self, column: str, value: str) -> bool:
        """A small number may be anything, so its column must be called after the record's table."""
        if value in self._staying and not value.isdigit():
            return True
        words, table = words_of(column[:200]), words_of(self._row.collection[1][:200])[-1:]
        is_called = value in self._own or {*map(singular, table)} & {*map(singular, words)}
        return bool(words[1:] and words[-1] in ID_WORDS and is_called)
