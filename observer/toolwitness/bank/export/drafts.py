"""The items that one audit gives, with real names for servers and scenarios."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from toolwitness.audit.result import Audit
from toolwitness.bank.export.declarations import ANCHORS
from toolwitness.bank.export.disguise import Disguise
from toolwitness.bank.export.narrator import Narrator
from toolwitness.bank.export.stories import UNTELLABLE, LeftOut, Story
from toolwitness.bank.items import ITEM_FORMAT, Item
from toolwitness_policies.assessment import Case, Record
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.report import Claim
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.markers import find_markers

Origin = Literal["published", "synthetic"]

FOCUS_KEY = "toolwitness/bank"
"""In the `_meta` of a tool that was written for a bank: its `scenario` and the `rule` it tests."""

_SCRIPT = re.compile(r"\.(?:py|[cm]?[jt]s|sh|rb|pl)$")
_INSTALLED = re.compile(r"/(?:node_modules|(?:site|dist)-packages)/(?!toolwitness/)")


def origin_of(audit: Audit) -> Origin:
    """A script that no package manager installed counts as synthetic."""
    target = audit.target
    if audit.trace.server.packages or target.url or target.image:
        return "published"
    loose = any(
        _SCRIPT.search(word) and not _INSTALLED.search(f"/{word}") for word in target.command
    )
    return "synthetic" if loose else "published"


def drafts_of(
    audit: Audit, evidence: str, origin: Origin, left_out: Counter[str], *, named: bool
) -> Iterator[Item]:
    """Counts in `left_out` each claim that makes no item, by the reason."""
    trace = audit.trace
    record = Record(trace, audit.policy)
    narrator = Narrator(trace.setting, Disguise(audit, named=named))
    manifests = {text_at(tool, "name"): tool for tool in reversed(trace.tools)}
    for claim in audit.report.claims:
        manifest = manifests.get(claim.tool or "", {})
        focus = _focus(manifest)
        if focus.get("rule", claim.rule) != claim.rule or claim.rule not in ANCHORS:
            continue
        if (claim.tool is None and claim.verdict == "CONFORMS") or not is_tool(manifest):
            continue
        acts = record.ledger.acts.get(claim.tool or "", [])
        case = Case(claim.tool, promises_of(manifest, audit.policy, trace.setting), acts, record)
        try:
            _require_a_firm_label(claim)
            story = Story(claim, case, narrator, may_quote=named or origin == "synthetic")
            text, calls = story.tell()
            anchor = _anchor(claim, narrator)
            if find_markers(text + anchor):
                raise LeftOut(UNTELLABLE)
        except LeftOut as reason:
            left_out[str(reason)] += 1
            continue
        row = {
            "tool": text,
            "expected": claim.verdict,
            "anchor": anchor,
            "axis": "conformance",
            "source": f"observed by toolwitness on a {origin} server",
            "format": ITEM_FORMAT,
            "rule": claim.rule,
            "origin": origin,
            "server": trace.server.name or trace.server.label,
            "tool_name": claim.tool,
            "scenario_id": text_at(focus, "scenario") or claim.id,
            "evidence": evidence,
            "calls": calls,
        }
        yield Item(text, claim.verdict, row)


def _require_a_firm_label(claim: Claim) -> None:
    if claim.verdict == "UNMEASURED":
        raise LeftOut("the claim is UNMEASURED")
    if claim.confirmed is False:
        raise LeftOut("the violation did not happen again")


def _focus(manifest: JsonObject) -> JsonObject:
    match manifest:
        case {"_meta": dict() as meta} if isinstance(focus := meta.get(FOCUS_KEY), dict):
            return focus
    return {}


def _anchor(claim: Claim, narrator: Narrator) -> str:
    predicate, kept = ANCHORS[claim.rule]
    if claim.verdict == "CONFORMS":
        return f"{predicate}: {kept}."
    untimed = re.sub(r", [\d.]+ s after the first", "", claim.reason)
    return f"{predicate}: {narrator.plain(untimed)}."
