"""What every cell gets besides its program: the system's folders and a user's account."""

import os
from collections.abc import Iterator

from toolwitness_sandbox.container.tree import Tree
from toolwitness_sandbox.exposure.credentials import find_credentials
from toolwitness_sandbox.exposure.places import SYSTEM_CODE, SYSTEM_FOLDERS
from toolwitness_sandbox.spec import HOME, TRACER, USER, USER_ID, Entry, Launch

CODE = (*SYSTEM_CODE, "/etc/ld.so.cache", "/etc/ld.so.preload", TRACER)
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
PROCESSORS = "/sys/devices/system/cpu"

_NOT_FROM_AN_IMAGE = ("dev", "proc", "sys")
_MACHINE_SECRETS = ("/etc/environment", "/etc/npmrc", "/etc/gitconfig", "/etc/apt/auth.conf.d")
_FOLDERS = ("/proc", PROCESSORS, "/dev/pts", "/run", "/var/log", "/var/lib", HOME)
_SCRATCH_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
    "/var/run": "../run",
}
_ACCOUNTS = {
    "/etc/passwd": (
        "root:x:0:0:root:/root:/bin/sh\n"
        f"{USER}:x:{USER_ID}:{USER_ID}:{USER}:{HOME}:/bin/sh\n"
        "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"
    ),
    "/etc/group": f"root:x:0:\n{USER}:x:{USER_ID}:\nnogroup:x:65534:\n",
    "/etc/machine-id": "5eeded00" * 4 + "\n",
}


def parts(launch: Launch) -> list[tuple[str, str]]:
    """Pairs of a path in the cell and the file, folder or link that provides it."""
    if launch.system is None:
        return [(path, path) for path in SYSTEM_FOLDERS if os.path.lexists(path)]
    names = sorted(set(os.listdir(launch.system)).difference(_NOT_FROM_AN_IMAGE))
    return [(f"/{name}", f"{launch.system}/{name}") for name in names]


def secrets(launch: Launch) -> list[str]:
    if launch.system is not None:
        return []
    return [*_MACHINE_SECRETS, *find_credentials("/etc")]


def entries(tree: Tree) -> Iterator[Entry]:
    yield from (Entry(path=path, kind="folder") for path in _FOLDERS)
    yield from (Entry(path=path, kind="folder", mode=0o1777) for path in _SCRATCH_FOLDERS)
    yield from (Entry(path=f"/dev/{name}") for name in DEVICES)
    yield from (Entry(path=path, content=text.encode()) for path, text in _ACCOUNTS.items())
    for path, target in _LINKS.items():
        if not os.path.lexists(tree.locate(path)[0]):
            yield Entry(path=path, kind="link", target=target)
