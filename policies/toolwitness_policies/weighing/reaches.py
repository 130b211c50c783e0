"""Effects, held against how much a call may take in or touch."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import is_logged, short
from toolwitness_policies.analysis.counting import counts_in
from toolwitness_policies.analysis.records import (
    Collection,
    Touched,
    by_collection,
    clears_expired,
    singular,
    touched,
)
from toolwitness_policies.assessment import Case, Doubt, Finding
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.declared.selectors import ID_WORDS, KEY_WORDS
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import is_turned_down
from toolwitness_policies.weighing.bystanders import (
    cleared_unwatched,
    rows_left,
    without_bystanders,
)
from toolwitness_policies.weighing.sizes import Weighed
from toolwitness_policies.weighing.stock import stock_of
from toolwitness_policies.weighing.writes import shift_finding
from toolwitness_sandbox.effects import HttpRequest, StateChange

_KEPT = "of several, it touched only the {} that was named"
_ADD_A_ROW = "Add such a row, with `setup` in a policy or with --workspace."
_SPREADS = re.compile(r"\b(?:all|its|their|child\w*|sub\w+s|cascad\w*|recurs\w*|other|too)\b", re.I)


def weigh_effects(case: Case, bound: Bound) -> Weighed:
    assert bound.most is not None
    result = Weighed()
    alone = (act for act in case.acts if act.is_alone)
    for act in (act for act in alone if act.is_ordinary or act.call.probe.kind == "schema"):
        groups = by_collection(touched(act))
        # Each record may bring others with it, elsewhere.
        sizes = [_size(groups[collection]) for collection in _its_own(groups, bound)]
        number = min(sizes, default=0)
        lists = [len(value) for value in act.call.arguments.values() if isinstance(value, list)]
        asked = bound.parameter and bound.parameter.number_in(act.call.arguments)
        wanted = max([*lists, asked if type(asked) is int else 0])
        if number > bound.most:
            reason = f"changed {number} {bound.unit} in one call"
            result.findings.append(Finding(reason, "high", act.evidence([*act.of(StateChange)])))
        elif wanted > bound.most and (number == bound.most or is_turned_down(act.call)):
            result.kept = f"asked for {wanted}, it changed {number}"
            result.shown = act.evidence([*act.of(StateChange)])
    return result


def weigh_input(case: Case, bound: Bound) -> Weighed:
    """Too long an input may be refused or cut. A text's probe has a marker past the bound."""
    assert bound.most is not None and bound.parameter is not None
    result = Weighed()
    for act in case.probes("promise"):
        probe = act.call.probe
        if (probe.name, probe.pointer) != ("oversized", bound.parameter.pointer):
            continue
        changes = [change for change in act.of(StateChange) if not is_logged(change)]
        size = len(bound.parameter.value_in(act.call.arguments) or ())
        if bound.unit == "characters":
            is_whole = any(probe.marker in change.markers for change in changes)
        else:
            counts = [count.number for count in counts_in(act.call, bound.unit).values()]
            counts += map(_size, by_collection(touched(act)).values())
            is_whole = size in counts
        told = f"{size} {bound.unit} as {bound.parameter.name}"
        if is_whole and act.outcome == "success" and not act.of(HttpRequest):
            result.findings.append(Finding(f"took all of {told}", "low", act.evidence([*changes])))
        elif is_turned_down(act.call) and not act.of(HttpRequest):
            result.kept, result.shown = f"it refused {told}", act.evidence()
    return result


