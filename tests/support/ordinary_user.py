"""Lets root run a command as an ordinary user, even with an interpreter under a closed /root.

    python tests/support/ordinary_user.py COMMAND [ARG...]

Closed folders above the interpreter, node and the checkout are replaced by open ones in a private
mount namespace, so nothing changes on the host. For anyone but root, it just runs the command.
"""

import os
import shutil
import stat
import sys
from pathlib import Path

from toolwitness_sandbox import linux

ORDINARY_ID = 65534
PREFIX = (sys.executable, "-P", __file__)


def _open_the_way(needed):
    closed = {}
    for path in needed:
        shut = [folder for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH]
        if shut:
            closed.setdefault(shut[-1], {})[path] = os.open(path, os.O_PATH)
    for folder, inside in closed.items():
        linux.mount("tmpfs", str(folder), "tmpfs", options="mode=755")
        for path, descriptor in sorted(inside.items()):
            if not path.exists():
                path.mkdir(parents=True)
                linux.bind(f"/proc/self/fd/{descriptor}", str(path))


def become_ordinary():
    os.umask(0o022)
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    needed = {Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]}
    if node := shutil.which("node"):
        needed.add(Path(node).resolve().parents[1])
    _open_the_way({path.resolve() for path in needed})
    os.setgroups([])
    os.setresgid(*[ORDINARY_ID] * 3)
    os.setresuid(*[ORDINARY_ID] * 3)


if __name__ == "__main__":
    if os.geteuid() == 0:
        become_ordinary()
    os.execvp(sys.argv[1], sys.argv[1:])
