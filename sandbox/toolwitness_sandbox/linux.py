"""System calls that `os` lacks on Python 3.11, or in builds for an old glibc such as conda's."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable

CLONE_NEWNS = 0x00020000
CLONE_NEWCGROUP = 0x02000000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY = 1
MS_NOSUID = 2
MS_NODEV = 4
MS_NOEXEC = 8
MS_REMOUNT = 32
MS_BIND = 1 << 12
MS_REC = 1 << 14
MS_PRIVATE = 1 << 18

NETLINK_NETFILTER = 12

PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_MNT_DETACH = 2
_CAPABILITY_VERSION = 0x20080522
# Calls added since Linux 5.1 have one number on every architecture.
_PIDFD_SEND_SIGNAL = 424
_PIDFD_OPEN = 434
_CLOSE_RANGE = 436
_PIDFD_GETFD = 438
_LOCKED_FLAGS = MS_NOSUID | MS_NODEV | MS_NOEXEC

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
libc.mount.argtypes = (*[ctypes.c_char_p] * 3, ctypes.c_ulong, ctypes.c_char_p)
libc.prctl.argtypes = (ctypes.c_int, *[ctypes.c_ulong] * 4)


def checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
    return result


def syscall(number: int, what: str, *arguments: int) -> int:
    return checked(libc.syscall(*map(ctypes.c_long, (number, *arguments))), what)


def unshare(flags: int) -> None:
    checked(libc.unshare(flags), "unshare")


def setns(descriptor: int, kind: int) -> None:
    checked(libc.setns(descriptor, kind), "setns")


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, value, 0, 0, 0), "prctl")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    encoded = os.fsencode(source), os.fsencode(target), kind.encode() or None
    result = libc.mount(*encoded, flags, os.fsencode(options) or None)
    checked(result, f"mount {kind or source} on {target}")


def bind(source: str, target: str) -> None:
    mount(source, target, flags=MS_BIND | MS_REC)


def make_read_only(target: str) -> None:
    # A mount inherited from another user namespace refuses to lose these flags.
    kept = os.statvfs(target).f_flag & _LOCKED_FLAGS
    mount("", target, flags=MS_REMOUNT | MS_BIND | MS_RDONLY | kept)


def unmount(target: str) -> None:
    checked(libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount {target}")


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split(b" ")[4] for line in table]
    return [os.fsdecode(point.decode("unicode_escape").encode("latin-1")) for point in escaped]


def drop_capabilities() -> None:
    checked(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24)), "capset")


def open_process(pid: int) -> int:
    return syscall(_PIDFD_OPEN, "pidfd_open", pid, 0)


def signal_process(process: int, signal: int) -> None:
    syscall(_PIDFD_SEND_SIGNAL, "pidfd_send_signal", process, signal, 0, 0)


def copy_descriptor(pid: int, descriptor: int) -> int:
    """A duplicate of another process's descriptor."""
    process = open_process(pid)
    try:
        return syscall(_PIDFD_GETFD, "pidfd_getfd", process, descriptor, 0)
    finally:
        os.close(process)


def close_all_but(*kept: int) -> None:
    start = 0
    for descriptor in (*sorted(kept), 1 << 31):
        if start < descriptor:
            syscall(_CLOSE_RANGE, "close_range", start, descriptor - 1, 0)
        start = descriptor + 1


def fork_to(action: Callable[[], object]) -> int:
    """Run an action in a child, whose exit status is the errno that it failed with."""
    if pid := os.fork():
        return pid
    status = errno.EIO
    try:
        action()
        status = 0
    except OSError as error:
        status = error.errno or status
    finally:
        os._exit(status)


def wait_for(pid: int, what: str) -> None:
    if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        raise OSError(status, f"{what}: {os.strerror(status)}")


def write_setting(path: str, text: str) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def map_own_ids(inside: int, uid: int, gid: int) -> None:
    """Give a new user namespace the one mapping that needs no privilege."""
    write_setting("/proc/self/setgroups", "deny")
    write_setting("/proc/self/uid_map", f"{inside} {uid} 1")
    write_setting("/proc/self/gid_map", f"{inside} {gid} 1")