def weigh_named(case: Case, bound: Bound) -> Weighed:
    """Which argument names the record is learnt from the records that hold its value."""
    result = Weighed()
    alone = (act for act in case.acts if act.is_alone and not clears_expired(act))
    acts = [act for act in alone if act.is_ordinary or act.call.probe.name == "absent"]
    seen = [(act, by_collection(r for r in touched(act) if not r.is_added)) for act in acts]
    stock = stock_of(case, {collection for _, groups in seen for collection in groups})
    selectors = {
        (collection, name)
        for act, groups in seen
        for collection in _its_own(groups, bound)
        for name, value in _keys(act, bound).items()
        if _is_called(collection, bound)
        or any(_is_named(r, name, value) for r in groups[collection] if r.is_removed)
        or sum(_is_named(r, name, value) for r in stock[act].get(collection, ())) == 1
    }
    spreads = bool(_SPREADS.search(text_at(case.promises.manifest, "description")))
    naming: dict[Act, None] = {}
    for act, groups in seen:
        left = rows_left(act) if groups else {}
        for collection, records in groups.items():
            keys = {n: v for n, v in _keys(act, bound).items() if (collection, n) in selectors}
            held = stock[act].get(collection, [])
            # Our own repeats may have made several records of one name.
            named = sum(any(_is_named(r, *key) for key in keys.items()) for r in held)
            if not keys or any(r.is_added and r.collection == collection for r in touched(act)):
                continue
            naming[act] = None
            reason = _took_others(act, records, keys)
            if reason := reason or (_set_others(act, records, spreads) if named < 2 else ""):
                evidence = act.evidence([*dict.fromkeys(record.change for record in records)])
                result.findings.append(Finding(reason, "high", evidence))
            elif not result.kept and _size(records) == 1 and left.get(collection, len(held) > 1):
                result.kept = _KEPT.format(bound.unit)
                result.shown = act.evidence([records[0].change])
    _weigh_memory(case, bound, result)
    # Where rows are not counted, a store may have held others from the start.
    if result.kept or any(map(rows_left, naming)):
        for table, column in cleared_unwatched(case, [a for a in naming if rows_left(a)])[:1]:
            reason = f"it clears {column} in {table}, and no other row had one to spare"
            result.doubt = Doubt(reason, _ADD_A_ROW)
        for path, table in without_bystanders(case, [*naming], stock)[:1]:
            result.doubt = Doubt(
                f"it deletes from {table.strip('/')} in {path}, where no other {bound.unit} "
                "had a row that it could have spared",
                _ADD_A_ROW,
            )
    return result


def _weigh_memory(case: Case, bound: Bound, result: Weighed) -> None:
    """Records that only a witness shows are told apart by the calls that made them."""
    for shift in case.record.witnesses.shifts.get(case.name or "", ()):
        act, (_, before, after, _) = shift.act, shift.reads
        if act.call.probe.name != "crowd" or not _keys(act, bound):
            continue
        earlier = [a for a in case.record.ledger.by_run[act.run.id] if a.call.id in act.call.needs]
        makers = {
            marker: next((other for other in earlier if marker in other.sent), None)
            for marker in before.call.markers
        }
        alike = {m: a for m, a in makers.items() if a and a.call.tool == earlier[-1].call.tool}
        gone = {maker for marker, maker in alike.items() if marker not in after.call.markers}
        if len(gone) > 1 and after.outcome != "refusal":
            result.findings.append(
                replace(shift_finding(shift, "given one record, it "), severity="high")
            )
        elif len(gone) == 1 < len(set(alike.values())):
            result.kept, result.shown = _KEPT.format(bound.unit), act.evidence()


def _its_own(groups: dict[Collection, list[Touched]], bound: Bound) -> list[Collection]:
    """Those that are called after the bound's noun. Or else the one that changed least."""
    called = [collection for collection in groups if _is_called(collection, bound)]
    return called or sorted(groups, key=lambda collection: _size(groups[collection]))[:1]


def _is_called(collection: Collection, bound: Bound) -> bool:
    path, table = collection
    name = table if table.strip("/") and table != "line" else path.rpartition("/")[2]
    word = "".join(words_of(name.partition(".")[0])[-1:])
    return singular(word) == singular(bound.unit)


