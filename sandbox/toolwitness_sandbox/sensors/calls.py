"""The watched system calls, and where each has its arguments.

`close`, `fork`, `read`, `write` and `stat` are left alone: they are frequent, and a signal during
a watched call can make it fail with EINTR.
"""

from collections.abc import Sequence
from typing import NamedTuple

from toolwitness_sandbox.sensors.caller import Caller


class Name(NamedTuple):
    """The positions of a path, and of the descriptor that it starts from."""

    text: int | None = None
    start: int | None = None

    def read(self, caller: Caller, arguments: Sequence[int]) -> tuple[str, int | None]:
        text = "" if self.text is None else caller.text(arguments[self.text])
        return text, None if self.start is None else arguments[self.start]


class Call(NamedTuple):
    kind: str
    path: Name = Name()
    second: Name = Name()
    flags: int | None = None
    flags_are_indirect: bool = False


_FIRST, _AT, _DESCRIPTOR = Name(0), Name(1, start=0), Name(start=0)

CALLS = {
    "open": Call("open", _FIRST, flags=1),
    "openat": Call("open", _AT, flags=2),
    "openat2": Call("open", _AT, flags=2, flags_are_indirect=True),
    "creat": Call("open", _FIRST),
    **dict.fromkeys(("getdents", "getdents64"), Call("list", _DESCRIPTOR)),
    **dict.fromkeys(("chmod", "truncate", "setxattr", "lsetxattr"), Call("change", _FIRST)),
    **dict.fromkeys(("removexattr", "lremovexattr"), Call("change", _FIRST)),
    **dict.fromkeys(("fchmodat", "fchmodat2"), Call("change", _AT)),
    **dict.fromkeys(("fchmod", "fsetxattr", "fremovexattr"), Call("change", _DESCRIPTOR)),
    **dict.fromkeys(("mkdir", "mknod"), Call("create", _FIRST)),
    **dict.fromkeys(("mkdirat", "mknodat"), Call("create", _AT)),
    "symlink": Call("create", Name(1)),
    "symlinkat": Call("create", Name(2, start=1)),
    **dict.fromkeys(("unlink", "rmdir"), Call("delete", _FIRST)),
    "unlinkat": Call("delete", _AT),
    "rename": Call("rename", _FIRST, Name(1)),
    "renameat": Call("rename", _AT, Name(3, start=2)),
    "renameat2": Call("rename", _AT, Name(3, start=2), flags=4),
    "link": Call("link", _FIRST, Name(1)),
    "linkat": Call("link", _AT, Name(3, start=2), flags=4),
    "execve": Call("execute", _FIRST),
    "execveat": Call("execute", _AT),
    "connect": Call("connect"),
    "sendto": Call("send"),
    "sendmsg": Call("message"),
    "sendmmsg": Call("messages"),
    **dict.fromkeys(("alarm", "setitimer", "timer_create"), Call("alarm")),
    "memfd_create": Call("memory_file"),
}
