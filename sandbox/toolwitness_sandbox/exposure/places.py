"""Host folders that every cell sees, and those that no cell may see whole."""

import os
import tempfile
from pathlib import Path

from toolwitness_sandbox.paths import innermost, within

SYSTEM_CODE = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    *("/opt/google", "/opt/microsoft", "/nix/store"),
)
SYSTEM_FOLDERS = (*SYSTEM_CODE, "/etc", "/var/cache/fontconfig")
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
KERNEL_FOLDERS = ("/proc", "/sys", "/dev")

_SHARED = ("/tmp", "/var/tmp", "/dev/shm", "/home", "/Users", "/root", "/run", "/mnt", "/media")
_SHARED_BY_PROGRAMS = ("/opt", "/srv", "/var/lib", "/usr/local", *SYSTEM_FOLDERS, *SYSTEM_PATH)
_PERSONAL = (
    *("Desktop", "Documents", "Downloads", "bin", "go", "go/bin", ".cargo", ".cargo/bin"),
    *(".cache", ".config", ".local", ".local/bin", ".local/share"),
)


def is_system(path: str) -> bool:
    return innermost(path, SYSTEM_FOLDERS) is not None


def is_too_wide(folder: str) -> bool:
    """Whether a folder holds much besides one program: a home, the root, a shared scratch."""
    folder = os.path.realpath(folder)
    homes = _homes()
    personal = (f"{home}/{name}" for home in homes for name in _PERSONAL)
    wide = (*_SHARED, *_SHARED_BY_PROGRAMS, tempfile.gettempdir(), *homes, *personal)
    return os.path.dirname(folder) == "/home" or any(within(path, folder) for path in wide)


def _homes() -> set[str]:
    homes = {os.path.expanduser("~")}
    if os.name == "posix":
        import pwd

        for name in (os.environ.get("SUDO_USER"), None):
            try:
                homes.add((pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())).pw_dir)
            except KeyError:
                continue
    return {os.path.realpath(home) for home in homes}


def read_start(path: str | Path, size: int = 1 << 16) -> str:
    """The start of a regular file; nothing for anything else."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(size))
    except OSError:
        pass
    return ""
