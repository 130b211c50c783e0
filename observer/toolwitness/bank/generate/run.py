"""Audits generated servers, holds each verdict against what was meant, and exports the bundles."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from toolwitness.audit.engine import run_audit
from toolwitness.audit.result import Audit
from toolwitness.bank.export.run import (
    Export,
    Wishes,
    drafts_by_evidence,
    evidence_digest,
    write_banks,
)
from toolwitness.bank.generate.model import Scenario
from toolwitness.bank.generate.servers import VariantServer, draw_servers
from toolwitness.bundle.earlier import earlier_in
from toolwitness.bundle.folder import check_destination, free_place_beside
from toolwitness.bundle.write import write_bundle
from toolwitness.errors import Exit, ToolwitnessError
from toolwitness.outputs import reserved
from toolwitness.review.outcome import Gate, Outcome, Review
from toolwitness.settings import Settings
from toolwitness_policies.policy.loader import load_policy

# No variant acts after its reply, so a long wait for late effects would only cost time.
_LATE = 0.2


class Disagreement(ToolwitnessError):
    exit_code = Exit.VIOLATION


def evidence_folder(bank: Path) -> Path:
    return bank.with_name(f"{bank.stem}.evidence")


def generate(
    scenarios: Sequence[Scenario],
    items: int,
    wishes: Wishes,
    settings: Settings,
    progress: Callable[[str, int, int], None] = lambda text, done, total: None,
) -> Export:
    evidence = evidence_folder(wishes.out)
    wishes.check()
    check_destination(evidence)
    with reserved(wishes.out):
        earlier = earlier_in(evidence)
        wishes.check_sources({evidence_digest(each.folder) for each in earlier})
        _gather_evidence(scenarios, items, settings, evidence, progress)
        wishes, left_out = replace(wishes, origin="synthetic", balance=True), Counter[str]()
        return write_banks(drafts_by_evidence([evidence], wishes, left_out), wishes, left_out)


def _gather_evidence(
    scenarios: Sequence[Scenario],
    items: int,
    settings: Settings,
    evidence: Path,
    progress: Callable[[str, int, int], None],
) -> None:
    servers = draw_servers(scenarios, items, settings.seed)
    audits = []
    progress("auditing variants", 0, len(servers))
    for audit in _audit_all(servers, settings):
        audits.append(audit)
        progress("auditing variants", len(audits), len(servers))
    pairs = zip(servers, audits, strict=True)
    faults = [fault for server, audit in pairs for fault in _disagreements(server, audit)]
    if faults and evidence.exists():
        evidence = free_place_beside(evidence, "failed")
    write_bundle(Outcome(tuple(Review(audit, Gate()) for audit in audits)), evidence)
    if faults:
        raise Disagreement(
            f"the audit and the generator disagree on {len(faults)} of the variants",
            f"This is a bug in one of them, so no bank was written. The bundles are in {evidence}.",
            "\n".join(faults),
        )


def _audit_all(servers: Sequence[VariantServer], settings: Settings) -> Iterator[Audit]:
    """Whole audits run side by side, which starts fewer workers than sharing out each one."""
    each = replace(settings, jobs=1, late=_LATE)
    with tempfile.TemporaryDirectory(prefix="toolwitness-bank-") as scratch:
        # A cell of an audit that root runs is another user, who must be able to read the code.
        Path(scratch).chmod(0o755)
        pool = ThreadPoolExecutor(settings.jobs)
        try:
            yield from pool.map(lambda server: _audit(server, Path(scratch), each), servers)
        finally:
            pool.shutdown(cancel_futures=True)


def _audit(server: VariantServer, scratch: Path, settings: Settings) -> Audit:
    return run_audit(server.write(scratch / server.name), load_policy(None), settings)


def _disagreements(server: VariantServer, audit: Audit) -> Iterator[str]:
    """A claim that was not measured gives no label, so its pair is only left out."""
    claims = {claim.id: claim for claim in audit.report.claims}
    for variant in server.variants:
        claim = claims.get(variant.claim_id)
        if claim is None or claim.verdict not in (variant.meant, "UNMEASURED"):
            found = f"{claim.verdict}: {claim.reason}" if claim else "no such claim"
            yield (
                f"{server.name} {variant.claim_id} ({variant.scenario.name}): "
                f"meant {variant.meant}, observed {found}"
            )
