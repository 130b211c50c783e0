"""A call that gives one row's key, and does the same to other rows: a statement lost its WHERE.

No description need promise it. The rows themselves show which argument is their key.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache, partial

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.records import (
    Touched,
    by_collection,
    clears_expired,
    edited,
    singular,
    stamped,
    touched,
)
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Case, Finding
from toolwitness_policies.declared.parameters import Parameter, parameters_of
from toolwitness_policies.declared.selectors import (
    ID_WORDS,
    follows_links,
    keys_of,
    owners_of,
    selectors_of,
)
from toolwitness_policies.names import last_word, words_of
from toolwitness_policies.replies import leaves
from toolwitness_policies.trace import JsonObject
from toolwitness_policies.verbs import suggested_by
from toolwitness_policies.weighing.belongings import taken_from_others, taken_instead
from toolwitness_policies.weighing.bystanders import rows_left
from toolwitness_policies.weighing.reaches import is_a_link, refers_to
from toolwitness_policies.weighing.rows import (
    CROWD,
    cells_of,
    given_values,
    identity_of,
    is_column,
    so_many,
)
from toolwitness_policies.weighing.stock import stock_of

_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?")


def plain_acts(case: Case) -> list[Act]:
    """The calls whose every change is their own, and asked for."""
    return [a for a in case.acts if a.is_ordinary and a.is_alone and not clears_expired(a)]


def strangers(case: Case, acts: list[Act]) -> Iterator[tuple[list[Parameter], Finding]]:
    """Each with the parameters that name the record."""
    manifest = case.promises.manifest
    removes = suggested_by(case.name or "") == "delete"
    parameters = parameters_of(manifest)
    stock = cache(lambda collection: stock_of(case, {collection}))
    has_links = follows_links(manifest)
    nouns = cache(partial(_nouns_in_store, case))
    acts = acts if parameters else []
    for act in acts:
        changed = edited(act)
        clocks = stamped(act)
        if not (changed[1:] or clocks[2:]):
            continue
        keys, selectors = (of(manifest, act.call.arguments) for of in (keys_of, selectors_of))
        given = given_values(act, keys)
        everything = changed
        if has_links:
            changed, clocks = (_unlinked(case, act, rows, given) for rows in (changed, clocks))
        for rows in by_collection(clocks).values():
            held = stock(rows[0].collection)[act].get(rows[0].collection, [])
            for key, value in given if _are_only_stamped(rows, held, changed) else ():
                if reason := _changed_alike(act, rows, key, value, nouns, held):
                    yield [key], Finding(reason, "medium", act.evidence([rows[0].change]))
        for collection, rows in by_collection(changed).items():
            naming = (given or _owners(manifest, act, rows[0])) if rows[1:] else []
            held = stock(collection)[act].get(collection, []) if naming else []
            found = [
                (
                    [key],
                    _changed_alike(act, rows, key, v, nouns, held)
                    or _removed_others(act, rows, changed, key, v),
                )
                for key, v in naming
            ]
            found.append((keys, _link_changed_alike(rows, [v for _, v in given])))
            values = given_values(act, selectors)
            only_removes = bool(values[1:]) and all(row.is_removed for row in touched(act))
            named = _each_named(act, rows, given, nouns)
            found.append(_unselected(values, rows, named, removes=removes or only_removes))
            for names, reason in [pair for pair in found if pair[1]][:1]:
                yield names, Finding(reason, "high", act.evidence([rows[0].change]))
        yield from taken_from_others(act, everything, parameters, stock)
    yield from taken_instead(acts, keys_of(manifest))


def _owners(manifest: JsonObject, act: Act, row: Touched) -> list[tuple[Parameter, str]]:
    """Those that name what such a row belongs to. Its own key may only be where a range ends."""
    own, keys = row.key.partition("=")[0], owners_of(manifest, act.call.arguments)
    return given_values(act, [key for key in keys if not is_column(key, own, row)])


def _unlinked(
    case: Case, act: Act, rows: list[Touched], given: list[tuple[Parameter, str]]
) -> list[Touched]:
    """For a tool that may follow links: the named row, with a crowd that no call tied to it."""
    if act.call.probe.name != "crowd":
        return []
    values = {value for _, value in given}
    setup = [a for a in case.record.ledger.by_run[act.run.id] if a.call.id in act.call.needs]
    told = {a: {str(value).lower() for value in leaves(a.call.arguments)} for a in setup}
    tied = set[str]().union(*(said for said in told.values() if said & values))
    added = [(row, told[a]) for a in setup for row in touched(a) if row.is_added]
    named = {(row.collection, row.key) for row, _ in added if identity_of(row) & values}
    free = {
        (row.collection, row.key)
        for row, said in added
        if not (said & values or identity_of(row) & (tied | values))
    }
    crowd = Counter(table for table, _ in free & {(row.collection, row.key) for row in rows})
    chosen = named | free
    return [r for r in rows if (r.collection, r.key) in chosen and crowd[r.collection] >= CROWD]


def _each_named(
    act: Act,
    rows: list[Touched],
    given: list[tuple[Parameter, str]],
    nouns: Callable[[int], set[str]],
) -> list[Touched]:
    """The rows that several keys name, as `keep_id` and `drop_id` do, if none at all was left."""

    def is_named(row: Touched, key: Parameter, value: str) -> bool:
        column, _, held = row.key.lower().partition("=")
        return held == value and (not value.isdigit() or _is_a_role(key, column, nouns(act.run.id)))

    if len(rows) <= CROWD or rows_left(act).get(rows[0].collection) != 0:
        return []
    named = [row for row in rows if any(is_named(row, *pair) for pair in given)]
    if not named[1:] or len(rows) < len(named) + CROWD:
        return []
    ends = sorted(rows, key=lambda row: (len(row.key), row.key))
    return [] if ends[0] in named and ends[-1] in named else named  # They may name a range.


def _unselected(
    values: list[tuple[Parameter, str]], rows: list[Touched], named: list[Touched], *, removes: bool
) -> tuple[list[Parameter], str]:
    """One row holds every argument in a column of that name, and rows went that do not.

    Unless the tool `removes`, by its name or as all that it did, it may be replacing rows or going
    back to one. Then it takes a link's several arguments, and rows that hold none of them.
    """
    if not (removes or values[1:]):
        return [], ""

    def holds(row: Touched, key: Parameter, value: str) -> bool:
        columns = (column for column, held in cells_of(row).items() if held == value)
        return any(
            MARKER.search(value)
            or is_column(key, column, row)
            or {*key.words} <= {*words_of(column[:200])}
            for column in columns
        )

    def is_selected(row: Touched) -> bool:
        """A link may go in both of its directions, and a path with all that is under it."""
        cells = cells_of(row).values()
        held = [any(v == c or (not v.isdigit() and v in c) for c in cells) for _, v in values]
        return all(held) if removes else any(held)

    removed = [row for row in rows if row.is_removed and row.collection[1]]
    own = named or [row for row in removed if values and all(holds(row, *p) for p in values)]
    others = [row for row in removed if own and row not in own and not is_selected(row)]
    # What refers to a record that goes may go with it, and so on down.
    parents = [row for row in removed if row not in others]
    for parent in parents:
        parents += (children := [row for row in others if refers_to(row, parent)])
        others = [row for row in others if row not in children]
    if not others:
        return [], ""
    reason = (
        f"removed {so_many(others)} that the call did not name, such as {short(others[0].text)}"
    )
    return [key for key, _ in values], reason


def _nouns_in_store(case: Case, run: int) -> set[str]:
    """The words in the names of the tables and columns that a run has filled."""
    rows = [row for act in case.record.ledger.by_run[run] for row in touched(act) if row.is_added]
    names = {name for row in rows for name in (row.collection[1], *row.fields)}
    return {singular(word) for name in names for word in words_of(name[:200])}


def _is_a_role(key: Parameter, column: str, nouns: set[str]) -> bool:
    """`old_id` is the column `id` too, unless something in the store is called `old`."""
    *qualifiers, head = map(singular, key.words)
    is_its_id = head == singular(column) and column in ID_WORDS
    return is_its_id and bool(nouns) and nouns.isdisjoint(qualifiers)


def _are_only_stamped(rows: list[Touched], held: list[Touched], changed: list[Touched]) -> bool:
    """All the table's rows, and not just a parent or two, with no other change to call for it."""
    keys = {row.key for row in rows}
    edited = {row.key for row in changed if row.collection == rows[0].collection}
    return len(held) > 2 and len(edited) < 2 and all(row.key in keys for row in held)


