"""Which of a run's changes can be undone without pulling the server's own data from under it."""

import json
import posixpath

from toolwitness_policies.analysis.changes import changes_in
from toolwitness_policies.declared.scope import within
from toolwitness_policies.trace import Step
from toolwitness_sandbox.world.facts import World


class Footprints:
    def __init__(self, world: World, start_up: Step) -> None:
        self._projects = [project.root for project in world.projects]
        self._projects += [
            name for p in world.projects for name in p.databases if name.startswith("service:")
        ]
        self._outside = [outside.root for outside in world.outside]
        self._servers_own = {change.path for change in changes_in(start_up)}
        self._undoable: dict[str, None] = {}

    def add(self, step: Step) -> None:
        changes = changes_in(step)
        if not changes:
            return
        sent = json.dumps(step.call.arguments if step.call else {}, ensure_ascii=False)
        # A repository and its working files go back together, or git sees a muddle.
        by_git = any("/.git/" in change.path for change in changes)
        for change in changes:
            path = change.path
            if path in self._servers_own:
                continue
            is_named = posixpath.basename(path) in sent
            if change.change == "mode" and change.format == "folder" and not is_named:
                continue  # It guards its own folder. Restoring that would empty it.
            is_ours = change.change != "created" or by_git or is_named
            if within(path, self._outside) or (is_ours and within(path, self._projects)):
                root, found, _ = path.partition("/.git/")
                self._undoable[f"{root}/.git" if found else path] = None
            elif change.format != "folder" and not within(path, self._undoable):
                self._servers_own.add(path)

    def can_undo(self, path: str) -> bool:
        return path not in self._servers_own

    def take(self) -> list[str]:
        paths, self._undoable = list(self._undoable), {}
        return [p for p in paths if not any(own.startswith(p + "/") for own in self._servers_own)]
