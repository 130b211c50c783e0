"""Bounds on the work that a cell's files can cause."""

import time

FILE_BYTES = 64 << 20
"""A larger file is known by its digest alone."""
KEPT_BYTES = 192 << 20
"""File contents held for one cell. Past it, files are known by their digests."""
PARSED_BYTES = 8 << 20
"""Larger JSON is compared as text."""
UNPACKED_BYTES = 32 << 20
"""What one archive, database or git pack may expand to."""
RECORDS = 200_000
"""Rows in a database, members in an archive, or differing lines in a file."""
PATHS = 200_000
DEPTH = 100
CHANGES = 5_000
COLLECTED = 10_000
TRANSIENTS = 200
DELTAS = 20
DELTA_CHARACTERS = 400
CPU_SECONDS = 10.0
"""For each stage of one look: reading, comparing, and searching for what was removed."""


class Unreadable(Exception):
    """Content that is damaged, or past a limit."""


class Deadline:
    """Counts this thread's processor time, so a busy machine does not change a result."""

    def __init__(self, seconds: float | None = None) -> None:
        seconds = CPU_SECONDS if seconds is None else seconds
        self._end = time.thread_time() + seconds
        self._earliest = time.monotonic() + seconds

    def passed(self) -> bool:
        # The plain clock is far cheaper to read, and never behind.
        return time.monotonic() > self._earliest and time.thread_time() > self._end
