"""Audits each hostile server alone, with the default limits and timeouts.

    python -m benchmarks.hostile_servers [CASE...]

The cases that pass the memory and disk limits need 5 GiB free for each cell.
"""

import resource
import sys
import time

from fixtures.hostile.cases import TRUTH, audit_hostile
from toolwitness.settings import Settings
from toolwitness_sandbox.spec import Limits


def main(chosen):
    failed = False
    print("| Case | Seconds | Starts | Calls | Problems |\n|---|---:|---:|---:|---|")
    for name in TRUTH:
        if chosen and name.partition("/")[0] not in chosen:
            continue
        began = time.monotonic()
        outcome = audit_hostile([name], Limits(), Settings())
        stats = outcome.audit.report.stats
        failed |= bool(outcome.problems)
        print(
            f"| {name} | {time.monotonic() - began:.0f} | {stats.server_starts} | {stats.calls} "
            f"| {'; '.join(outcome.problems) or 'none'} |",
            flush=True,
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"\nThe observer's peak memory: {peak} MiB")
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
