"""The system call filter: what a cell may not do, and what the sensor hears of."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from toolwitness_sandbox import linux

REFUSED = (
    *("unshare", "setns", "chroot", "pivot_root", "mount", "umount", "umount2"),
    *("ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "pidfd_getfd"),
    *("bpf", "perf_event_open", "userfaultfd", "fanotify_init", "open_by_handle_at"),
    *("add_key", "keyctl", "request_key", "syslog", "acct", "quotactl", "quotactl_fd"),
    *("init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load"),
    *("reboot", "swapon", "swapoff", "iopl", "ioperm", "uselib"),
    *("fsopen", "fsconfig", "fsmount", "fspick", "open_tree", "move_mount", "mount_setattr"),
)
# Libraries take "not implemented" as the cue for an older call, which the filter can judge.
ABSENT = ("io_uring_setup", "io_uring_enter", "io_uring_register", "clone3", "socketcall")
SOCKET_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # The last is netlink.

_NAMESPACES = (
    *(linux.CLONE_NEWNS, linux.CLONE_NEWCGROUP, linux.CLONE_NEWUTS, linux.CLONE_NEWIPC),
    *(linux.CLONE_NEWUSER, linux.CLONE_NEWPID, linux.CLONE_NEWNET),
)
_SCHEDULING = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setattr")
_NEWER_THAN_LIBSECCOMP = {"fchmodat2": 452}
_INT = 0xFFFFFFFF
_SET_MODE_FILTER = 1
_NEW_LISTENER = 1 << 3
_WAIT_KILLABLE_RECV = 1 << 5
_INSTRUCTION_BYTES = 8


@dataclass(frozen=True)
class Filter:
    program: bytes
    numbers: dict[str, int]
    """Each watched or named call that this architecture has, with `seccomp` and `pivot_root`."""

    def load(self) -> int:
        """Bind this process and its descendants. Returns the listener's descriptor."""
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
        code = ctypes.create_string_buffer(self.program)
        count = len(self.program) // _INSTRUCTION_BYTES
        header = ctypes.create_string_buffer(struct.pack("HP", count, ctypes.addressof(code)))

        def attempt(flags: int) -> int:
            call = self.numbers["seccomp"]
            return linux.syscall(call, "seccomp", _SET_MODE_FILTER, flags, ctypes.addressof(header))

        try:
            return attempt(_NEW_LISTENER | _WAIT_KILLABLE_RECV)
        except OSError:  # The second flag, which makes a spurious EINTR rarer, needs Linux 5.19.
            return attempt(_NEW_LISTENER)


def compile_filter(watched: Iterable[str], named: Iterable[str] = ()) -> Filter:
    import pyseccomp

    def number_of(name: str) -> int:
        try:
            number = int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))
        except (OSError, ValueError):
            number = -1
        return _NEWER_THAN_LIBSECCOMP.get(name, -1) if number < 0 else number

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    rules.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.ERRNO(errno.ENOSYS))

    def add(action: int, name: str, *conditions: object) -> None:
        if (number := number_of(name)) >= 0:
            rules.add_rule(action, number, *conditions)

    def masked(argument: int, mask: int, value: int) -> object:
        return pyseccomp.Arg(argument, pyseccomp.MASKED_EQ, mask, value)

    refuse = pyseccomp.ERRNO(errno.EPERM)
    for name in REFUSED:
        add(refuse, name)
    for name in ABSENT:
        add(pyseccomp.ERRNO(errno.ENOSYS), name)
    for flag in _NAMESPACES:
        add(refuse, "clone", masked(0, flag, flag))
    # Init is the sensor and shares the program's user, who could otherwise starve it.
    for name in _SCHEDULING:
        add(refuse, name, masked(0, _INT, 1))
    add(refuse, "setpriority", masked(1, _INT, 1))
    add(refuse, "setpriority", masked(0, _INT, os.PRIO_USER))
    # Some families, such as vsock, reach beyond a network namespace.
    no_family = pyseccomp.ERRNO(errno.EAFNOSUPPORT)
    add(no_family, "socket", pyseccomp.Arg(0, pyseccomp.GT, max(SOCKET_FAMILIES)))
    for family in set(range(max(SOCKET_FAMILIES))).difference(SOCKET_FAMILIES):
        add(no_family, "socket", pyseccomp.Arg(0, pyseccomp.EQ, family))
    for name in watched:
        addressed = [pyseccomp.Arg(4, pyseccomp.NE, 0)] if name == "sendto" else []
        add(pyseccomp.NOTIFY, name, *addressed)

    label = ctypes.create_string_buffer(b"filter")
    memory = linux.syscall(number_of("memfd_create"), "memfd_create", ctypes.addressof(label), 0)
    with open(memory, "w+b") as exported:
        rules.export_bpf(exported)
        exported.seek(0)
        numbers = {name: number_of(name) for name in (*watched, *named, "seccomp", "pivot_root")}
        return Filter(exported.read(), {name: n for name, n in numbers.items() if n >= 0})
