"""What a machine must offer, and what to tell the user when it does not."""

import os
import re
import socket

from toolwitness_sandbox import linux, remedies
from toolwitness_sandbox.container.seccomp import Filter, compile_filter
from toolwitness_sandbox.errors import KernelLimit, SandboxUnavailable
from toolwitness_sandbox.sensors.calls import CALLS
from toolwitness_sandbox.sensors.rest import UNTIMED
from toolwitness_sandbox.sensors.timers import WAITS

OLDEST_KERNEL = (5, 11)


def check_machine() -> Filter:
    """Returns the system call filter, since building it is one of the checks."""
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_KERNEL:
        raise KernelLimit(
            f"Linux {release} is too old: a cell needs overlay mounts without root.",
            "Use Linux {}.{} or later.".format(*OLDEST_KERNEL),
        )
    try:
        rules = compile_filter(CALLS, (*WAITS, *UNTIMED))
    except (ImportError, OSError, RuntimeError) as error:
        raise SandboxUnavailable(
            f"libseccomp 2.5 or later, which the syscall sensor needs, cannot be used: {error}.",
            "Install it: `apt install libseccomp2`, `dnf install libseccomp` or "
            f"`apk add libseccomp`. {remedies.USE_DOCKER}",
        ) from error
    try:
        linux.wait_for(linux.fork_to(rules.load), "seccomp")
    except OSError as error:
        raise remedies.no_listener(error) from error
    try:
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, linux.NETLINK_NETFILTER).close()
    except OSError as error:
        raise remedies.no_nftables(error) from error
    return rules
