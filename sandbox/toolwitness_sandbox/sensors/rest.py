"""How long a cell is certain to do nothing by itself. Whatever is in doubt counts as no time.

A thread that sleeps in a call wakes by its timeout, by a signal, or by another thread's doing. So
if every thread sleeps in a call that we know, nothing happens before the first timeout.
"""

import math
import os
import socket
import stat
from collections.abc import Mapping, Sequence

import psutil

from toolwitness_sandbox.container.program import PARENT_PID
from toolwitness_sandbox.sensors.caller import Caller
from toolwitness_sandbox.sensors.processes import processor_times
from toolwitness_sandbox.sensors.timers import UNREADABLE, WAITS, TimerSensor, is_timed

_READS = ("read", "readv", "recvfrom", "recvmsg", "accept", "accept4")
UNTIMED = (*_READS, "wait4", "waitid", "pause", "rt_sigsuspend")


class RestSensor:
    def __init__(self, numbers: Mapping[str, int], timers: TimerSensor) -> None:
        self._names = {numbers[name]: name for name in (*WAITS, *UNTIMED) if name in numbers}
        self._timers = timers

    def until(self) -> float:
        """On the cell's clock."""
        try:
            before = processor_times()
            timers = self._timers.timers()
            timed = {timer.thread for timer in timers}
            if all(self._sleeps(pid, timed) for pid in before) and processor_times() == before:
                return min((timer.due for timer in timers), default=math.inf) - self._timers.lag
        except (*UNREADABLE, psutil.Error):
            pass
        return 0.0

    def _sleeps(self, pid: int, timed: set[int]) -> bool:
        threads = list(map(int, os.listdir(f"/proc/{pid}/task")))
        if pid == PARENT_PID or (threads == [pid] and _has_ended(pid)):
            return True
        os.listdir(f"/proc/{pid}/fd")  # Raises if its timer descriptors are hidden from us.
        for thread in threads:
            with open(f"/proc/{pid}/task/{thread}/syscall", "rb", buffering=0) as file:
                number, *words = file.read(512).split()
            name = self._names.get(int(number)) if number.isdigit() else None
            arguments = [int(word, 16) for word in words]
            if name is None or _has_unseen_timeout(name, arguments, Caller(thread), timed):
                return False
        return True


def _has_ended(pid: int) -> bool:
    return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def _has_unseen_timeout(
    name: str, arguments: Sequence[int], caller: Caller, timed: set[int]
) -> bool:
    if name in WAITS:
        return caller.thread not in timed and is_timed(name, arguments, caller)
    if name not in _READS:
        return False
    descriptor = caller.borrow(arguments[0])
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISSOCK(mode):
        with socket.socket(fileno=descriptor) as channel:
            return any(channel.getsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, 16))
    os.close(descriptor)
    return stat.S_ISCHR(mode)  # A terminal can have a timeout of its own.
