"""Why a machine refuses namespaces or mounts, and what mends it."""

import errno
import os
import sys

from toolwitness_sandbox.errors import SandboxUnavailable

USE_DOCKER = "Or use `--backend docker`."

_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_SWITCHES = {"kernel.unprivileged_userns_clone": "1", "user.max_user_namespaces": "15000"}
_CONTAINER_SIGNS = ("/.dockerenv", "/run/.containerenv")


def setting(name: str) -> str | None:
    try:
        with open("/proc/sys/" + name.replace(".", "/")) as file:
            return file.read().strip()
    except OSError:
        return None


def not_linux(platform: str) -> SandboxUnavailable:
    name = {"darwin": "macOS", "win32": "Windows"}.get(platform, platform)
    return SandboxUnavailable(
        f"The native sandbox is built on Linux user namespaces, which {name} does not have.",
        "Start Docker and use `--backend docker`, or run toolwitness in a Linux virtual machine.",
    )


def refused(error: OSError) -> SandboxUnavailable:
    """Explain a failure to make a user namespace, or to use the privileges in one."""
    detail = error.strerror or str(error)
    for name, value in _SWITCHES.items():
        if setting(name) == "0":
            return SandboxUnavailable(
                f"User namespaces are switched off on this machine ({name} is 0).",
                f"Switch them on: `sudo sysctl -w {name}={value}`. {USE_DOCKER}",
            )
    if setting(_APPARMOR) == "1":
        return SandboxUnavailable(
            f"AppArmor restricts user namespaces here, as on Ubuntu 24.04 ({detail}).",
            f"Lift that until the next boot: `sudo sysctl -w {_APPARMOR}=0`, or give "
            f"{os.path.realpath(sys.executable)} an AppArmor profile with `userns,`. {USE_DOCKER}",
        )
    if error.errno == errno.ENOSPC:
        return SandboxUnavailable(
            f"No more user namespaces may be made here ({detail}).",
            f"Raise the limit: `sudo sysctl -w user.max_user_namespaces=15000`. {USE_DOCKER}",
        )
    remedy = "Allow unprivileged user namespaces, with mounts in them."
    if any(map(os.path.exists, _CONTAINER_SIGNS)):
        remedy += (
            " In a container, that takes `--security-opt seccomp=unconfined --security-opt "
            "apparmor=unconfined --security-opt systempaths=unconfined`."
        )
    return SandboxUnavailable(
        f"This machine refuses the user namespaces that a cell needs ({detail}).",
        f"{remedy} {USE_DOCKER}",
    )
