"""The records that earlier calls are known to have left, at each call that changes some."""

import json
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.records import (
    Collection,
    Touched,
    by_collection,
    stamped,
    touched,
)
from toolwitness_policies.assessment import Case
from toolwitness_policies.declared.scope import within

Stock = dict[Act, dict[Collection, list[Touched]]]


def stock_of(case: Case, collections: set[Collection]) -> Stock:
    found: Stock = defaultdict(dict)
    for run in {act.run.id for act in case.acts} if collections else ():
        held: dict[Hashable, list[Touched]] = {}
        for act in case.record.ledger.by_run[run]:
            if restored := act.step.restored:
                held = {k: v for k, v in held.items() if not within(v[0].change.path, restored)}
            records = touched(act)
            if act.call.tool == case.name and (
                stamped(act) or not all(r.is_added for r in records)
            ):
                found[act] = by_collection(row for rows in held.values() for row in rows)
            for record in (record for record in records if record.collection in collections):
                _enter(record, held)
    return found


def _enter(record: Touched, held: dict[Hashable, list[Touched]]) -> None:
    """An item in a list has only a position for a key, so it goes by its first field."""
    is_keyed = not record.key.startswith("#")
    name = record.collection, record.key if is_keyed else next(iter(record.fields.items()), None)
    if record.is_added:
        held.setdefault(name, []).append(record)
    elif record.is_removed:
        held.pop(name, None)
    elif is_keyed and name in held:
        held[name] = [_edited(row, record) for row in held[name]]


def _edited(row: Touched, edit: Touched) -> Touched:
    """A row's fields are still escaped. To escape them again would double them at each edit."""
    values = {name: f'"{value}"' for name, value in row.fields.items()}
    values[edit.field] = json.dumps(edit.after)
    pairs = ", ".join(f'"{name}": {value}' for name, value in values.items())
    return replace(row, after=f"{{{pairs}}}")
