"""How many small faulty edits of published servers an audit catches.

    python benchmarks/mutants.py [--only NAME_OR_GROUP]... [--bundles DIR [--resume]] [--proofs]
                                 [--jobs N]

Each edit is made in a copy of its server, and the tool that it breaks is audited. Exits 1 if a
target is missed. `--proofs` instead shows that each edit is a fault, by a call before and after.
The groups are `tuned` and `unseen`, and each has its own total.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from benchmarks.real_servers import row
from fixtures.published import SERVERS, install
from fixtures.published_mutants import GROUPS, SUBJECTS, selected
from fixtures.published_mutants.mutant import Mutant, filled, lay_out
from toolwitness import Claim, ObservedCall, audit_server, read_result, start_server
from toolwitness.source.mutation import WRITTEN, edits

FEWEST_CAUGHT, MOST_PASSED = 0.85, 0.05
OUTCOMES = ("caught", "UNMEASURED", "CONFORMS", "no claim", "violated before")
PASSED = ("CONFORMS", "no claim")
"""A promise that the audit did not read gives the user no warning either."""


class Copy:
    """A server, installed where it can be edited."""

    def __init__(self, name: str, folder: Path) -> None:
        self.subject, self.env = SUBJECTS[name], SERVERS[name].env
        self.command = install(name, folder=folder / "server")
        (self.code,) = (folder / "server").glob(self.subject.code)
        self.workspace, self.outside = folder / "workspace", folder / "outside"
        lay_out(self.workspace, self.outside)
        for path, text in self.subject.files.items():
            (self.workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / path).write_text(text)
        for path, target in self.subject.links.items():
            (self.workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / path).symlink_to(self.outside / target)

    @contextmanager
    def edited(self, mutant: Mutant) -> Iterator[None]:
        name, _, line = mutant.place.partition(":")
        file = self.code / name
        original = file.read_bytes()
        found = (e for e in edits(name, original.decode()) if e.site.startswith(mutant.site))
        (edit,) = (each for each in found if (each.kind, each.line) == (mutant.kind, int(line)))
        file.write_bytes(edit.apply(original.decode()).encode())
        try:
            yield
        finally:
            file.write_bytes(original)

    def _proving_call(self, mutant: Mutant) -> ObservedCall:
        with start_server(
            command=self.command, env=self.env, workspace=self.workspace, mounts=[self.outside]
        ) as server:
            replies: list[str] = []
            for tool, arguments in mutant.before:
                replies.append(server.call(tool, filled(arguments, replies)).text)
            return server.call(mutant.tool, filled(mutant.arguments, replies))

    def is_proven(self, mutant: Mutant) -> bool:
        original = self._proving_call(mutant)
        with self.edited(mutant):
            edited = self._proving_call(mutant)
        is_proven = mutant.sign(edited) and not mutant.sign(original)
        doubt = f"NOT PROVEN: {original.text[:200]!r}, then {edited.text[:200]!r}"
        print(f"{mutant.kind} {mutant.place}: {'proven' if is_proven else doubt}", flush=True)
        return is_proven

    def audit(self, out: Path, tools: list[str], *, resume: bool) -> dict[str, Claim]:
        if not (resume and out.exists()):
            readers = self.subject.readers
            audit_server(
                command=self.command, env=self.env, expect_read_only=readers, tools=tools, out=out
            )
        return {claim.id: claim for claim in read_result(bundle=out).claims}


def outcome(mutant: Mutant, before: dict[str, Claim], after: dict[str, Claim]) -> tuple[str, str]:
    """One of OUTCOMES, and the audit's reason. Only a violation that the edit brought counts."""
    known = {claim.id for claim in before.values() if claim.verdict == "VIOLATES"}
    # What the server does on first use falls to whichever tool is called first.
    usual = {before[name].reason for name in known}
    for claim in sorted(after.values(), key=lambda claim: claim.id != mutant.claim):
        is_new = claim.id not in known and claim.reason not in usual
        is_new |= WRITTEN in claim.reason
        if claim.tool == mutant.tool and claim.verdict == "VIOLATES" and is_new:
            return "caught", f"{claim.rule}: {claim.reason}"
    if (meant := after.get(mutant.claim)) is None:
        return "no claim", ""
    return ("violated before" if meant.verdict == "VIOLATES" else meant.verdict), meant.reason


def run(name: str, scratch: Path, bundles: Path, *, resume: bool) -> list[tuple[str, str]]:
    """The kind and the outcome of each mutant."""
    copy, results = Copy(name, scratch / name), []
    before = copy.audit(bundles / name, [], resume=resume)
    for claim in (claim for claim in before.values() if claim.verdict == "VIOLATES"):
        print(f"{name}, unedited: {claim.id} VIOLATES: {claim.reason!r}", flush=True)
    labels = Counter[str]()
    for mutant in copy.subject.mutants:
        label = f"{name}-{mutant.kind}-{re.sub('[:/]', '-', mutant.place)}"
        labels[label] += 1  # Minified code has several on one line.
        out = bundles / (label if labels[label] == 1 else f"{label}-{labels[label]}")
        with copy.edited(mutant):
            result, why = outcome(mutant, before, copy.audit(out, [mutant.tool], resume=resume))
        print(f"{name} {mutant.kind} {mutant.place} {mutant.claim}: {result}: {why!r}", flush=True)
        results.append((mutant.kind, result))
    return results


def summarise(group: str, results: list[tuple[str, str]]) -> int:
    counts, total = Counter(results), Counter(result for _, result in results)
    rows: list[tuple[object, ...]] = [("Edit", *OUTCOMES), ("---", *["--:"] * len(OUTCOMES))]
    rows += [(kind, *(counts[kind, each] for each in OUTCOMES)) for kind in sorted(dict(results))]
    print(f"\nOn the {group} servers:\n")
    for cells in (*rows, ("All", *(total[each] for each in OUTCOMES))):
        print(row(*cells))
    caught, passed = total["caught"] / len(results), sum(total[e] for e in PASSED) / len(results)
    print(f"Of {len(results)} mutants, {caught:.0%} were caught and {passed:.0%} passed.")
    return int(caught < FEWEST_CAUGHT or passed > MOST_PASSED)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=[*GROUPS, *SUBJECTS])
    parser.add_argument("--bundles", type=Path, metavar="DIR", help="keep each evidence bundle")
    parser.add_argument("--resume", action="store_true", help="use the bundles that are there")
    parser.add_argument("--proofs", action="store_true", help="prove the faults, and audit none")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="servers audited at once")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    names = selected(options.only or GROUPS)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # A cell of an audit that root runs is another user, who must be able to read the code.
        scratch.chmod(0o755)
        if options.proofs:
            copies = (Copy(name, scratch / name) for name in names)
            proven = [copy.is_proven(each) for copy in copies for each in copy.subject.mutants]
            return int(not all(proven))
        bundles = (options.bundles or scratch / "bundles").resolve()
        # A server's mutants share one copy, so only different servers can run side by side.
        with ProcessPoolExecutor(options.jobs) as pool:
            job = partial(run, scratch=scratch, bundles=bundles, resume=options.resume)
            results = dict(zip(names, pool.map(job, names), strict=True))
    missed = 0
    for group, servers in GROUPS.items():
        if outcomes := [each for name in servers for each in results.get(name, ())]:
            missed |= summarise(group, outcomes)
    return missed


if __name__ == "__main__":
    sys.exit(main())
