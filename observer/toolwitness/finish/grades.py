"""Grading each server in turn, and holding the grades against the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from toolwitness.errors import ToolwitnessError
from toolwitness.finish.ending import Ending, against_baseline
from toolwitness.finish.output import Output
from toolwitness.grade.run import check_revisions, grade
from toolwitness.review.baseline import compare
from toolwitness.review.baseline_file import BaselineFile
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
            own = policy.for_server(target.name)
            result = grade(target, own, settings, revisions=revisions, progress=progress)
            graded.append(Standing(target, result))
        except ToolwitnessError as error:
            if len(targets) == 1:
                raise mask_error(error, target) from None
            ungraded.append(Unaudited(target.name, mask_error(error, target)))
    return against_baseline(Standings(tuple(graded), tuple(ungraded)), output, _held)


def _held(standing: Standing, baseline: BaselineFile, alone: bool, update: bool) -> Standing:
    key = baseline.key(standing.target.name, alone=alone)
    results = baseline_results(standing.grade)
    if update:
        baseline.update(key, results)
    return replace(standing, baseline=compare(baseline.section(key), results))
