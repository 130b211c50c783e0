"""Bundles in; a bank, its digest and its card out."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolwitness.audit.masking import mask_audit
from toolwitness.bank.export.assembly import assemble, balanced, split
from toolwitness.bank.export.card import card
from toolwitness.bank.export.drafts import Origin, Showing, drafts_of, origin_of
from toolwitness.bank.items import CANARY, Bank, Item, digest_file, encode_bank, parse_bank
from toolwitness.bundle.read import read_bundles, whole
from toolwitness.errors import Exit, ToolwitnessError, UsageError
from toolwitness.outputs import is_read_only, reserved


class NothingToExport(ToolwitnessError):
    exit_code = Exit.TOO_LITTLE_MEASURED


@dataclass(frozen=True, kw_only=True)
class Wishes(Showing):
    out: Path
    origin: Origin | None = None
    """Of every server. By default it is told from each one's command."""
    balance: bool = False
    sealed_share: float | None = None

    @property
    def banks(self) -> tuple[Path, ...]:
        sealed = self.out.with_name(f"{self.out.stem}.sealed{self.out.suffix}")
        return (self.out,) if self.sealed_share is None else (self.out, sealed)

    def check(self) -> None:
        """Raises UsageError now for what would fail, or lose a file, after the work."""
        if self.out.is_dir() or not self.out.name:
            raise UsageError(f"{self.out} is a folder", "Name a file, such as bank.jsonl.")
        for path in self.banks:
            for file in filter(is_read_only, (path, digest_file(path), card_file(path))):
                raise UsageError(f"{file} is read-only", "Choose another --out.")
            if path.is_file() and path.stat().st_size and not _is_ours(path):
                raise UsageError(
                    f"{path} exists, and is not a bank that toolwitness wrote",
                    "Choose another --out, or remove that file.",
                )

    def check_sources(self, evidence: Collection[str], servers: Collection[str] = ()) -> None:
        """An earlier bank may be replaced only by one of the same bundles or named servers."""
        for path in (path for path in self.banks if path.is_file() and path.stat().st_size):
            rows = (item.row for item in parse_bank(path.read_bytes(), path).items)
            if any(
                r.get("evidence") not in evidence and r.get("server") not in servers for r in rows
            ):
                raise UsageError(
                    f"{path} holds items from other bundles",
                    "Choose another --out, give those bundles too, or remove that file.",
                )


@dataclass(frozen=True)
class Export:
    banks: list[Bank]
    left_out: Counter[str]
    """The claims that made no item, by the reason."""


def card_file(bank: Path) -> Path:
    return bank.with_name(f"{bank.stem}.card.md")


def export(bundles: Sequence[Path], wishes: Wishes) -> Export:
    wishes.check()
    with reserved(wishes.out):
        left_out: Counter[str] = Counter()
        drafts = drafts_by_evidence(bundles, wishes, left_out)
        wishes.check_sources(drafts, {d.row["server"] for group in drafts.values() for d in group})
        return write_banks(drafts, wishes, left_out)


def evidence_digest(bundle: Path) -> str:
    return "sha256:" + hashlib.sha256((bundle / "trace.json").read_bytes()).hexdigest()


def write_banks(drafts: dict[str, list[Item]], wishes: Wishes, left_out: Counter[str]) -> Export:
    every = [draft for group in drafts.values() for draft in group]
    items = assemble(every, left_out, named=wishes.named)
    if wishes.balance:
        items = balanced(items, left_out)
    if not items:
        raise NothingToExport(
            "no claim in these bundles makes an item",
            "Mend one of these reasons, or export an audit in which tools did real work.",
            "\n".join(f"{count}: {reason}" for reason, count in (+left_out).most_common()),
        )
    parts = [items] if wishes.sealed_share is None else split(items, wishes.sealed_share)
    banks = [_write(path, part, wishes) for path, part in zip(wishes.banks, parts, strict=True)]
    return Export(banks, +left_out)


def drafts_by_evidence(
    bundles: Sequence[Path], wishes: Wishes, left_out: Counter[str]
) -> dict[str, list[Item]]:
    drafts: dict[str, list[Item]] = {}
    for bundle in bundles:
        for folder, stored in read_bundles(bundle).items():
            evidence = evidence_digest(folder)
            if evidence not in drafts:
                # An older release masked less. The bundle may name another machine's files.
                audit = mask_audit(stored, search_files=False)
                origin = wishes.origin or origin_of(audit)
                drafts[evidence] = [
                    *drafts_of(whole(audit, folder), evidence, origin, wishes, left_out)
                ]
    return drafts


def _is_ours(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            first = file.readline(400)
    except OSError:
        return False
    return CANARY.encode() in first and b"toolwitness" in first


def _write(path: Path, items: Sequence[Item], wishes: Wishes) -> Bank:
    data = encode_bank(items)
    bank = parse_bank(data, path)
    files = {
        path: data,
        digest_file(path): f"{bank.sha256}  {path.name}\n".encode(errors="surrogateescape"),
        card_file(path): card(bank, named=wishes.named).encode(),
    }
    try:
        # All are written before any is replaced, or a full disk would part a bank from its digest.
        with tempfile.TemporaryDirectory(prefix=".toolwitness-", dir=path.parent) as scratch:
            for target, content in files.items():
                Path(scratch, target.name).write_bytes(content)
            for target in files:
                Path(scratch, target.name).replace(target)
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}", "Choose another --out."
        ) from error
    return bank
