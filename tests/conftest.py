"""The order of the test files, which keeps every parallel worker busy to the end."""

from collections import Counter


def pytest_collection_modifyitems(items):
    """Slow files come first. Folders take turns, as their files wait on the same set-up."""
    slow = (i.path for i in items if any(map(i.get_closest_marker, ("slow", "published"))))
    taken, turns = Counter(), {}
    for path in dict.fromkeys(slow):
        turns[path] = taken[path.parent]
        taken[path.parent] += 1
    items.sort(key=lambda item: turns.get(item.path, len(turns)))
