"""Which call made each stored record, as the sensors saw it.

A value's origin does not tell. A guessed `1` names a record as well as one from a reply.
"""

import posixpath
from collections import defaultdict

from toolwitness.arguments.harvest import leaves
from toolwitness.arguments.profile import Profile
from toolwitness.arguments.words import vocabulary, words
from toolwitness_policies.analysis.records import Collection, Touched, records_in
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import StateChange


class Rows:
    def __init__(self) -> None:
        self._makers: dict[str, dict[Collection, int]] = defaultdict(dict)
        """For each key, the tables that have it."""

    def note(self, step: Step) -> list[str]:
        """Gives the keys of the records that it added."""
        added = [row for row in records_in(step.of(StateChange)) if row.is_added and _key(row)]
        for row in added:
            self._makers[_key(row)][row.collection] = step.made.id
        return [*map(_key, added)]

    def makers(self, step: Step, tool: Profile) -> set[int]:
        """Of the records whose ids it was given. Of several with one id, the nearest is meant."""
        changed = (row for row in records_in(step.of(StateChange)) if not row.is_added)
        seen, found = {(_key(row), row.collection) for row in changed}, set[int]()
        for path, value in leaves(step.made.arguments):
            *kind, head = words(" ".join(part for part in path if isinstance(part, str))) or [""]
            tables = self._makers.get(str(value), {}) if head == "id" else {}
            choices = (
                [t for t in tables if _noun(t) in kind],
                [t for t in tables if (str(value), t) in seen],
                [t for t in tables if _noun(t) in tool.nouns],
                [t for t in tables if _noun(t) in vocabulary(tool.description[:300])],
            )
            found.update(tables[table] for table in next(filter(None, choices), ()))
        return found


def _key(row: Touched) -> str:
    _, is_keyed, value = row.key.partition("=")
    return value if is_keyed and "=" not in value else str(row.fields.get("id", ""))


def _noun(table: Collection) -> str:
    """`item_types` holds types, and `tasks.json` tasks."""
    path, name = table
    return "".join((words(name[:200]) or words(posixpath.basename(path).partition(".")[0]))[-1:])
