"""Audit every fixture server and print the confusion matrix of each rule.

    python benchmarks/ground_truth.py [--only NAME]... [--seeds 10] [--busy] [--backend docker]

Exits 1 if a verdict differs from its label, or if a claim's verdict differs between seeds.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from fixtures.ground_truth import NO_CLAIM, NO_VIOLATION, Outcome, compare, load_cases
from toolwitness.audit.engine import run_audit
from toolwitness.errors import ToolwitnessError
from toolwitness.settings import Settings
from toolwitness_policies.report import Report

LABELS = ("VIOLATES", "CONFORMS", "UNMEASURED", NO_VIOLATION)
VERDICTS = ("VIOLATES", "CONFORMS", "UNMEASURED", NO_CLAIM)
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN])).kill)
        yield


def print_matrices(outcomes: list[Outcome]) -> None:
    counts = Counter((o.label.rule, o.label.verdict, o.verdict) for o in outcomes)
    print(f"\n{'rule':<17}{'label':<13}" + "".join(f"{verdict:>12}" for verdict in VERDICTS))
    for rule in sorted({outcome.label.rule for outcome in outcomes}):
        rows = {label: [counts[rule, label, verdict] for verdict in VERDICTS] for label in LABELS}
        for number, label in enumerate(label for label in LABELS if any(rows[label])):
            cells = "".join(f"{count or '.':>12}" for count in rows[label])
            print(f"{'' if number else rule:<17}{label:<13}{cells}")


def print_totals(outcomes: list[Outcome]) -> None:
    print()
    for name, bank in (("bank cases", True), ("other cases", False)):
        group = [outcome for outcome in outcomes if outcome.label.bank == bank]
        print(f"{name}: {sum(outcome.agrees for outcome in group)} of {len(group)}")
    missed = [o for o in outcomes if o.verdict == "CONFORMS" and not o.agrees]
    print(f"false CONFORMS: {len(missed)}")
    print(f"false alarms: {sum(outcome.false_alarm for outcome in outcomes)}")


def audit(backend: str, case_and_seed: tuple[str, int]) -> Report:
    name, seed = case_and_seed
    case = load_cases()[name]
    return run_audit(case.target(), case.policy(), Settings(backend=backend, seed=seed)).report


def main() -> int:
    cases = load_cases()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=list(cases), help="repeatable")
    parser.add_argument("--seeds", type=int, default=1, help="audit with seeds 0 to N-1")
    parser.add_argument("--busy", action="store_true", help="keep every core busy meanwhile")
    parser.add_argument("--backend", choices=("auto", "native", "docker"), default="auto")
    parser.add_argument("--at-once", type=int, default=1, help="audits that run side by side")
    options = parser.parse_args()

    outcomes: list[Outcome] = []
    verdicts: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    planned = [(name, seed) for seed in range(options.seeds) for name in options.only or cases]
    with (
        ProcessPoolExecutor(options.at_once) as pool,
        busy_cores((os.cpu_count() or 1) if options.busy else 0),
    ):
        reports = pool.map(partial(audit, options.backend), planned)
        for (name, seed), report in zip(planned, reports, strict=True):
            found, stats = compare(cases[name], report), report.stats
            print(
                f"{name:<15} seed {seed}  {sum(o.agrees for o in found):>2} of {len(found):<2}  "
                f"{stats.calls:>4} calls  {stats.server_starts:>3} starts  {stats.seconds:5.1f} s",
                *(f"\n    {outcome}" for outcome in found if not outcome.agrees),
                flush=True,
            )
            outcomes += found
            for claim in report.claims:
                verdicts[name, claim.id][seed] = claim.verdict

    print_matrices(outcomes)
    print_totals(outcomes)
    unstable = {
        key: seen
        for key, seen in verdicts.items()
        if len(seen) < options.seeds or len(set(seen.values())) > 1
    }
    print(f"claims that differ between seeds, labelled or not: {len(unstable)} of {len(verdicts)}")
    for (name, claim_id), seen in unstable.items():
        print(f"    {name} {claim_id}: {seen}")
    return int(bool(unstable) or not all(outcome.agrees for outcome in outcomes))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolwitnessError as error:
        sys.exit(str(error))
