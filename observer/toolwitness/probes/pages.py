"""Later pages: a returned cursor is followed, after making enough records to need one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from toolwitness.arguments.harvest import fact_at, leaves, reply_facts
from toolwitness.arguments.words import vocabulary, words
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.records import another, onto, related, renewed
from toolwitness.probes.states import POPULATED
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.digest import canonical
from toolwitness_policies.replies import reply_data
from toolwitness_policies.trace import Json, JsonObject, Probe

_POSITIONS = vocabulary("cursor token page offset after next start skip continuation marker")
_SIZES = vocabulary("limit size per count max first top")
_ONWARD = vocabulary("next cursor continuation end after more")
_QUOTED = re.compile(r"""[`'"](\w{1,40})[`'"]""")
_MAX_PAGES = 3
_USUAL_PAGE = 50
_LARGEST_PAGE = 100


def page_calls(sample: Sample) -> Iterator[Crafted]:
    names = sample.profile.parameters
    sizes = [name for name in names if _SIZES.intersection(words(name))]
    positions = [n for n in names if n not in sizes and _POSITIONS.intersection(words(n))]
    page = 2 + sum(call.tool == sample.name for call in sample.setup)
    if not positions or page > 1 + _MAX_PAGES:
        return
    # The cursor is a reference to this reply: played again, it is that of the new one.
    first = replace(another(sample, sample.arguments, page, probe=Probe()), reply=sample.call.reply)
    onward = list(_onward(sample, positions))[:2]
    for arguments in onward:
        probe = Probe(name="page", intent=f"page {page}, by the cursor that it returned")
        aim = f"page {page} after {len(sample.setup)}"
        yield Crafted(arguments, probe, after=(first,), keep=True, aim=aim)
    came_by = sample.call.probe.name
    if onward or not (sample.is_root or came_by == POPULATED):
        return
    for arguments in (sample.arguments | {name: 1} for name in sizes):
        if sample.allows(arguments) and arguments != sample.arguments:
            probe = Probe(name="short-page", intent="a page of one record")
            yield Crafted(arguments, probe, keep=True, aim=f"short page {came_by}")
            yield from _numbered(sample, arguments, positions)
            return
    yield from _crowded(sample, positions)


def _onward(sample: Sample, positions: list[str]) -> Iterator[JsonObject]:
    found = (leaf for document in reply_data(sample.call) for leaf in leaves(document))
    facts = chain(
        (fact_at(path, value, frozenset()) for path, value in found),
        reply_facts(sample.call, sample.profile),
    )
    # A parameter's description may name the field whose value it takes.
    said = (p.text for p in parameters_of(sample.promises.manifest) if p.name in positions)
    onward = _ONWARD | vocabulary(" ".join(_QUOTED.findall(" ".join(said))))
    offered = [f for f in facts if f.value != "" and (_POSITIONS | onward).intersection(f.key)]
    seen = {canonical(sample.arguments)}
    for fact in sorted(offered, key=lambda fact: not onward.intersection(fact.key)):
        named = [name for name in positions if set(words(name)) & set(fact.key)]
        if not onward.intersection(fact.key):
            named = [n for n in named if words(n) == fact.key and not str(fact.value).isdecimal()]
        elif not named:
            named = positions[:1]
        for name in named:
            forms: list[Json] = [fact.value, str(fact.value)]
            forms += [int(fact.value)] if re.fullmatch(r"\d{1,15}", str(fact.value)) else []
            calls = (sample.arguments | {name: form} for form in forms)
            if (call := next(filter(sample.allows, calls), None)) and canonical(call) not in seen:
                seen.add(canonical(call))
                yield call


def _numbered(sample: Sample, base: JsonObject, positions: list[str]) -> Iterator[Crafted]:
    """A page number or an offset needs no cursor."""
    for name in positions:
        if sample.allows(arguments := base | {name: 2}):
            probe = Probe(name="page", intent=f"{name} is 2")
            yield Crafted(arguments, probe, aim=f"{name} after {len(sample.setup)}")


def _crowded(sample: Sample, positions: list[str]) -> Iterator[Crafted]:
    """More records than fit on a page, from the writer whose records the reply shows."""
    if sample.is_root or not sample.call.markers:
        return
    numbers = map(int, re.findall(r"\b\d{1,3}\b", sample.profile.description))
    count = 1 + max((n for n in numbers if 1 < n <= _LARGEST_PAGE), default=_USUAL_PAGE)
    for writer in [w for near, w in related(sample) if near and w.makes][:1]:
        forms = (renewed(writer, writer.arguments, "page", n) for n in range(count))
        after = onto(sample, writer, (another(writer, form, n) for n, form in enumerate(forms)))
        probe = Probe(name="crowded", intent=f"among {count} more records from {writer.name}")
        yield Crafted(sample.arguments, probe, after=after, keep=True, aim="a full page")
        for crafted in _numbered(sample, sample.arguments, positions):
            yield replace(crafted, after=after)
