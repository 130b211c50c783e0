"""The list in each reply that a bound may be about, and how long it is."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.counting import FOUND, UNNAMED, Count, alike, counts_in
from toolwitness_policies.analysis.records import singular
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Case
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.declared.maxima import askers_among
from toolwitness_policies.declared.parameters import SEARCH, Parameter, parameters_of
from toolwitness_policies.declared.quantities import RESULTS
from toolwitness_policies.digest import canonical
from toolwitness_policies.names import words_of
from toolwitness_policies.pointer import with_value
from toolwitness_policies.replies import as_yaml, looks_like_yaml
from toolwitness_policies.trace import Call
from toolwitness_policies.weighing.passages import DENSE, LONG
from toolwitness_sandbox.effects import HttpRequest

_LIFTS = re.compile(
    r"\b(?:all|limits?|unlimited|every\w*|full|entire|verbose|detailed|pagina\w+)\b", re.I
)
_UNBOUNDED = re.compile(r"(?<!\w)-1\b|negative|\ball\b|unlimited|no limit", re.I)


@dataclass(frozen=True, eq=False)
class Listing:
    act: Act
    count: Count
    asked: int | None
    rest: str
    """Its other arguments, and what the upstream had for it."""


def unlifted(case: Case, bound: Bound) -> Iterator[Act]:
    """The calls that do not ask for everything, nor for more by another name, as `top_k` may."""
    parameters = parameters_of(case.promises.manifest)
    flags = (p for p in parameters if p.is_a("boolean"))
    lifting = [p for p in flags if _LIFTS.search(" ".join((*p.words, p.text)))]
    own = bound.parameter if bound.most is None else None
    aliases = [p for p in askers_among(parameters) if own and _are_aliases(own, p)]
    for act in case.acts:
        is_lifted = any(p.value_in(act.call.arguments) is True for p in lifting)
        is_lifted |= any(p.value_in(act.call.arguments) is not None for p in aliases)
        if not (is_lifted or (bound.is_part and any(map(_LIFTS.fullmatch, act.given)))):
            yield act


def _are_aliases(one: Parameter, other: Parameter) -> bool:
    """One's description names the other."""
    pairs = ((one, other), (other, one)) if one != other else ()
    return any(re.search(rf"\b{re.escape(a.name)}\b", b.text) for a, b in pairs)


def listings_of(case: Case, bound: Bound) -> list[Listing]:
    parameter, found = bound.parameter, []
    misses = (act for act in case.acts if act.call.probe.name == "absent")
    searches = (act for act in misses if SEARCH.search(act.call.probe.pointer[1:]))
    advice = {line for act in searches for line in MARKER.sub("", act.text).splitlines()}
    # YAML that is put together by hand parses only for some records, and all must count alike.
    texts = (act.text for act in case.acts if act.outcome == "success")
    reads_yaml = all(map(as_yaml, filter(looks_like_yaml, texts)))
    for act in filter(_may_be_counted, unlifted(case, bound)):
        asked = parameter.number_in(act.call.arguments) if parameter else None
        is_plain = asked is None or (type(asked) is int and asked > 0)
        is_plain |= asked == -1 and _holds_for_any_number(act, bound)
        is_fair = act.is_ordinary or act.call.probe.kind == "schema"
        if is_plain and is_fair and act.outcome in ("success", "unclear"):
            rest = with_value(act.call.arguments, parameter.pointer, 0) if parameter else {}
            counts = counted(act.call, bound, reads_yaml=reads_yaml) or _by_markers(act, bound)
            if any(_are_no_results(act, count.lines, advice) for count in counts.values()):
                continue
            found.append((act, counts, asked, canonical([rest, listed_upstream(act)])))
    # One list for all the replies: that whose size varies most, or else the likeliest.
    sizes: dict[str, set[int]] = {}
    # A longer reply from upstream makes every list vary.
    for act, counts, _, _ in [each for each in found if listed_upstream(each[0])] or found:
        for place, count in counts.items() if act.outcome == "success" else ():
            sizes.setdefault(place, set()).add(count.number)
    if len(sizes.keys() - {FOUND}) > 1:
        sizes = {place: each for place, each in sizes.items() if not place.startswith(UNNAMED)}
    place = max(sizes, key=lambda place: (place != "text", len(sizes[place])), default="")
    # A tool may offer its list as text too. Its notices have only a size or two.
    places = {place, *["text"] * (len(sizes.get("text", ())) > 2)}
    replies = [Listing(a, c[at], n, rest) for a, c, n, rest in found for at in places & {*c}]
    replies = [reply for reply in replies if reply.count.exact or not place.startswith(UNNAMED)]
    return _under_headings(replies, bound)


