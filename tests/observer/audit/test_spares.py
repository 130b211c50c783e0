from types import SimpleNamespace

import pytest

from toolwitness.audit import spares
from toolwitness.settings import Settings
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import Window

LAB = SimpleNamespace(is_remote=False, settings=Settings(jobs=2))


@pytest.fixture
def runs(monkeypatch):
    """Those that were started. The first quits while it waits."""
    started = []

    class Run:
        marks = None

        def __init__(self, lab, purpose, traced):
            self.exit_code, self.finished = None if started else 0, False
            started.append(self)

        def idle(self, seconds):
            return Step(phase="idle", window=Window(exit_code=self.exit_code))

        def finish(self):
            self.finished = True

    monkeypatch.setattr(spares, "LiveRun", Run)
    return started


@pytest.mark.parametrize("count", [1, 2])
def test_a_spare_that_has_quit_is_passed_over(runs, count):
    assert spares.Spares(LAB, count).take() is runs[1]
    assert [run.finished for run in runs] == [True, False]


def test_discarding_ends_only_those_that_were_not_taken(runs):
    pool = spares.Spares(LAB, 4)
    taken = pool.take()
    pool.discard()
    assert [run for run in runs if not run.finished] == [taken]
    assert not pool.take().finished