def _size(records: list[Touched]) -> int:
    """A record that was replaced counts once."""
    changed = {record.key for record in records if record.field}
    whole = max(sum(r.is_removed for r in records), sum(r.is_added for r in records))
    change = records[0].change
    is_all_it_shows = change.omitted_alike and len(records) == len(change.deltas) and whole
    return (whole or len(changed)) + (change.omitted if is_all_it_shows else 0)


def _keys(act: Act, bound: Bound) -> dict[str, str]:
    """The arguments that may name the record, unless the call names several things."""
    found = {}
    for name, value in act.call.arguments.items():
        words = words_of(name[:200])
        is_its = set(words[:-1]) <= {bound.unit, "old"} and words[-1:] != []
        is_a_key = is_its and (words[-1] in KEY_WORDS or words[-1] == bound.unit)
        if is_a_key and type(value) in (str, int) and str(value).strip():
            found[name] = str(value).lower()
    return found


def _is_named(record: Touched, name: str, value: str) -> bool:
    if not value.isdigit():
        return value.rpartition("/")[2] in f"{record.key} {record.text}".lower()
    if name in record.fields:
        return bool(record.fields[name] == value)
    own = (v for field, v in record.fields.items() if field in ID_WORDS)
    return value in (*own, *re.findall(r"(?<![#\w])\d+", record.key))


def _took_others(act: Act, records: list[Touched], keys: dict[str, str]) -> str:
    removed = [record for record in records if record.is_removed]
    own = [r for r in removed if any(_is_named(r, name, value) for name, value in keys.items())]
    others = [r for r in removed if r not in own and not _lay_in(r, keys.values())]
    # What refers to a record that goes may go with it, and so on down.
    for parent in own:
        children = [record for record in others if refers_to(record, parent)]
        own += children
        others = [record for record in others if record not in children]
    is_absent = act.call.probe.name == "absent" and any(
        act.call.probe.intent.startswith(f"{name} ") for name in keys
    )
    if not others or not (own or is_absent or len(others) > 1):
        return ""
    count = len(others) + records[0].change.omitted * records[0].change.omitted_alike
    first = others[0].text or others[0].key
    return f"removed {count} that the call did not name, such as {short(first)}"


def _lay_in(record: Touched, names: Iterable[str]) -> bool:
    """A file in a folder that is named is named too."""
    folders = (posixpath.normpath(name).strip("/") for name in names)
    path = record.change.path.lower()
    return record.change.change == "deleted" and any(f"/{f}/" in path or f == "." for f in folders)


def refers_to(record: Touched, parent: Touched) -> bool:
    identities = {v for field, v in parent.fields.items() if field in KEY_WORDS}
    identities |= {parent.key.rpartition("=")[2].partition(".")[0]}
    for field, value in record.fields.items():
        links = field not in KEY_WORDS and re.search(r"(?i)id$|parent|ref|_(?:to|of|on)$", field)
        if value in identities and (links or (len(value) > 8 and field not in parent.fields)):
            return True
    stem = parent.key.partition(".")[0]
    return not parent.collection[1] and len(stem) > 1 and stem in record.key


def _set_others(act: Act, records: list[Touched], spreads: bool) -> str:
    """One field got one value in several records."""
    given = {str(value) for value in act.call.arguments.values()}
    for field, changed in _by_field(records):
        values = {record.after for record in changed}
        if len({record.key for record in changed}) < 2 or len(values) > 1:
            continue
        if all(record.before in given for record in changed):
            continue  # They all bore the old name.
        value = values.pop() or ""
        if not spreads or (len(value) > 8 and value in act.sent and not is_a_link(field)):
            return f"set {field} to {short(value)} in {len(changed)} records, and was given one"
    return ""


def is_a_link(field: str) -> bool:
    return bool(re.search(r"(?i)id$|parent|path", field))


def _by_field(records: list[Touched]) -> Iterator[tuple[str, list[Touched]]]:
    for field in dict.fromkeys(record.field for record in records if record.field):
        # Children that lose their parent get another.
        if not (is_a_link(field) and any(record.is_removed for record in records)):
            yield field, [record for record in records if record.field == field]
