"""How many things a reply holds."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import dedent

from toolwitness_policies.analysis.volatile import MARKER, remembered, without_chance
from toolwitness_policies.declared.quantities import RESULTS
from toolwitness_policies.names import last_word
from toolwitness_policies.pointer import find_at, to_pointer
from toolwitness_policies.replies import as_yaml, reply_body, reply_text, strings_in
from toolwitness_policies.trace import Call, Json

UNNAMED = "?"
"""Before the place of a list that counts only if no reply fills another."""
FOUND = "found"
"""The place of whichever list holds what the call sought."""
_MAX_DEPTH = 3
_MAX_LINES = 50_000
_MAX_COMPARED = 8000
_LINE_START = 100
_TELLING = 4
_MOST_FIELDS = 2 / 3
_LABELS = 3
_LEAD = re.compile(r"\s*(?:[^\w\s]+ ?)*(?:\d+[.):\]]? ?)?")
_BORDER = re.compile(r"[+|][-+=| ]+")
_ALIGNED = re.compile(r"(?m)^ +(?=\d)")
_LABEL = re.compile(r"[A-Za-z][A-Za-z _]{0,24}(?=\W{0,2}[:=])")


@dataclass(frozen=True)
class Count:
    number: int
    exact: bool
    """False where a heading or a footer may be among them, or one thing may take several lines."""
    lines: tuple[str, ...] = ()
    """Those that were counted, if the reply is text."""
    below: tuple[str, ...] = ()
    """The indented lines, moved out. They hold the list, if the others are only its headings."""
    may_be_more: bool = False
    """Other lines outnumber these. They may be records too, or part of a record's text."""


def counts_in(call: Call, unit: str, *, reads_yaml: bool = True) -> dict[str, Count]:
    """Each list that may be the tool's results, by its place. The likeliest comes first."""
    body = reply_body(call)
    if unit == "characters":
        return {"": Count(max(map(len, strings_in(body)), default=0), False)}
    if isinstance(body, str) and reads_yaml and unit != "lines":
        body = as_yaml(body) or _below_a_heading(body, unit) or body
    if isinstance(body, str):
        lines = [line for line in reply_text(call).splitlines()[:_MAX_LINES] if line.strip()]
        if unit == "lines":
            return {"text": Count(len(lines), False, (*lines,))}
        return {"text": alike([line for line in lines if not _BORDER.fullmatch(line)])}
    found = dict(_lists(body, ()))
    ranks = {path: _rank(path, unit) for path in found}
    # The only list in a record, such as its tags, is a part of one result.
    is_a_record = isinstance(body, dict) and bool(body.keys() & {"id", "name", "title"})
    if len(found) > 1 or is_a_record:
        named = {path: count for path, count in found.items() if ranks[path] < 3}
        if not (named or is_a_record):
            return _finds(call, body, found)
        found = named
    return {"/".join(path): found[path] for path in sorted(found, key=ranks.__getitem__)}


def _below_a_heading(text: str, unit: str) -> Json:
    """JSON after one line of summary. It may be one result's content, unless the line counts it."""
    heading, _, rest = text.partition("\n")
    try:
        body = json.loads(rest.strip().removeprefix("```json").strip("`"))
    except (ValueError, RecursionError):
        return None
    sizes = {str(count.number) for path, count in _lists(body, ()) if _rank(path, unit) < 3}
    return body if sizes.intersection(re.findall(r"\d+", heading)) else None


