"""Which official SDK a server is built on, and which failures come with it."""

from collections.abc import Sequence

from toolwitness.grade.recording import Recording


def recognise(recordings: Sequence[Recording]) -> str:
    return ""


def is_default(sdk: str, rule: str, reason: str) -> bool:
    return False


def failing_by_default(rule: str) -> list[str]:
    return []
