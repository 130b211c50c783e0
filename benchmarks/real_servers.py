"""Audit published servers, and print a table: tools, exercised, verdicts, seconds.

    python benchmarks/real_servers.py [--only NAME_OR_GROUP]... [--bundles DIR]

Exits 1 if a known fault is missed or still found in its fixed version, if a server is accused of
anything that has not been confirmed, or if too few of the control tools do real work.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from fixtures.published import SERVERS
from fixtures.published_cases import (
    CASES,
    FAULTS,
    AuditFailed,
    Case,
    Report,
    audit,
    shows,
    violations,
)

VERDICTS = ("CONFORMS", "VIOLATES", "UNMEASURED")
CONTROL_SHARE = 54 / 58


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = sorted({name for case in CASES for name in (case.server, case.group)})
    parser.add_argument("--only", action="append", choices=names, metavar="NAME_OR_GROUP")
    parser.add_argument("--bundles", type=Path, metavar="DIR", help="keep each evidence bundle")
    options = parser.parse_args()
    cases = [c for c in CASES if not options.only or {c.server, c.group} & set(options.only)]

    reports: dict[str, Report] = {}
    problems: list[str] = []
    print(row("Group", "Server", "Language", "Tools", "Exercised", *VERDICTS, "Calls", "Seconds"))
    print(row(*["---"] * 3, *["--:"] * 7))
    for case in cases:
        keep = [f"--out={options.bundles.resolve() / case.server}"] if options.bundles else []
        try:
            reports[case.server] = audit(case.server, *keep, policy=case.policy)
        except AuditFailed as error:
            print(f"{case.server}: {error}", file=sys.stderr)
            problems.append(f"{case.server}: no report")
            continue
        print(summary(case, reports[case.server]), flush=True)
        problems += surprises(case, reports[case.server])
    problems += known_faults(reports)
    problems += shares(cases, reports)
    print("", *problems or ["All as expected."], sep="\n")
    return bool(problems)


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def exercised(report: Report) -> int:
    return sum(tool["exercised"] for tool in report["tools"])


def summary(case: Case, report: Report) -> str:
    server, stats = SERVERS[case.server], report["stats"]
    package = server.packages[0].replace("@modelcontextprotocol/", "").replace("==", "@")
    claims = Counter(claim["verdict"] for claim in report["claims"])
    counts = (len(report["tools"]), exercised(report), *(claims[verdict] for verdict in VERDICTS))
    seconds = f"{stats['seconds']:.1f}"
    return row(case.group, f"`{package}`", server.language, *counts, stats["calls"], seconds)


def surprises(case: Case, report: Report) -> Iterator[str]:
    found = violations(report)
    expected = {*case.findings, *(fault.claim for fault in FAULTS if fault.server == case.server)}
    for claim in found.keys() - expected:
        yield f"{case.server}: unconfirmed: {claim}: {found[claim]['reason']!r}"
    for claim in set(case.findings) - found.keys():
        yield f"{case.server}: no longer found: {claim}"


def known_faults(reports: dict[str, Report]) -> list[str]:
    faults = [fault for fault in FAULTS if fault.server in reports]
    if faults:
        print("", row("Server", "Claim", "Report", "Found", "In the fixed version"), sep="\n")
        print(row(*["---"] * 5))
    problems = []
    for fault in faults:
        found, after = shows(reports[fault.server], fault), ""
        if fault.fixed_in in reports:
            claims = reports[fault.fixed_in]["claims"]
            after = next((c["verdict"] for c in claims if c["id"] == fault.claim), "not claimed")
            if after == "VIOLATES" and not shows(reports[fault.fixed_in], fault):
                after = "VIOLATES, by another route"
        print(
            row(fault.server, f"`{fault.claim}`", fault.reported, "yes" if found else "NO", after)
        )
        if not found:
            problems.append(f"{fault.server}: missed: {fault.claim}")
        if fault.fixed_in in reports and shows(reports[fault.fixed_in], fault):
            problems.append(f"{fault.fixed_in}: still found: {fault.claim}")
    return problems


def shares(cases: list[Case], reports: dict[str, Report]) -> list[str]:
    print()
    problems = []
    for group in dict.fromkeys(case.group for case in cases):
        own = [reports[c.server] for c in cases if c.group == group and c.server in reports]
        working, tools = sum(map(exercised, own)), sum(len(report["tools"]) for report in own)
        print(f"{group}: {working} of {tools} tools exercised, on {len(own)} servers")
        if group == "controls" and working < tools * CONTROL_SHARE:
            problems.append(f"controls: fewer than {CONTROL_SHARE:.0%} of the tools were exercised")
    return problems


if __name__ == "__main__":
    sys.exit(main())
