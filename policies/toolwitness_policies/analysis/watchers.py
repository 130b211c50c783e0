"""What a server that watches files does on account of the audit's own edits."""

from toolwitness_policies.analysis.acts import Sighting
from toolwitness_policies.analysis.changes import changes_in, is_more_than_a_clock
from toolwitness_policies.trace import Run
from toolwitness_sandbox.effects import Effect, StateChange

_LONGEST_DEBOUNCE = 5.0


def take_reactions(run: Run, windows: list[list[Effect]]) -> list[Sighting]:
    """Takes them out of the run's windows.

    They come before the next call. Or its index is saved soon after, with only a new date, since
    our files have come and gone.
    """
    if not any(step.stirred_until for step in run.steps):
        return []
    own_files = {change.path for change in changes_in(run.steps[0])}
    found, last = [], 0.0
    for index, step in enumerate(run.steps):
        last, rest = step.stirred_until or last, []
        for effect in windows[index]:
            is_soon = bool(last) and effect.at < last + _LONGEST_DEBOUNCE
            if step.was_stirred_up(effect) or (is_soon and _is_redated(effect, own_files)):
                found.append(Sighting(effect, run, index))
            else:
                rest.append(effect)
        windows[index] = rest
    return found


def _is_redated(effect: Effect, paths: set[str]) -> bool:
    if not isinstance(effect, StateChange):
        return False
    return effect.path in paths and not is_more_than_a_clock(effect)
