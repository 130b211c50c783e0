"""What a cell costs: to make, for each call, and in memory.

    python -m benchmarks.cell_speed

Run it on a quiet machine. It exits with 1 if a median misses its target.
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace

import psutil

from toolwitness_sandbox.backends import open_sandbox
from toolwitness_sandbox.spec import Entry, Limits, Program, Upstream
from toolwitness_sandbox.world.seed import seed_world

PYTHON = (
    *(os.path.realpath(sys.executable), "-S", "-c"),
    "import sys\nfor line in sys.stdin:\n"
    "    if line[0] == 'w': open('/workspace/note.txt', 'w').write(line)\n"
    "    print(flush=True)",
)
NODE = ("node", "-e", "process.stdin.on('data', () => console.log())")
CALLS, CELLS, CELLS_AT_ONCE = 300, 30, 8


def median_ms(action, times):
    laps = []
    for number in range(times):
        began = time.perf_counter()
        action(number)
        laps.append(1000 * (time.perf_counter() - began))
    return statistics.median(laps)


def template_for(sandbox, command, more_files=0):
    launch = sandbox.resolve(Program(command=command, directory="/"))
    contents = seed_world(launch, seed=0, workspace=None).contents
    more = [Entry(path=f"/workspace/{n % 100}/{n}.txt", content=b"x") for n in range(more_files)]
    contents = replace(contents, entries=(*contents.entries, *more))
    return sandbox.prepare(launch, contents, Limits())


def call(cell, line=b"read\n"):
    cell.write(line)
    assert cell.read_line(60)
    assert cell.observe(at_most=60).quiet


def making_ms(template, times):
    laps = []
    for _ in range(times):
        began = time.perf_counter()
        with closing(template.start(Upstream())) as cell:
            laps.append(1000 * (time.perf_counter() - began))
            call(cell)
    return statistics.median(laps)


def cell_call_ms(template, word=b"read"):
    with closing(template.start(Upstream())) as cell:
        call(cell)
        return median_ms(lambda number: call(cell, b"%s %d\n" % (word, number)), CALLS)


def plain_call_ms(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        return median_ms(lambda _: (run.stdin.write(b"read\n"), run.stdout.readline()), CALLS)


def own_memory_mb():
    """The observer, the worker, the zygote and each cell's init, without the programs."""
    import toolwitness.audit.engine  # noqa: F401

    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if process.pid == os.getpid() or "toolwitness_sandbox.worker" in process.cmdline():
                total += process.memory_full_info().pss
    return total / 1e6


def measure(sandbox):
    for name, command in (("Python", PYTHON), ("Node", NODE)):
        template = template_for(sandbox, command)
        yield f"Making a cell, {name}", making_ms(template, CELLS), "ms", 50
        yield f"Added to a call, {name}", cell_call_ms(template) - plain_call_ms(command), "ms", 5

    fetch = "import urllib.request as u; u.urlopen('https://a.test'); print(flush=True); input()"
    template = template_for(sandbox, (*PYTHON[:-1], fetch))
    cells = [template.start(Upstream()) for _ in range(CELLS_AT_ONCE)]
    assert all(cell.read_line(60) for cell in cells)
    yield f"Memory with {CELLS_AT_ONCE} cells and mitmproxy loaded", own_memory_mb(), "MB", 300
    for cell in cells:
        cell.close()

    for files in (1_000, 10_000):
        template = template_for(sandbox, PYTHON, files)
        yield f"Making a cell with {files:,} more files", making_ms(template, 5), "ms", None
        yield (
            f"A writing call among {files:,} more files",
            cell_call_ms(template, b"write"),
            "ms",
            5,
        )


def main():
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    print("\n| Measure | Median | Target |\n|---|---:|---:|")
    missed = False
    with closing(open_sandbox("native", jobs=1)) as sandbox:
        for name, value, unit, target in measure(sandbox):
            missed |= target is not None and value > target
            print(
                f"| {name} | {value:.1f} {unit} | {f'{target} {unit}' if target else ''} |",
                flush=True,
            )
    return missed


if __name__ == "__main__":
    sys.exit(main())
