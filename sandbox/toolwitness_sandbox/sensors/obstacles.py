"""Writes that fail only because of how a cell is built: cleared where possible, else reported."""

import errno
import os
import stat

from toolwitness_sandbox.blueprint import Blueprint
from toolwitness_sandbox.container.files import copy_open_file
from toolwitness_sandbox.paths import innermost

_KERNEL_SETTINGS = ("/proc/sys", "/proc/sysrq-trigger", "/sys")


class Obstacles:
    def __init__(self, blueprint: Blueprint) -> None:
        self._owner = blueprint.owner
        self._layers = {layer.path: layer for layer in blueprint.layers}

    def block_entry(self, path: str) -> bool:
        """Whether a name cannot be added to, or taken from, its folder."""
        top = innermost(path, self._layers)
        if top is None:
            return innermost(path, _KERNEL_SETTINGS) is not None
        if self._layers[top].view is None:
            return True
        try:
            return self._is_foreign(os.lstat(os.path.dirname(path)))
        except OSError:
            return False

    def block_removal(self, path: str) -> bool:
        return path in self._layers or self.block_entry(path)

    def block_change(self, path: str) -> bool:
        """Whether something that exists cannot be changed. Takes a file over if that helps."""
        if self.block_entry(path):
            return True
        if innermost(path, self._layers) is None:
            return False
        try:
            status = os.lstat(path)
            if self._is_foreign(status):
                self._take_over(path, status)
        except FileNotFoundError:
            return False
        except OSError:
            return True
        return False

    def block_move(self, path: str) -> bool:
        """An overlay cannot rename a folder of its lower layers."""
        if self.block_removal(path) or self.block_change(path):
            return True
        in_layer = innermost(path, self._layers) is not None
        return in_layer and _is_lower_folder(path)

    def _is_foreign(self, status: os.stat_result) -> bool:
        return (status.st_uid, status.st_gid) != (self._owner, self._owner)

    def _take_over(self, path: str, status: os.stat_result) -> None:
        """Replace a file of another owner, which an overlay will not copy up, by an equal one."""
        disk = os.statvfs("/")
        if not stat.S_ISREG(status.st_mode) or status.st_size >= disk.f_bavail * disk.f_bsize:
            raise OSError(errno.EPERM, path)
        reader = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            os.unlink(path)
            copy_open_file(reader, path, self._owner)
        finally:
            os.close(reader)


def _is_lower_folder(path: str) -> bool:
    """An overlay reports one link for a folder merged from several layers, and never otherwise."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_nlink == 1