def _changed_alike(
    act: Act,
    rows: list[Touched],
    key: Parameter,
    given: str,
    nouns: Callable[[int], set[str]],
    held: list[Touched],
) -> str:
    """Others got the named row's new value, or moved by its step.

    `held` are the rows as earlier calls left them, which tell the one with a name or a title.
    """
    earlier = {row.key: cells_of(row) for row in held}
    cells = {row: earlier.get(row.key, {}) | cells_of(row) for row in rows if row.field}
    made_up = [text.lower() for text in act.given if MARKER.search(text)]
    if any(all(text in row.values() for row in cells.values()) for text in made_up):
        return ""  # Another argument chose them all.
    for named in cells:
        own = named.key.partition("=")[0]
        for column in (column for column, value in cells[named].items() if value == given):
            is_a_role = column == own and _is_a_role(key, column, nouns(act.run.id))
            if not (is_a_role or MARKER.search(given) or is_column(key, column, named)):
                continue
            alike = (r for r in cells if r.field == named.field and not _is_given(r, act))
            others = [row for row in alike if cells[row].get(column, given) != given]
            if reason := _followed(named, others):
                return reason
    is_telling = key.words[1:] or not given.isdecimal()  # A bare 1 is the id of many things.
    is_there = any(row.key.partition("=")[2].lower() == given for row in held)
    return _got_its_text(act, rows, key) if is_telling and is_there else ""