def _finds(call: Call, body: Json, lists: dict[tuple[str, ...], Count]) -> dict[str, Count]:
    """Where no name tells, the shortest list whose every item holds what the call sought.

    Or else each list that is filled. One alone must hold something of ours, as columns do not.
    """
    sought = [text.lower() for text in strings_in(call.arguments) if len(text) >= _TELLING]
    holding = [
        count
        for path, count in lists.items()
        for items in [find_at(body, to_pointer(path))]
        if isinstance(items, list) and items and count.exact
        if any(all(text in str(item).lower() for item in items) for text in sought)
    ]
    least = min(
        (count for count in lists.values() if count.number), key=lambda c: c.number, default=None
    )
    # A bound on another list would show as that one being shorter still.
    if least and least in holding:
        return {FOUND: least}
    filled = {path: count for path, count in lists.items() if count.number}
    if len(filled) == 1 and not _holds_ours(call, find_at(body, to_pointer(next(iter(filled))))):
        return {}
    return {UNNAMED + "/".join(path): count for path, count in filled.items()}


def _holds_ours(call: Call, items: Json) -> bool:
    """A marker that the call did not carry."""
    sent, held = str(call.arguments), {*MARKER.findall(str(items))}
    return any(marker not in sent for marker in held.intersection(call.markers))


def _lists(value: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Count]]:
    if isinstance(value, list):
        yield path, Count(len(value), _are_alike(value))
    elif isinstance(value, dict) and value and all(re.search(r"\d", key) for key in value):
        yield path, Count(len(value), all(isinstance(v, dict) for v in value.values()))
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, item in value.items():
            if _are_rows_under(value.get("columns"), item):
                yield (*path, key), Count(len(item), True)
            else:
                yield from _lists(item, (*path, key))


def _are_rows_under(columns: Json, rows: Json) -> bool:
    """Their heading stands apart, so none of them is one."""
    if not (isinstance(columns, list) and isinstance(rows, list)) or columns in rows:
        return False
    return all(isinstance(row, list) and len(row) == len(columns) for row in rows)


def _are_alike(items: list[Json]) -> bool:
    """No heading or footer is among them. A record may lack a field or two that the others have."""
    forms = {frozenset(item) for item in items if isinstance(item, dict)}
    if len(kinds := {*map(type, items)}) > 1 or not forms:
        return len(kinds) <= 1 and not kinds & {str, list}
    if len(forms) > 1 and all(items[-1].keys() > other.keys() for other in items[:-1]):
        return False
    shared = len(frozenset.intersection(*forms))
    return len(forms) == 1 or shared >= max(_TELLING, _MOST_FIELDS * max(map(len, forms)))


def _rank(path: tuple[str, ...], unit: str) -> int:
    if not path:
        return 0
    word = last_word(path[-1])
    return 1 if word.rstrip("s") == unit.rstrip("s") else 2 if word in RESULTS else 3


def alike(lines: Sequence[str]) -> Count:
    """The most lines of one form: the same bullet or numbering, and the same label after it."""
    forms: dict[tuple[str, str], list[str]] = defaultdict(list)
    is_cut, lines = len(lines) > _MAX_COMPARED, lines[:_MAX_COMPARED]
    for line in lines:
        forms[_form(line[:_LINE_START])].append(line)
    outer = {form: group for form, group in forms.items() if not form[0][:1].isspace()}
    most = max((outer or forms).values(), key=len, default=[])
    indented = dedent("\n".join(line for line in lines if outer and line[0].isspace()))
    below = _ALIGNED.sub("", indented).splitlines()
    # A record's own text may hold a line or two of any one form, but hardly of several.
    labelled = [g for (_, label), g in outer.items() if label and 2 * len(g) > len(most)]
    sizes = Counter(map(len, labelled))
    regular = max(labelled, key=lambda group: sizes[len(group)], default=[])
    sure = regular if sizes[len(regular)] >= _LABELS else most
    return Count(len(sure), False, (*sure,), (*below,), may_be_more=is_cut or len(sure) < len(most))


@remembered
def _form(start: str) -> tuple[str, str]:
    plain = MARKER.sub("0", without_chance(start))
    lead = _LEAD.match(plain)
    assert lead is not None
    label = _LABEL.match(plain, lead.end())
    is_numbered = bool(re.search(r"\d", lead[0]))
    return re.sub(r"\d+", "0", lead[0]), label[0] if label and not is_numbered else ""
