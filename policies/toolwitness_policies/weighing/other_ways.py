"""A bound that held on one way through the code says nothing of the next."""

import re
from collections.abc import Iterator

from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.assessment import Case, Doubt
from toolwitness_policies.declared.bound import Bound
from toolwitness_policies.inside import Block
from toolwitness_policies.weighing.listings import listings_of
from toolwitness_policies.weighing.open_code import LEAD_IT_THERE, blocks_run_by, not_reached

_LISTS = re.compile(r"\bSELECT\b.{0,2000}?\bFROM\s+(\w+).{0,2000}?\b(?:ORDER BY|LIMIT)\b", re.S)
_TAKES_A_LIMIT = re.compile(r"\bLIMIT\s+[?:@$%{]")
_MAX_TEXT = 5000
_MORE_THERE = "Give it more records on that way, with `examples` or `setup` in a policy."


def untried_ways(case: Case, bound: Bound) -> Iterator[Doubt]:
    if bound.on == "reply":
        yield from _sibling_queries(case)
        yield from _idle_takers(case, bound)


def _sibling_queries(case: Case) -> Iterator[Doubt]:
    """Those that list the same table as a bounded one, in the same function, and take no limit."""
    blocks = case.record.explored.blocks
    sites = {site for act in case.acts if act.step.inside for site in act.step.inside.sites}
    bounded = {
        (block.function, found[1])
        for site in sites
        if site.kind == "sql" and "LIMIT" in site.subject and (found := _LISTS.search(site.subject))
        for block in filter(None, map(blocks.at, blocks.places_of(site.stack)))
    }
    for block in _unrun(case) if bounded else ():
        text = blocks.text(block, block.place.line)[:_MAX_TEXT]
        found = None if _TAKES_A_LIMIT.search(text) else _LISTS.search(text)
        if found and (block.function, found[1]) in bounded:
            what = f"lists {found[1]} by a query of its own"
            yield Doubt(not_reached(block.place, what, block.condition), LEAD_IT_THERE)


def _idle_takers(case: Case, bound: Bound) -> Iterator[Doubt]:
    """Functions that are handed the caller's number, and had no part in a reply that met it."""
    blocks = case.record.explored.blocks
    if not (bound.parameter and blocks.by_id):
        return
    name = bound.parameter.name
    full = [act for act in case.acts if act.call.probe.bound == bound.label and act.worked]
    for reply in listings_of(case, bound):
        if any(0 < (most or 0) <= reply.count.number for most in (reply.asked, bound.most)):
            full.append(reply.act)
    if not (tried := blocks_run_by(case, full)):
        return
    ran = blocks_run_by(case, (a for a in case.acts if a.is_ordinary and a.outcome == "success"))
    called = (f for b in _unrun(case) for o in b.operations for f in blocks.called(o.name, b))
    for function in dict.fromkeys((*(blocks.by_id[each] for each in sorted(ran)), *called)):
        if function.name and function.id not in tried and _takes(blocks, function, name):
            place = f"{function.place.file}:{function.head}"
            reason = f"{function.name} at {place} takes {name} too, and never had that many"
            yield Doubt(reason, _MORE_THERE)


def _takes(blocks: Blocks, function: Block, name: str) -> bool:
    """And not only to put it in the reply. One that does not use it at all may have lost that."""
    whole, body = blocks.text(function, function.head), blocks.text(function, function.place.line)
    signature = whole.removesuffix(body) or body.partition(")")[0]
    word = rf"\b{re.escape(name)}\b"
    uses = re.sub(rf"""["']?\w+["']?: {word}(?=\s*[,}}\n])""", "", body[:_MAX_TEXT])
    only_echoes = re.search(word, body[:_MAX_TEXT]) and not re.search(word, uses)
    return bool(re.search(word, signature)) and not only_echoes


def _unrun(case: Case) -> list[Block]:
    explored, tool = case.record.explored, case.name or ""
    ran = explored.ran(tool)
    return [b for b in explored.possible(tool) if b.id not in ran and b.kind != "handler"]
