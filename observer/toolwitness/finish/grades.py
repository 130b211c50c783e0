"""Grading each server in turn, and holding the grades against the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from toolwitness.errors import ToolwitnessError, UsageError
from toolwitness.finish.ending import Ending
from toolwitness.finish.output import Output
from toolwitness.grade.run import check_revisions, grade
from toolwitness.review.baseline import compare
from toolwitness.review.outcome import Unaudited
from toolwitness.review.standing import Standing, Standings, baseline_results
from toolwitness.secrets.masking import mask_error
from toolwitness.settings import Progress, Settings, Target, silently
from toolwitness_policies.policy.model import Policy


def grade_all(
    targets: Sequence[Target],
    policy: Policy,
    settings: Settings,
    output: Output,
    revisions: Sequence[str] = (),
    progress: Progress = silently,
) -> Ending[Standings]:
    check_revisions(revisions)
    output.check()
    graded, ungraded = [], []
    for target in targets:
        try:
            result = grade(target, policy, settings, revisions=revisions, progress=progress)
            graded.append(Standing(target, result))
        except ToolwitnessError as error:
            if len(targets) == 1:
                raise mask_error(error, target) from None
            ungraded.append(Unaudited(target.name, mask_error(error, target)))
    return settle_grades(Standings(tuple(graded), tuple(ungraded)), output)


def settle_grades(standings: Standings, output: Output) -> Ending[Standings]:
    try:
        notes = [f"Wrote the baseline {output.baseline}."] * output.update_baseline
        return Ending(_with_baseline(standings, output), notes)
    except UsageError as error:
        return Ending(standings, failures=[error])


def _with_baseline(standings: Standings, output: Output) -> Standings:
    baseline = output.open_baseline()
    if baseline is None:
        return standings
    held = []
    for each in standings.graded:
        key = baseline.key(each.target.name, alone=standings.single)
        results = baseline_results(each.grade)
        if output.update_baseline:
            baseline.update(key, results)
        held.append(replace(each, baseline=compare(baseline.section(key), results)))
    if output.update_baseline:
        baseline.save()
    return replace(standings, graded=tuple(held))
