"""Grades published servers and minimal servers on the official SDKs, as a Markdown table.

python benchmarks/grades.py [NAME...]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fixtures.grade.targets import SDKS, on_sdk
from fixtures.published import SERVERS, install
from toolwitness.grade.result import Grade
from toolwitness.grade.run import grade
from toolwitness.render.grade import words
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy

CONTROLS = ("filesystem", "memory", "everything", "time", "git", "sqlite")
COLUMNS = (
    "Server", "Grade", "Score", "Completeness", "Newest revision", "Failed MUST",
    "Failed SHOULD", "SDK defaults",
)  # fmt: skip


def target_of(name: str) -> Target:
    if name in SDKS:
        return on_sdk(name)
    return Target(command=tuple(install(name)), env=SERVERS[name].env)


def row(name: str, graded: Grade) -> list[str]:
    failed = [rule for rule in graded.rules if rule.id in graded.failed]
    musts = [f"`{rule.id.partition('.')[2]}`" for rule in failed if rule.level == "MUST"]
    revision, newest = next(iter(graded.revisions.items()))
    package = name if name in SDKS else SERVERS[name].packages[0].rpartition("/")[2]
    return [
        package.replace("==", " ").replace("@", " "),
        graded.grade or "none",
        words.score(graded),
        f"{graded.completeness or 0:.0%}",
        f"{newest.grade} in {revision}",
        ", ".join(musts) or "none",
        str(graded.counts["SHOULD"].failed),
        f"{sum(bool(words.sdk_of(rule)) for rule in failed)} of {len(failed)}",
    ]


def main() -> None:
    names = sys.argv[1:] or [*CONTROLS, *SDKS]
    if unknown := [name for name in names if name not in SERVERS and name not in SDKS]:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join([*SERVERS, *SDKS])}")
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for name in names:
        cells = row(name, grade(target_of(name), Policy(), Settings()))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
