"""The mounts that make up a cell."""

import os
from contextlib import ExitStack, suppress

from toolwitness_sandbox import linux
from toolwitness_sandbox.blueprint import Blueprint, Layer
from toolwitness_sandbox.container import files, system
from toolwitness_sandbox.paths import within
from toolwitness_sandbox.spec import Limits

MAX_NEW_FILES = 200_000

_PLAIN = linux.MS_NOSUID | linux.MS_NODEV
_READ_ONLY = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "asound", "driver")
_MASKED = ("kcore", "keys", "key-users", "kmsg", "kallsyms", "timer_list", "cmdline")


def root_of(folder: str) -> str:
    return f"{folder}/root"


def upper_of(folder: str, number: int) -> str:
    return f"{folder}/upper{number}"


def merged(path: str, sources: tuple[str, ...], view: str) -> Layer:
    """A layer, with its sources mounted together at `view` if there are several."""
    if len(sources) == 1:
        return Layer(path=path, sources=sources, view=sources[0])
    os.mkdir(view)
    _overlay(view, sources)
    return Layer(path=path, sources=sources, view=view)


def _overlay(target: str, sources: tuple[str, ...], options: str = "") -> None:
    with ExitStack() as stack:
        # Descriptors spare the escaping of commas and colons in the options.
        descriptors = [os.open(source, os.O_PATH | os.O_DIRECTORY) for source in sources]
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        lower = ":".join(f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
        linux.mount("overlay", target, "overlay", _PLAIN, f"userxattr,lowerdir={lower}{options}")


def assemble(folder: str, blueprint: Blueprint, limits: Limits) -> None:
    """Mount a fresh root where the worker sees it too. One sized tmpfs takes every write."""
    size = blueprint.seed_bytes + limits.disk_bytes
    count = blueprint.seed_files + MAX_NEW_FILES
    linux.mount("tmpfs", folder, "tmpfs", _PLAIN, f"size={size},nr_inodes={count},mode=755")
    root = root_of(folder)
    files.make_folder(root, blueprint.owner)
    files.copy_tree(blueprint.seed, root, blueprint.owner)
    for number, layer in enumerate(blueprint.layers):
        target = root + layer.path
        if layer.view is None:
            _bind_read_only(layer.sources[0], target)
            continue
        upper, work = upper_of(folder, number), f"{folder}/work{number}"
        files.make_folder(upper, blueprint.owner)
        os.mkdir(work)
        _overlay(target, layer.sources, f",upperdir={upper},workdir={work}")


def _bind_read_only(source: str, target: str) -> None:
    linux.bind(source, target)
    for point in linux.mount_points():
        if within(point, target):
            linux.make_read_only(point)


def enter(folder: str, pivot_root: int) -> None:
    """Add the kernel's filesystems in a new mount namespace, and leave the host's tree."""
    linux.unshare(linux.CLONE_NEWNS)
    root = root_of(folder)
    linux.bind(root, root)
    for name in system.DEVICES:
        if os.path.exists(f"/dev/{name}"):
            linux.bind(f"/dev/{name}", f"{root}/dev/{name}")
    with suppress(OSError):  # Few programs need either, and some containers offer neither.
        linux.mount("devpts", f"{root}/dev/pts", "devpts", linux.MS_NOSUID, "ptmxmode=666,max=64")
    with suppress(FileNotFoundError):
        linux.mount(system.PROCESSORS, root + system.PROCESSORS, flags=linux.MS_BIND | linux.MS_REC)
        linux.make_read_only(root + system.PROCESSORS)
    _mount_proc(f"{root}/proc")
    os.chdir(root)
    linux.checked(linux.libc.syscall(pivot_root, b".", b"."), "pivot_root")
    linux.unmount(".")
    os.chdir("/")


def _mount_proc(proc: str) -> None:
    linux.mount("proc", proc, "proc", _PLAIN | linux.MS_NOEXEC)
    with suppress(OSError):  # As in Docker, a server may listen on port 80 of its own network.
        linux.write_setting(f"{proc}/sys/net/ipv4/ip_unprivileged_port_start", "0")
    for name in _READ_ONLY:
        if os.path.exists(path := f"{proc}/{name}"):
            linux.bind(path, path)
            linux.make_read_only(path)
    for name in _MASKED:
        if os.path.exists(path := f"{proc}/{name}"):
            linux.bind("/dev/null", path)
