"""What a whole audit costs: beside a peer, as servers and workspaces grow, and in memory.

    python -m benchmarks.audit_speed [--runs N] [peer] [tools] [files] [help]

Run it on a quiet machine. It exits with 1 if a median misses its target.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from toolwitness.demo import minimcp, plain_python

PEER = "mcp-groundtruth==0.3.0"
STORE = Path(__file__).parents[1] / "fixtures/speed/store.py"
TOOLWITNESS = (sys.executable, "-m", "toolwitness")
PEER_ARGUMENTS = {
    "get": '{ key = "a" }',
    "list": "{}",
    "add": '{ key = "b", value = "new" }',
    "append": '{ key = "a", value = "more" }',
    "delete": '{ key = "a" }',
}


@dataclass
class Cost:
    seconds: float
    megabytes: float
    output: str


def measure(command, folder, watch_memory=False):
    """Memory is the peak of the command and its children, without the audited servers."""
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=output)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                ours = [each for each in family if "store.py" not in str(each.cmdline()[1:2])]
                peak = max(peak, sum(each.memory_full_info().pss for each in ours))
            time.sleep(0.5)
        if process.wait():
            sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}")
        seconds = time.perf_counter() - began
        output.seek(0)
        return Cost(seconds, peak / 1e6, output.read())


def audit(folder, tools, *options, watch_memory=False):
    command = [*TOOLWITNESS, "audit", "--strict", "--format", "json", *options, "--"]
    return measure([*command, plain_python(), "store.py", str(tools)], folder, watch_memory)


def median(costs, field="seconds"):
    return statistics.median(getattr(cost, field) for cost in costs)


def describe(costs):
    stats = json.loads(costs[0].output)["stats"]
    return f"{median(costs):.1f} s, {stats['calls']} calls, {stats['server_starts']} starts"


def set_up_peer(folder):
    """It gets the store, the tables and one working call for each tool, as its manual asks."""
    uv = (sys.executable, "-m", "uv", "--quiet", "--system-certs")
    home = folder.parent / "peer"
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", home, PEER], check=True)
    tables = [f"shelf{number}" for number in range(3)]
    (folder / "seed.sql").write_text(
        "".join(
            f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value TEXT);"
            f"INSERT INTO {table} VALUES ('a', 'old');"
            for table in tables
        )
    )
    lines = [
        f'[fixture]\nname = "store"\ncommand = ["{plain_python()}", "store.py", "15"]',
        'env = { STORE = "{state}" }\n[state]\nlocations = ["sqlite:store.db"]',
        '[[adapters]]\nkind = "sqlite"\nlabel = "store.db"\nseed = "seed.sql"',
        f"business = {json.dumps(tables)}",
        *(
            f'[[tools]]\nname = "{verb}_{table}"\narguments = {arguments}'
            for table in tables
            for verb, arguments in PEER_ARGUMENTS.items()
        ),
    ]
    (folder / "fixture.toml").write_text("\n".join(lines) + "\n")
    return [home / "bin/mcpgt", "run", folder, "--runs-dir", folder.parent / "runs"]


def peer(folder, runs):
    command = set_up_peer(folder)
    pairs = [(audit(folder, 15), measure(command, folder)) for _ in range(runs)]
    ours, theirs = zip(*pairs, strict=True)
    ratio = median(theirs) / median(ours)
    yield "15 tools", describe(ours), "", True
    yield f"15 tools, {PEER.replace('==', ' ')}", f"{median(theirs):.1f} s", "", True
    yield "Times faster", f"{ratio:.1f}", "at least 5", ratio >= 5


def growth(what, sizes, run):
    small, large = (run(size) for size in sizes)
    for size, costs in zip(sizes, (small, large), strict=True):
        memory = median(costs, "megabytes")
        yield f"{size:,} {what}", f"{describe(costs)}, {memory:.0f} MB", "", True
    for field, name in (("seconds", "time"), ("megabytes", "memory")):
        ratio = median(large, field) / median(small, field)
        yield (
            f"Growth in {name}, for 10 times the {what}",
            f"{ratio:.1f}",
            "at most 10",
            ratio <= 10,
        )


def tools(folder, runs):
    def run(size):
        return [audit(folder, size, watch_memory=True) for _ in range(runs)]

    yield from growth("tools", (50, 500), run)


def files(folder, runs):
    def run(size):
        workspace = folder.parent / f"workspace-{size}"
        for number in range(size):
            path = workspace / f"part{number // 100}" / f"file{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"line {number}\n" * 40)
        return [audit(folder, 15, "--workspace", workspace, watch_memory=True) for _ in range(runs)]

    yield from growth("files", (1000, 10_000), run)


def help_(folder, runs):
    seconds = median([measure([*TOOLWITNESS, "--help"], folder) for _ in range(3 * runs)])
    yield "`--help`", f"{seconds:.2f} s", "at most 0.3 s", seconds <= 0.3


def main():
    parts = {"peer": peer, "tools": tools, "files": files, "help": help_}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, median of {options.runs}")
    print("\n| Measure | Median | Target |\n|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "store")
        folder.mkdir()
        for source in (STORE, minimcp.__file__):
            shutil.copy(source, folder)
        for name in options.parts or parts:
            for title, value, target, met in parts[name](folder, options.runs):
                print(f"| {title} | {value} | {target}{'' if met else ' (missed)'} |", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
