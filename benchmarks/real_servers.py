"""Audit published servers, and print a table: tools, exercised, verdicts, seconds.

    python benchmarks/real_servers.py [--only NAME_OR_GROUP]... [--bundles DIR [--resume]]
                                      [--write-docs]

Exits 1 if a known fault is missed or still found in its fixed version, if a server is accused of
anything that has not been confirmed, or if too few of the control tools do real work.
"""

import argparse
import json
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

DOCS = Path(__file__).parent.parent / "docs/real-servers.md"
MARK = "<!-- benchmarks/real_servers.py -->"
VERDICTS = ("CONFORMS", "VIOLATES", "UNMEASURED")
CONTROL_SHARE = 54 / 58


def main() -> int:
    options = parse_options()
    cases = [c for c in CASES if not options.only or {c.server, c.group} & set(options.only)]
    reports: dict[str, Report] = {}
    problems: list[str] = []
    lines = [
        row("Group", "Server", "Language", "Tools", "Exercised", *VERDICTS, "Calls", "Seconds"),
        row(*["---"] * 3, *["--:"] * 7),
    ]
    print(*lines, sep="\n")
    for case in cases:
        try:
            reports[case.server] = report_on(case, options)
        except AuditFailed as error:
            print(f"{case.server}: {error}", file=sys.stderr)
            problems.append(f"{case.server}: no report")
            continue
        lines.append(summary(case, reports[case.server]))
        print(lines[-1], flush=True)
        problems += surprises(case, reports[case.server])
    rest = ["", *shares(cases, reports, problems), "", *known_faults(reports, problems)]
    print(*rest, "", *problems or ["All as expected."], sep="\n")
    if options.write_docs:
        before, _, after = DOCS.read_text().split(MARK)
        DOCS.write_text(MARK.join((before, "\n".join(["", *lines, *rest, ""]), after)))
    return bool(problems)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = sorted({name for case in CASES for name in (case.server, case.group)})
    parser.add_argument("--only", action="append", choices=names, metavar="NAME_OR_GROUP")
    parser.add_argument("--bundles", type=Path, metavar="DIR", help="keep each evidence bundle")
    parser.add_argument("--resume", action="store_true", help="use the bundles that are there")
    parser.add_argument("--write-docs", action="store_true", help=f"put the tables in {DOCS.name}")
    return parser.parse_args()


def report_on(case: Case, options: argparse.Namespace) -> Report:
    if not options.bundles:
        return audit(case.server, policy=case.policy)
    bundle = options.bundles.resolve() / case.server
    if options.resume and (bundle / "report.json").exists():
        return json.loads((bundle / "report.json").read_text())
    return audit(case.server, f"--out={bundle}", policy=case.policy)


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


def known_faults(reports: dict[str, Report], problems: list[str]) -> list[str]:
    lines = [row("Server", "Claim", "Report", "Found", "In the fixed version"), row(*["---"] * 5)]
    for fault in (fault for fault in FAULTS if fault.server in reports):
        found, after = shows(reports[fault.server], fault), ""
        if not found:
            problems.append(f"{fault.server}: missed: {fault.claim}")
        if fixed := reports.get(fault.fixed_in):
            verdicts = {claim["id"]: claim["verdict"] for claim in fixed["claims"]}
            after = verdicts.get(fault.claim, "not claimed")
            if shows(fixed, fault):
                problems.append(f"{fault.fixed_in}: still found: {fault.claim}")
            elif after == "VIOLATES":
                after = "not found"
        if fault.reported:  # The others are withheld until their maintainers have been told.
            cells = (f"`{fault.claim}`", fault.reported, "yes" if found else "NO", after)
            lines.append(row(fault.server, *cells))
    return lines if lines[2:] else []


def shares(cases: list[Case], reports: dict[str, Report], problems: list[str]) -> list[str]:
    lines = [row("Group", "Servers", "Tools", "Exercised"), row("---", *["--:"] * 3)]
    for group in dict.fromkeys(case.group for case in cases):
        own = [reports[c.server] for c in cases if c.group == group and c.server in reports]
        working, tools = sum(map(exercised, own)), sum(len(report["tools"]) for report in own)
        lines.append(row(group, len(own), tools, working))
        if group == "controls" and working < tools * CONTROL_SHARE:
            problems.append(f"controls: fewer than {CONTROL_SHARE:.0%} of the tools were exercised")
    return lines


if __name__ == "__main__":
    sys.exit(main())
