"""How the tests are ordered and dealt out, which keeps every parallel worker busy to the end."""

from collections import Counter

import pytest

# The longest files that cannot be split. Each starts at once, on a worker of its own.
FIRST = (
    "tests/action/test_action.py",
    "tests/observer/grade/test_faults.py",
    "tests/observer/targets/launchers/test_launchers.py",
    "tests/sandbox/docker/test_container.py",
)
# Long files whose tests share nothing costly. Any other file goes to one worker whole.
DEALT_SINGLY = (
    "tests/observer/test_ground_truth.py",
    "tests/observer/audit/test_broken_sensors.py",
    "tests/observer/audit/test_engine.py",
    "tests/observer/grade/test_resilience.py",
    "tests/observer/grade/test_sdks.py",
    "tests/observer/hostile/test_hostile_servers.py",
    "tests/observer/pytest_plugin/test_plugin.py",
    "tests/observer/services/test_service_audits.py",
    "tests/observer/survey/test_survey.py",
)


def pytest_collection_modifyitems(items):
    """Slow files, then single tests, then quick files: the largest pieces come first.

    Among the slow files, folders take turns, as their files wait on the same set-up.
    """
    slow = (i.path for i in items if any(map(i.get_closest_marker, ("slow", "published"))))
    taken, turns = Counter(), {}
    for path in dict.fromkeys(slow):
        turns[path] = taken[path.parent]
        taken[path.parent] += 1

    def place(item):
        if item.nodeid.startswith(FIRST):
            return -1
        if item.nodeid.startswith(DEALT_SINGLY):
            return len(turns)
        return turns.get(item.path, len(turns) + 1)

    items.sort(key=place)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return nodeid if nodeid.startswith(DEALT_SINGLY) else super()._split_scope(nodeid)

    return Scheduling(config, log) if config.getoption("dist") == "loadfile" else None