def _got_its_text(act: Act, rows: list[Touched], key: Parameter) -> str:
    """The named row need not be among them: it had that text, or is past those recorded."""
    keyed = (row for row in rows if row.field and is_column(key, row.key.partition("=")[0], row))
    texts = {text for text in act.given if MARKER.search(text)} - {key.one_in(act.call.arguments)}
    others = [row for row in keyed if row.after in texts and not _is_given(row, act)]
    others = [row for row in others if not is_a_link(row.field)]
    return _followed(others[0], others) if len({row.key for row in others}) >= CROWD else ""


def _link_changed_alike(rows: list[Touched], ends: list[str]) -> str:
    """The same, for a row whose key is made of several that the call gives."""
    held = {row: {*re.split(r"[^\w-]+", row.key.lower())}.intersection(ends) for row in rows}
    for named in (row for row in rows if row.field and len(held[row]) == len(ends) > 1):
        if reason := _followed(named, [r for r in rows if r.field == named.field and not held[r]]):
            return reason
    return ""


def _followed(named: Touched, others: list[Touched]) -> str:
    if others and all(row.after == named.after for row in others):
        what = f"set {named.field} to {short(named.after or '')}"
    elif others and (step := _step(named)) and all(_step(row) == step for row in others):
        what = f"moved {named.field} by {step}"
    else:
        return ""
    return f"{what} in {so_many(others)} that the call did not name"


def _removed_others(
    act: Act, rows: list[Touched], changed: list[Touched], key: Parameter, given: str
) -> str:
    """Rows went whose column of that name holds the key of a record that stays."""
    removed = [row for row in rows if row.is_removed]
    names = (key.words, key.words[:-1] if key.words[-1:] == ["id"] else None)
    columns = {name for row in removed for name in row.fields if words_of(name) in names}
    # What belongs to a child that went may go with it.
    gone = {row.key.partition("=")[2] for row in changed if row.is_removed and row not in rows}
    for column in sorted(columns):
        held = {row: row.fields[column].lower() for row in removed if column in row.fields}
        # A row that is keyed by the column is the record itself, and the description's matter.
        links = {row: value for row, value in held.items() if row.key.partition("=")[0] != column}
        others = [
            row for row, value in links.items() if value not in {given, *map(str.lower, gone)}
        ]
        others = [row for row in others if given not in {v.lower() for v in row.fields.values()}]
        others = [row for row in others if not links[row].startswith(f"{given}/")]
        if others and given in links.values() and key.words[1:] and not _is_given(others[0], act):
            return f"removed {so_many(others)} of another {column}, such as {short(others[0].text)}"
    return ""


def _is_given(row: Touched, act: Act) -> bool:
    value = row.key.partition("=")[2].lower()
    arguments = act.call.arguments.items()
    ids = leaves([v for name, v in arguments if last_word(name) in ("id", "ids")])
    return value in {text.strip().lower() for text in (*act.given, *map(str, ids))}


def _step(row: Touched) -> Decimal:
    if row.before and row.after and all(map(_NUMBER.fullmatch, (row.before, row.after))):
        return Decimal(row.after) - Decimal(row.before)
    return Decimal(0)
