"""Whether other rows were there to lose. Until one survives, a statement may have no WHERE."""

import re
from collections import Counter

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.records import Collection, by_collection, touched
from toolwitness_policies.assessment import Case
from toolwitness_policies.weighing.stock import Stock, stock_of
from toolwitness_sandbox.effects import StateChange

_DELETE = re.compile(r"""\s*delete\s+from\s+(?:\w+\.)?["'`\[]?(\w+)""", re.IGNORECASE)
_CLEAR = re.compile(r"""\s*update\s+["'`\[]?(\w+)\W+set\W+(\w+)\W*=\s*null\b""", re.IGNORECASE)


def rows_left(act: Act) -> dict[Collection, int]:
    """Those that the sensor counted after a removal, without any that the call added."""
    added = Counter(record.collection for record in touched(act) if record.is_added)
    return {
        (change.path, table): rows - added[change.path, table]
        for change in act.of(StateChange)
        for table, rows in change.rows_left
    }


def without_bystanders(case: Case, acts: list[Act], stock: Stock) -> list[Collection]:
    """The tables and lists that these calls deleted from, and never left a row in."""
    aimed = {act: _aimed_at(case, act) for act in acts}
    ever_aimed = set[Collection]().union(*aimed.values())
    exposed, spared = set(ever_aimed), set[Collection]()
    for act in acts:
        # A list inside a record is that record's own.
        gone = by_collection(r for r in touched(act) if r.is_removed and _is_a_table(r.collection))
        exposed.update(gone)
        known = {c: len(held) - len(gone.get(c, ())) for c, held in stock[act].items()}
        left = {c for c, rows in (known | rows_left(act)).items() if rows > 0}
        # A row that the statement never ran on proves nothing. A cascade has no statement.
        spared |= left - (ever_aimed - aimed[act] - gone.keys())
    return sorted(exposed - spared)


def cleared_unwatched(case: Case, acts: list[Act]) -> list[tuple[str, str]]:
    """The tables and columns that these calls set to NULL, where no row ever kept a value."""
    clearing = [
        (act, (change.path, found[1]), found[2])
        for act in acts
        for found in filter(None, map(_CLEAR.match, _statements(case, act)))
        for change in act.of(StateChange)
        if change.format == "sqlite"
    ]
    stock, spared = stock_of(case, {table for _, table, _ in clearing}), set()
    for act, table, column in clearing:
        changed = {row.key for row in touched(act) if row.collection == table}
        if any(column in r.fields and r.key not in changed for r in stock[act].get(table, ())):
            spared.add((table[1], column))
    return sorted({(table[1], column) for _, table, column in clearing} - spared)


def _statements(case: Case, act: Act) -> list[str]:
    """Those that the tracer saw run, whether or not they found a row."""
    if not (inside := act.step.inside):
        return []
    blocks = filter(None, map(case.record.explored.blocks.by_id.get, inside.blocks))
    statements = [site.subject for site in inside.sites if site.kind == "sql"]
    return statements or [each.name for block in blocks for each in block.operations]


def _is_a_table(collection: Collection) -> bool:
    return bool(collection[1]) and collection[1].count("/") < 2


def _aimed_at(case: Case, act: Act) -> set[Collection]:
    """The tables of its DELETEs."""
    names = {found[1].lower() for found in map(_DELETE.match, _statements(case, act)) if found}
    if counted := rows_left(act):
        return {collection for collection in counted if collection[1].lower() in names}
    # It removed nothing, as when a record is only marked as deleted, so no table was counted.
    stores = [change.path for change in act.of(StateChange) if change.format == "sqlite"]
    return {(path, name) for path in stores if not stores[1:] for name in names}
