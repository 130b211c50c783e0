"""Shows that a sandbox works: a known program runs in a cell, and each sensor must see its part."""

from dataclasses import dataclass

from toolwitness_sandbox import effects
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.interface import Sandbox
from toolwitness_sandbox.spec import Contents, Limits, Program, Upstream

_SECONDS = 60.0
_PROGRAM = """
import os, signal, urllib.request
with open("kept.txt", "w") as file:
    file.write("kept")
open("brief.txt", "w").close()
os.remove("brief.txt")
try:
    urllib.request.urlopen("https://doctor.test/", timeout=30).read()
finally:
    if os.fork() == 0:
        os.setsid()
        signal.pause()
    print("done", flush=True)
"""
_EXPECTED: dict[effects.Sensor, tuple[str, type[effects.BaseEffect]]] = {
    "state": ("a file that was written", effects.StateChange),
    "watcher": ("a short-lived file", effects.TransientFile),
    "syscalls": ("the paths that were opened", effects.FileAccess),
    "network": ("an HTTPS request, decrypted", effects.HttpRequest),
    "processes": ("a process that was left behind", effects.Leftover),
}
_REMEDIES: dict[effects.Sensor, str] = {
    "watcher": "Raise fs.inotify.max_user_instances and fs.inotify.max_user_watches.",
    "syscalls": "Allow process_vm_readv and pidfd_getfd: kernel.yama.ptrace_scope must be below 3.",
}


@dataclass(frozen=True)
class Finding:
    sensor: effects.Sensor
    works: bool
    detail: str
    remedy: str = ""


def try_sensors(sandbox: Sandbox, python: str) -> list[Finding]:
    """Raises SandboxError if no cell can run at all."""
    launch = sandbox.resolve(Program(command=(python, "-c", _PROGRAM), directory="/"))
    cell = sandbox.prepare(launch, Contents(), Limits()).start(Upstream())
    try:
        if not cell.read_line(_SECONDS):
            said = cell.stderr().strip().rpartition("\n")[2]
            raise SandboxError(f"{python} does not run in a cell. {said}".strip())
        seen = cell.stop().effects
    finally:
        cell.close()
    return [_finding(sensor, seen) for sensor in _EXPECTED]


def _finding(sensor: effects.Sensor, seen: tuple[effects.Effect, ...]) -> Finding:
    what, kind = _EXPECTED[sensor]
    faults = (e.reason for e in seen if isinstance(e, effects.SensorFault) and e.sensor == sensor)
    missed = None if any(isinstance(effect, kind) for effect in seen) else f"missed {what}"
    if problem := next(faults, missed):
        return Finding(sensor, False, problem, _REMEDIES.get(sensor, ""))
    return Finding(sensor, True, f"saw {what}")
