"""Moves the worker into namespaces of its own. It must still have a single thread."""

import os

from toolwitness_sandbox import linux, remedies
from toolwitness_sandbox.spec import USER_ID

# When root runs an audit, cells run as this id, which systems give to no account.
UNPRIVILEGED_ID = 65533

_NAMESPACES = linux.CLONE_NEWUSER | linux.CLONE_NEWNET | linux.CLONE_NEWNS
_SET_IDS = 1 << 6 | 1 << 7  # CAP_SETGID and CAP_SETUID
# Covering one of these hides nothing that a cell is made from, and leaves nothing on the host.
_STAGES = ("/sys/fs", "/dev/shm")


def isolate() -> int:
    """Returns the id that cells run as."""
    uid, gid = os.geteuid(), os.getegid()
    try:
        if uid == 0 and _may_map_others():
            _unshare_with_every_id()
            return UNPRIVILEGED_ID
        linux.unshare(_NAMESPACES)
        linux.map_own_ids(USER_ID, uid, gid)
    except OSError as error:
        raise remedies.refused(error) from error
    return USER_ID


def mount_stage() -> str:
    """A private tmpfs for everything that the worker makes."""
    stage = next(filter(os.path.isdir, _STAGES), _STAGES[-1])
    try:
        linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        linux.mount("tmpfs", stage, "tmpfs", linux.MS_NOSUID | linux.MS_NODEV, "mode=755")
    except OSError as error:
        raise remedies.refused(error) from error
    return stage


def try_a_cells_mounts(stage: str) -> None:
    """Fail now, while another backend can still be chosen, and not at the first cell."""

    def mount_proc() -> None:
        linux.mount("proc", stage, "proc", linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)

    def in_new_namespaces() -> None:
        linux.unshare(linux.CLONE_NEWPID | linux.CLONE_NEWNS)
        linux.wait_for(linux.fork_to(mount_proc), "")

    try:
        linux.wait_for(linux.fork_to(in_new_namespaces), "a PID namespace with a fresh /proc")
    except OSError as error:
        raise remedies.refused(error) from error


def _ranges(name: str) -> list[range]:
    with open(f"/proc/self/{name}") as table:
        rows = [[int(number) for number in line.split()] for line in table]
    return [range(first, first + count) for first, _, count in rows]


def _may_map_others() -> bool:
    with open("/proc/self/status") as status:
        capabilities = int(status.read().partition("CapEff:")[2].split()[0], 16)
    return capabilities & _SET_IDS == _SET_IDS and all(
        any(UNPRIVILEGED_ID in ids for ids in _ranges(name)) for name in ("uid_map", "gid_map")
    )


def _unshare_with_every_id() -> None:
    """Only a process left in the outer namespace may write such a map."""
    maps = {
        f"/proc/{os.getpid()}/{name}": "".join(
            f"{r.start} {r.start} {len(r)}\n" for r in _ranges(name)
        )
        for name in ("uid_map", "gid_map")
    }
    wait, go = os.pipe()

    def write_maps() -> None:
        os.close(go)
        if os.read(wait, 1):
            for path, text in maps.items():
                linux.write_setting(path, text)

    helper = linux.fork_to(write_maps)
    try:
        linux.unshare(_NAMESPACES)
        os.write(go, b"\n")
    finally:
        os.close(go)
        os.close(wait)
        linux.wait_for(helper, "mapping ids")
