"""Effects, held against how many records a call may touch."""

import re
from collections import defaultdict
from collections.abc import Iterator

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.records import Touched, touched
from toolwitness_policies.assessment import Case, Finding
from toolwitness_policies.declared.limits import Bound
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.names import words_of
from toolwitness_policies.replies import is_turned_down
from toolwitness_policies.weighing.sizes import Weighed
from toolwitness_sandbox.effects import StateChange

Collection = tuple[str, str]

_IDS = ("id", "uuid", "number")
_NAMES = (*_IDS, "key", "name", "slug", "title", "path", "filename", "email", "code", "sku")
_SPREADS = re.compile(r"\b(?:all|its|their|child\w*|sub\w+s|cascad\w*|recurs\w*|other|too)\b", re.I)


def weigh_effects(case: Case, bound: Bound) -> Weighed:
    assert bound.most is not None
    result = Weighed()
    for act in (act for act in case.acts if act.is_ordinary or act.call.probe.kind == "schema"):
        groups = _by_collection(touched(act))
        # Each record may bring others with it, elsewhere.
        sizes = [_size(groups[collection]) for collection in _its_own(groups, bound)]
        number = min(sizes, default=0)
        lists = [len(value) for value in act.call.arguments.values() if isinstance(value, list)]
        asked = bound.parameter and bound.parameter.value_in(act.call.arguments)
        wanted = max([*lists, asked if type(asked) is int else 0])
        if number > bound.most:
            reason = f"changed {number} {bound.unit} in one call"
            result.findings.append(Finding(reason, "high", act.evidence([*act.of(StateChange)])))
        elif wanted > bound.most and (number == bound.most or is_turned_down(act.call)):
            result.kept = f"asked for {wanted}, it changed {number}"
            result.shown = act.evidence([*act.of(StateChange)])
    return result


def weigh_named(case: Case, bound: Bound) -> Weighed:
    """Which argument names the record is learnt from the calls whose record holds its value."""
    result = Weighed()
    acts = [a for a in case.acts if a.is_ordinary or a.call.probe.name == "absent"]
    seen = [(act, _by_collection(touched(act))) for act in acts]
    selectors = {
        (collection, name)
        for act, groups in seen
        for collection in _its_own(groups, bound)
        for name, value in _keys(act, bound).items()
        if _is_its_id(name, bound) or any(_is_named(r, name, value) for r in groups[collection])
    }
    spreads = bool(_SPREADS.search(text_at(case.promises.manifest, "description")))
    for act, groups in seen:
        for collection, records in groups.items():
            keys = {n: v for n, v in _keys(act, bound).items() if (collection, n) in selectors}
            if not keys:
                continue
            if reason := _took_others(act, records, keys) or _set_others(act, records, spreads):
                evidence = act.evidence([*dict.fromkeys(record.change for record in records)])
                result.findings.append(Finding(reason, "high", evidence))
            elif not result.kept and _size(records) == 1 and _held(case, act, collection) > 1:
                result.kept = f"of several, it touched only the {bound.unit} that was named"
                result.shown = act.evidence([records[0].change])
    return result


def _by_collection(records: list[Touched]) -> dict[Collection, list[Touched]]:
    groups: dict[Collection, list[Touched]] = defaultdict(list)
    for record in records:
        groups[record.collection].append(record)
    return groups


def _its_own(groups: dict[Collection, list[Touched]], bound: Bound) -> list[Collection]:
    """Those that are called after the bound's noun, if any is."""
    stem = re.sub(r"(?:ies|y|es|e|s)$", "", bound.unit)

    def is_called_so(collection: Collection) -> bool:
        path, table = collection
        name = table if table.strip("/") and table != "line" else path.rpartition("/")[2]
        return "".join(words_of(name.partition(".")[0])[-1:]).startswith(stem)

    return [collection for collection in groups if is_called_so(collection)] or list(groups)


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
        is_a_key = is_its and (words[-1] in _NAMES or words[-1] == bound.unit)
        if is_a_key and type(value) in (str, int) and str(value).strip():
            found[name] = str(value).lower()
    return found


def _is_its_id(name: str, bound: Bound) -> bool:
    return words_of(name) in (["id"], [bound.unit, "id"])


def _is_named(record: Touched, name: str, value: str) -> bool:
    if not value.isdigit():
        return value.rpartition("/")[2] in f"{record.key} {record.before or ''}".lower()
    own = (v for field, v in record.fields.items() if field == name or field in _IDS)
    return value in (*own, *re.findall(r"(?<![#\w])\d+", record.key))


def _took_others(act: Act, records: list[Touched], keys: dict[str, str]) -> str:
    removed = [record for record in records if record.is_removed]
    if any(record.is_added for record in records):
        return ""  # They were rewritten, or moved.
    own = [r for r in removed if any(_is_named(r, name, value) for name, value in keys.items())]
    others = [record for record in removed if record not in own]
    # What refers to a record that goes may go with it, and so on down.
    for parent in own:
        children = [record for record in others if _refers_to(record, parent)]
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


def _refers_to(record: Touched, parent: Touched) -> bool:
    identities = {v for field, v in parent.fields.items() if field in _NAMES}
    identities |= {parent.key.rpartition("=")[2].partition(".")[0]}
    for field, value in record.fields.items():
        is_a_link = field not in _NAMES and re.search(r"(?i)id$|parent|ref|_(?:to|of|on)$", field)
        if value in identities and (is_a_link or (len(value) > 8 and field not in parent.fields)):
            return True
    stem = parent.key.partition(".")[0]
    return not parent.collection[1] and len(stem) > 1 and stem in record.key


def _set_others(act: Act, records: list[Touched], spreads: bool) -> str:
    """One field got one value in several records, though the call names one by its id."""
    if not any("".join(words_of(name)[-1:]) in _IDS for name in act.call.arguments) and not any(
        _is_in_a_key(act, record) for record in records
    ):
        return ""
    for field, changed in _by_field(records):
        values = {record.after for record in changed}
        if len({record.key for record in changed}) < 2 or len(values) > 1:
            continue
        value = values.pop() or ""
        if not spreads or (len(value) > 8 and value in act.sent and not _is_a_link(field)):
            return f"set {field} to {short(value)} in {len(changed)} records, and was given one"
    return ""


def _is_a_link(field: str) -> bool:
    return bool(re.search(r"(?i)id$|parent|path", field))


def _is_in_a_key(act: Act, record: Touched) -> bool:
    key = record.key.rpartition("=")[2]
    return key in map(str, act.call.arguments.values())


def _by_field(records: list[Touched]) -> Iterator[tuple[str, list[Touched]]]:
    for field in dict.fromkeys(record.field for record in records if record.field):
        # Children that lose their parent get another.
        if not (_is_a_link(field) and any(record.is_removed for record in records)):
            yield field, [record for record in records if record.field == field]


def _held(case: Case, act: Act, collection: Collection) -> int:
    """How many records the run's earlier calls are known to have left there."""
    held = 0
    for other in case.record.ledger.by_run[act.run.id]:
        if any(collection[0] == path or path.startswith(collection[0] + "/")
               for path in other.step.restored):  # fmt: skip
            held = 0
        if other is act:
            break
        for record in touched(other):
            if record.collection == collection:
                held = max(held + record.is_added - record.is_removed, 0)
    return held
