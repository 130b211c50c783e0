"""What a server used and is not given, so that no failure under the settings is a surprise."""

from collections import defaultdict

from toolwitness.text.escape import shorten
from toolwitness.text.words import listed


class Withheld:
    def __init__(self) -> None:
        self._by_reason: dict[str, set[tuple[str, str | None]]] = defaultdict(set)

    def add(self, reason: str, subject: str, tool: str | None) -> None:
        self._by_reason[reason].add((subject, tool))

    def notes(self) -> list[str]:
        notes = []
        for reason, found in self._by_reason.items():
            subjects = sorted({shorten(subject, 100) for subject, _ in found})
            tools = sorted({shorten(tool or "the server itself", 60) for _, tool in found})
            notes.append(f"Not allowed: {listed(subjects, 3)} (by {listed(tools, 3)}). {reason}")
        return notes
