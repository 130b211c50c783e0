"""A bound that one statement applies says nothing of the one in the next branch."""

import re
from collections.abc import Iterator

from toolwitness_policies.assessment import Case, Doubt

_LISTS = re.compile(r"\bSELECT\b.{0,2000}?\bFROM\s+(\w+).{0,2000}?\b(?:ORDER BY|LIMIT)\b", re.S)
_TAKES_A_LIMIT = re.compile(r"\bLIMIT\s+[?:@$%{]")
_REMEDY = "Lead it to that line with `examples` or `setup` in a policy."
_MAX_TEXT = 5000


def unrun_queries(case: Case) -> Iterator[Doubt]:
    """Those that list the same table as a bounded one, in the same function, and take no limit."""
    explored, tool = case.record.explored, case.name or ""
    blocks, ran = explored.blocks, explored.ran(tool)
    sites = {site for act in case.acts if act.step.inside for site in act.step.inside.sites}
    bounded = {
        (block.function, found[1])
        for site in sites
        if site.kind == "sql" and "LIMIT" in site.subject and (found := _LISTS.search(site.subject))
        for block in filter(None, map(blocks.at, blocks.places_of(site.stack)))
    }
    for block in explored.possible(tool) if bounded else ():
        if block.id in ran or block.kind == "handler":
            continue
        lines = blocks.lines(block.place.file)[block.place.line - 1 : block.last_line]
        text = "\n".join(lines)[:_MAX_TEXT]
        found = None if _TAKES_A_LIMIT.search(text) else _LISTS.search(text)
        if found and (block.function, found[1]) in bounded:
            when = block.condition and f", behind `{block.condition}`"
            where = f"{block.place.file}:{block.place.line}"
            reason = f"no call reached {where}, which lists {found[1]} by a query of its own{when}"
            yield Doubt(reason, _REMEDY)
