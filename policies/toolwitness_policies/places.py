"""Names for the folders in which a tool writes, the same on any machine and with any seed."""

import posixpath
from collections.abc import Collection
from pathlib import PurePosixPath

from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.declared.scope import within
from toolwitness_policies.trace import Setting

_WORKSPACE = Setting.workdir
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")


class Places:
    def __init__(self, setting: Setting) -> None:
        given = (setting.workdir, *setting.projects, *setting.named_folders)
        above = (str(p) for path in setting.installation for p in PurePosixPath(path).parents[:2])
        # Each root has a name, and a number of levels below it that are told apart.
        self._roots = {
            "/": ("", 2),
            **dict.fromkeys((path for path in above if path != "/"), ("<near its code>", 0)),
            **dict.fromkeys(_TEMPORARY, ("<temporary files>", 0)),
            **dict.fromkeys(given, ("<a given folder>", 1)),
            **dict.fromkeys(setting.installation, ("<its code>", 1)),
            setting.home: ("~", 3),
            _WORKSPACE: (_WORKSPACE, 1),
        }
        self._known: dict[str, tuple[str, ...]] = {}

    def of(self, path: str, named: Collection[str] = ()) -> tuple[str, ...]:
        """A file's root, then its folders, up to one that an argument named or that may vary."""
        if not path.startswith("/"):
            return (path,)
        name, *folders = self._known.get(path) or self._known.setdefault(path, self._split(path))
        parts = [name]
        for folder in folders:
            if folder.lower() in named or "twm" in folder or shape(folder) != folder:
                break
            parts.append(folder)
        return tuple(parts)

    def _split(self, path: str) -> tuple[str, ...]:
        root = max((root for root in self._roots if within(path, [root])), key=len, default="/")
        name, depth = self._roots[root]
        return name, *PurePosixPath(posixpath.relpath(path, root)).parts[:-1][:depth]
