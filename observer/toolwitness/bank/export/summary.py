"""What an export wrote and left out, as text."""

from collections import Counter
from pathlib import Path

from toolwitness.bank.export.run import Export, card_file
from toolwitness.bank.items import digest_file
from toolwitness.text.escape import visible
from toolwitness.text.words import counted


def summary(export: Export, evidence: Path | None = None) -> str:
    lines = []
    for bank in export.banks:
        kinds = Counter(kind for item in bank.items for kind in (item.expected, item.row["origin"]))
        rules = len({item.rule for item in bank.items})
        lines += [
            f"{bank.path}: {counted(len(bank.items), 'item')} over {counted(rules, 'rule')} "
            f"({', '.join(f'{count} {kind}' for kind, count in sorted(kinds.items()))})",
            f"  sha256 {bank.sha256}, in {digest_file(bank.path)}",
            f"  card in {card_file(bank.path)}",
        ]
    if evidence:
        lines.append(f"evidence in {evidence}")
    if export.left_out:
        lines.append(f"left out {counted(export.left_out.total(), 'claim')}:")
        lines += [f"  {count:>5}  {reason}" for reason, count in export.left_out.most_common()]
    return "".join(visible(line) + "\n" for line in lines)
