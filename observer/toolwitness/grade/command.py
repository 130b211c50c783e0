"""The `grade` command, after its options: grades each server, applies the baseline, reports."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from toolwitness.baseline.model import compare
from toolwitness.bundle.masking import mask_error
from toolwitness.cli.console import progress_bar, show_error, show_note
from toolwitness.cli.finish import Output, show_report
from toolwitness.errors import Exit, ToolwitnessError, UsageError
from toolwitness.grade.run import check_revisions, grade
from toolwitness.grade.standing import Standing, Standings, baseline_results
from toolwitness.grade.views.formats import render
from toolwitness.render.review import Unaudited
from toolwitness.render.terminal import style_for
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Policy


def grade_all(
    targets: Sequence[Target],
    policy: Policy,
    settings: Settings,
    output: Output,
    revisions: Sequence[str] = (),
) -> Exit:
    check_revisions(revisions)
    output.check()
    graded, ungraded = [], []
    with progress_bar() as update:
        for target in targets:
            try:
                result = grade(target, policy, settings, revisions=revisions, progress=update)
                graded.append(Standing(target, result))
            except ToolwitnessError as error:
                if len(targets) == 1:
                    raise mask_error(error, target) from None
                ungraded.append(Unaudited(target.name, mask_error(error, target)))
    return conclude(Standings(tuple(graded), tuple(ungraded)), output)


def conclude(standings: Standings, output: Output) -> Exit:
    failure = None
    try:
        standings = _with_baseline(standings, output)
    except UsageError as error:
        failure = error  # The report is still shown.
    report = render(standings, output.format, style=style_for(sys.stdout), verbose=output.verbose)
    show_report(report, output, standings.exit, standings.reasons())
    if failure:
        show_error(failure)
    return failure.exit_code if failure else standings.exit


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
        show_note(f"Wrote the baseline {baseline.path}.")
    return replace(standings, graded=tuple(held))