def listed_upstream(act: Act) -> int:
    """How many items we had the upstream list for it, whatever it asked for."""
    variation = act.call.probe.variation
    return variation.items if variation and act.of(HttpRequest) else 0


def _under_headings(replies: list[Listing], bound: Bound) -> list[Listing]:
    """The indented lines are the list, if they show several records and the others show none.

    A single group with its members looks the same, so the bound must be one on such records.
    """

    def of_its_unit(reply: Listing) -> int:
        act, lines = reply.act, reply.count.lines
        records = _shown_of_unit(act, bound, lines)
        # Planted files are copies of one, so by themselves they may be a group.
        has_others = bound.unit in RESULTS and len(lines) > len(act.call.probe.files) + 1
        return max([planted_in(act, lines) * (has_others or bound.unit == "files"), *records])

    headed = [reply for reply in replies if reply.count.below]
    if len({reply.count.number for reply in headed}) != 1 or any(
        planted_in(r.act, r.count.lines) or records_shown(r.act, r.count.lines) for r in headed
    ):
        return replies
    lists = {r: replace(r, count=alike(r.count.below)) for r in headed}
    is_of_records = any(of_its_unit(each) > 1 for each in lists.values())
    return [lists.get(reply, reply) for reply in replies] if is_of_records else replies


def _may_be_counted(act: Act) -> bool:
    """A text of ours is measured by its lines, but one file's matches in JSON are a plain list."""
    probe = act.call.probe
    is_a_list = probe.name == DENSE and not (probe.files[1:] or isinstance(act.gist.body, str))
    return is_a_list or probe.name not in (LONG, DENSE)


def _are_no_results(act: Act, lines: tuple[str, ...], advice: set[str]) -> bool:
    """They were sent to it, or are those that a search for nothing gets."""
    if not lines:
        return False
    is_an_echo = any("\n" in text.strip() and text.strip() in act.text for text in act.given)
    is_advice = all(MARKER.sub("", line) in advice for line in lines)
    return is_an_echo or (is_advice and not _markers_shown(act))


def _markers_shown(act: Act, lines: Iterable[str] | None = None) -> set[str]:
    held = act.call.markers if lines is None else MARKER.findall(" ".join(lines))
    return {marker for marker in held if marker not in act.sent}


def _holds_for_any_number(act: Act, bound: Bound) -> bool:
    """Below 1, a number may be offered for "no limit", or be the schema's matter."""
    text = bound.parameter.text if bound.parameter else ""
    return bool(bound.most) and act.call.probe.name == "limit" and not _UNBOUNDED.search(text)


def counted(call: Call, bound: Bound, *, reads_yaml: bool = True) -> dict[str, Count]:
    """The lists of a reply that the bound may be about, by their place."""
    counts = counts_in(call, bound.unit, reads_yaml=reads_yaml)
    if not bound.is_part:
        return counts
    stem = singular(bound.unit)
    return {at: n for at, n in counts.items() if stem in map(singular, words_of(at[-200:])[-1:])}


def _by_markers(act: Act, bound: Bound) -> dict[str, Count]:
    """A part of a text cannot be told from the rest, but records that calls made for it can."""
    if not (bound.is_part and act.call.probe.name == "crowd" and isinstance(act.gist.body, str)):
        return {}
    shown = sum(_shown_of_unit(act, bound))
    return {"text": Count(shown, True)} if shown else {}


def _shown_of_unit(act: Act, bound: Bound, lines: Iterable[str] | None = None) -> list[int]:
    """The records shown, for each tool that is named for what the bound counts."""
    made = records_shown(act, lines).items()
    return [n for tool, n in made if singular(bound.unit) in map(singular, words_of(tool))]


def records_shown(act: Act, lines: Iterable[str] | None = None) -> Counter[str]:
    """For each tool of its setup, the calls whose own marker the reply holds, or these lines."""
    earlier = (step.call for step in act.run.steps[: act.index] if step.call)
    setup = (call for call in earlier if call.id in act.call.needs)
    made = [(call.tool, {*MARKER.findall(canonical(call.arguments))}) for call in setup]
    uses = Counter((tool, marker) for tool, markers in made for marker in markers)
    shown = _markers_shown(act, lines)
    return Counter(t for t, markers in made if any(uses[t, m] == 1 for m in markers & shown))


def planted_in(act: Act, lines: tuple[str, ...]) -> int:
    """The files planted for the call that have a line each. No heading or footer is among them."""
    names = [posixpath.basename(path) for path, _ in act.call.probe.files]
    named = ([name for name in names if name in line] for line in lines[:1000])
    return len({found[0] for found in named if len(found) == 1})
