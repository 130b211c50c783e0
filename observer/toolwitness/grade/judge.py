"""Holds recordings against the rules. The same recordings always give the same grade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolwitness.grade import sdks
from toolwitness.grade.clauses import clause_url
from toolwitness.grade.recording import Recording
from toolwitness.grade.result import Failure, Grade, Mark, Outcome, RuleResult
from toolwitness.grade.rubric import Judged, mark
from toolwitness.grade.rules.catalogue import RULES, SECTIONS
from toolwitness.grade.rules.table import Finding, Rule
from toolwitness.grade.transcript import transcript
from toolwitness.text.words import listed
from toolwitness_policies.trace import Server

_WORST_FIRST: tuple[Outcome, ...] = ("fail", "pass", "untested", "not-applicable")
_MAX_FAILURES = 3


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str = ""
    problems: tuple[Finding, ...] = ()


def verdict(rule: Rule, recording: Recording) -> Verdict:
    """One rule in one revision. A listing can break a rule, but calls might break any."""
    found = _verdict(rule, recording)
    if recording.only_listed and found.outcome != "fail":
        return Verdict("untested", "The server was only listed. Pass --remote-calls.")
    return found


def _verdict(rule: Rule, recording: Recording) -> Verdict:
    if not recording.hello and rule.section != "transport-auth":
        return Verdict("untested", "No session could be opened.")
    for need in rule.needs:
        if not need.met(recording):
            return Verdict("not-applicable", need.otherwise)
    findings = list(rule.check(recording))
    if problems := tuple(finding for finding in findings if finding.problem):
        return Verdict("fail", problems=problems)
    if findings:
        return Verdict("pass")
    found_some = any(True for _ in rule.check.source.find(recording))
    reason = rule.check.undecided if found_some else rule.check.source.lack
    return Verdict("not-applicable" if rule.level == "MAY" else "untested", reason)


def judge(recordings: Sequence[Recording], server: Server, *, all_count: bool = False) -> Grade:
    """Recordings come newest first. The newest with a handshake counts, and the newest without."""
    sdk = sdks.recognise(recordings)
    newest = {each.stateless: each for each in reversed(recordings)}.values()
    counted = {each.revision for each in (recordings if all_count else newest)}
    results = tuple(_result(rule, recordings, counted, sdk) for rule in RULES.values())
    judged = [Judged(result.id, result.level, result.outcome) for result in results]
    marked = _without_letter if any(each.only_listed for each in recordings) else mark
    overall = marked(judged)
    by_revision = {
        recording.revision: marked(
            [
                Judged(result.id, result.level, result.revisions[recording.revision])
                for result in results
                if recording.revision in result.revisions
            ]
        )
        for recording in recordings
        if recording.hello
    }
    if not by_revision:  # A few rules about its front door are no grade of a server.
        overall = _without_letter(judged)
    return Grade(
        **vars(overall),
        server=server,
        sdk=sdk,
        sections={
            name: marked([each for each in judged if each.id.startswith(f"{name}.")])
            for name in SECTIONS
        },
        revisions=by_revision,
        rules=results,
        notices=_older_failures(results),
    )


def _older_failures(results: Sequence[RuleResult]) -> tuple[str, ...]:
    older = [
        f"{rule.id} in {revision}"
        for rule in results
        for revision, outcome in rule.revisions.items()
        if rule.level == "MUST" and outcome == "fail" != rule.outcome
    ]
    text = "MUST rules that fail only in older revisions, which count if --revision names them"
    return (f"{text}: {listed(older, 6)}.",) if older else ()


def _without_letter(rules: Sequence[Judged]) -> Mark:
    return replace(mark(rules), grade=None, score=None, next_step="")


def _result(rule: Rule, recordings: Sequence[Recording], counted: set[str], sdk: str) -> RuleResult:
    verdicts = {r.revision: verdict(rule, r) for r in recordings if rule.covers(r.revision)}
    worst = min(
        (each for revision, each in verdicts.items() if revision in counted),
        key=lambda each: _WORST_FIRST.index(each.outcome),
        default=Verdict("not-applicable", "No revision that counts has this rule."),
    )
    failures = _failures(rule, verdicts, sdk) if worst.outcome == "fail" else []
    more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
    return RuleResult(
        id=rule.id,
        section=rule.section,
        level=rule.level,
        outcome=worst.outcome,
        requirement=rule.requirement,
        clause=failures[0].clause if failures else clause_url(rule),
        reason=failures[0].reason + more if failures else worst.reason,
        revisions={revision: each.outcome for revision, each in verdicts.items()},
        failures=tuple(failures[:_MAX_FAILURES]),
    )


def _failures(rule: Rule, verdicts: dict[str, Verdict], sdk: str) -> list[Failure]:
    """One for each distinct reason. The server's own come before its SDK's."""
    found: dict[str, Failure] = {}
    for revision, each in verdicts.items():
        for item, problem in each.problems:
            reason = f"{item.name} {problem}"
            if reason not in found:
                lines = transcript(item.witness, item.value)
                whole = "\n".join([reason, *(line.text for line in lines)])
                found[reason] = Failure(
                    revisions=(revision,),
                    reason=reason,
                    exchange=lines,
                    clause=clause_url(rule, revision),
                    sdk_default=sdk if sdks.is_default(sdk, rule.id, whole) else "",
                )
            elif revision not in found[reason].revisions:
                found[reason] = replace(
                    found[reason], revisions=(*found[reason].revisions, revision)
                )
    return sorted(found.values(), key=lambda failure: bool(failure.sdk_default))
