"""What a machine must offer, and what to tell the user when it does not."""

import os
import re

from toolwitness_sandbox.container.seccomp import Filter, compile_filter
from toolwitness_sandbox.errors import SandboxUnavailable
from toolwitness_sandbox.remedies import USE_DOCKER
from toolwitness_sandbox.sensors.calls import CALLS
from toolwitness_sandbox.sensors.timers import WAITS

OLDEST_KERNEL = (5, 11)


def check_machine() -> Filter:
    """Returns the system call filter, since building it is one of the checks."""
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_KERNEL:
        raise SandboxUnavailable(
            f"Linux {release} is too old: a cell needs overlay mounts without root.",
            "Use Linux {}.{} or later.".format(*OLDEST_KERNEL),
        )
    try:
        return compile_filter(CALLS, WAITS)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        raise SandboxUnavailable(
            f"libseccomp 2.5 or later, which the syscall sensor needs, cannot be used: {error}.",
            "Install it: `apt install libseccomp2`, `dnf install libseccomp` or "
            f"`apk add libseccomp`. {USE_DOCKER}",
        ) from error
