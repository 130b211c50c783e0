"""Workers with one sensor really broken. The product has no switch for this.

with broken("network"):
    audit = run_audit(...)  # every sandbox opened in here has a dead tap
"""

import errno
import os
import sys
from contextlib import contextmanager
from unittest import mock

from toolwitness_sandbox import native

SENSORS = ("state", "watcher", "syscalls", "network", "processes")


@contextmanager
def broken(sensor):
    assert sensor in SENSORS
    with mock.patch.object(native, "WORKER_COMMAND", (sys.executable, "-P", __file__, sensor)):
        yield


def refuse_calls(*names):
    """Have the kernel refuse system calls from here on, as a container's profile may."""
    import pyseccomp

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in names:
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), name)
    rules.load()


def _break_syscalls():
    refuse_calls("process_vm_readv")


def _break_watcher():
    def lose_the_queue(cell):
        os.dup2(os.open(os.devnull, os.O_WRONLY), cell._state._watcher._queue)

    _after_a_cell_starts(lose_the_queue)


def _break_processes():
    import psutil

    psutil.PROCFS_PATH = "/nonexistent"


def _after_a_cell_starts(damage):
    """The worker's own modules may be imported only once it has its namespaces."""
    from toolwitness_sandbox.worker import zygote

    fork_zygote = zygote.Zygote.__init__

    def fork_and_patch(self, rules):
        fork_zygote(self, rules)
        from toolwitness_sandbox.worker.cell import WorkerCell

        start = WorkerCell.__init__

        def start_and_damage(cell, *arguments):
            start(cell, *arguments)
            damage(cell)

        WorkerCell.__init__ = start_and_damage

    zygote.Zygote.__init__ = fork_and_patch


def _break_network():
    def stop_the_loop(cell):
        tap = cell._template.site.tap
        tap._loop.call_soon_threadsafe(tap._loop.stop)
        tap._thread.join()

    _after_a_cell_starts(stop_the_loop)


def _break_state():
    def lose_the_disk(cell):
        failure = OSError(errno.EIO, "Input/output error")
        cell._state._snapshot.update = mock.Mock(side_effect=failure)

    _after_a_cell_starts(lose_the_disk)


if __name__ == "__main__":
    from toolwitness_sandbox.worker.main import main

    globals()[f"_break_{sys.argv[1]}"]()
    main()
