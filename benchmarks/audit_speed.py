"""What an audit costs: beside a peer and the first release, after an edit, and as servers grow.

    python -m benchmarks.audit_speed [--runs N] [--server NAME]... [PART]...

The sides of a comparison take turns. On a busy machine, go by CPU time. It exits with 1 if a median
misses its target.
"""

import argparse
import io
import itertools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from fixtures import published
from toolwitness import start_server
from toolwitness.demo import minimcp, plain_python

PEER = "mcp-groundtruth==0.3.0"
FIRST_RELEASE = "6cfda27"
FIXED_PLAN = "287a225"
"""The last commit that probed each tool by a fixed plan."""
SERVERS = ("git", "github", "playwright")
"""One that starts programs, one that wraps a large API, and a browser."""
BUDGET = 30
_SAMPLE_EVERY = 0.25
ROOT = Path(__file__).parents[1]
STORE = ROOT / "fixtures/speed/store.py"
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
    cpu: float
    megabytes: float
    output: str

    @property
    def report(self):
        return json.loads(self.output)


def measure(command, folder, watch_memory=False):
    """Memory is the peak of the command and its children, without the audited servers.

    Nothing waits for a cell's processes, so their CPU time is sampled, and brief ones are missed.
    """
    with tempfile.TemporaryFile("w+") as output:
        began, peak, used, before = time.perf_counter(), 0, {}, _cpu_of_children()
        process = psutil.Popen(command, cwd=folder, stdout=output)
        for tick in itertools.count():
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                if watch_memory and tick % 4 == 0:
                    ours = [each for each in family if "store.py" not in str(each.cmdline()[1:2])]
                    peak = max(peak, sum(each.memory_full_info().pss for each in ours))
            with suppress(psutil.TimeoutExpired):
                code = process.wait(_SAMPLE_EVERY)
                break
        if code not in (0, 1, 4):  # Each comes with a report.
            sys.exit(f"{' '.join(map(str, command))} exited with {code}")
        seconds = time.perf_counter() - began
        output.seek(0)
        cpu = max(sum(used.values()), _cpu_of_children() - before)
        return Cost(seconds, cpu, peak / 1e6, output.read())


def _cpu_of_children():
    return sum(os.times()[2:4])


def audit(folder, tools, *options, watch_memory=False):
    command = [*TOOLWITNESS, "audit", "--format", "json", *options, "--"]
    return measure([*command, plain_python(), "store.py", str(tools)], folder, watch_memory)


def in_turns(runs, *sides):
    return zip(*([side() for side in sides] for _ in range(runs)), strict=True)


def median(costs, field="seconds"):
    return statistics.median(getattr(cost, field) for cost in costs)


def times(costs):
    return f"{median(costs):.1f} s, {median(costs, 'cpu'):.1f} s of CPU"


def describe(costs):
    report = costs[0].report
    stats, verdicts = report["stats"], Counter(claim["verdict"] for claim in report["claims"])
    counts = ", ".join(f"{verdicts[name]} {name}" for name in ("VIOLATES", "UNMEASURED"))
    return f"{times(costs)}, {stats['calls']} calls, {stats['server_starts']} starts, {counts}"


def ratio(title, above, below, *, at_least=0.0, at_most=math.inf):
    wall, cpu = (median(above, field) / median(below, field) for field in ("seconds", "cpu"))
    target = f"at least {at_least:g}" if at_least else f"at most {at_most:.3g}"
    return title, f"{wall:.2f}, or {cpu:.2f} in CPU", target, at_least <= wall <= at_most


def against_floor(title, costs):
    floors = (cost.report["stats"]["floor"] for cost in costs)
    times_floor = median(costs) / statistics.median(floors)
    return f"{title}, times its floor", f"{times_floor:.1f}", "at most 1.5", times_floor <= 1.5


def environment(home, *packages):
    uv = (sys.executable, "-m", "uv", "--quiet", "--system-certs")
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", home, *packages], check=True)
    return home


def set_up_peer(folder):
    """It gets the store, the tables and one working call for each tool, as its manual asks."""
    home = environment(folder.parent / "peer", PEER)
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


def peer(folder, options):
    command = set_up_peer(folder)
    ours, theirs = in_turns(
        options.runs, lambda: audit(folder, 15), lambda: measure(command, folder)
    )
    yield "15 tools", describe(ours), "", True
    yield f"15 tools, {PEER.replace('==', ' ')}", times(theirs), "", True
    yield ratio("Times faster", theirs, ours, at_least=10)
    yield against_floor("15 tools", ours)


def since(folder, options):
    """The store's tables share their code. Here each gets a copy, so that one tool is edited."""
    head, offer, _ = re.split(r"(?m)^(?=def offer|for number)", STORE.read_text())
    tables = [f'{offer}offer("shelf{number}")\n' for number in range(3)]
    shutil.copytree(folder, folder := folder.parent / "edited")
    (folder / "store.py").write_text("".join([head, *tables, "server.run()\n"]))
    edit = 'return "Appended"', 'reply = "Appended"; return reply'
    run = partial(audit, folder, 15)
    yield from after_an_edit("15 tools", run, folder / "store.py", edit, options.runs)


def since_published(folder, options):
    home = folder.parent / "filesystem"
    folder.parent.chmod(0o755)  # A cell of an audit that root runs is another user.
    command = published.install("filesystem", folder=home)

    def run(*more):
        return measure([*TOOLWITNESS, "audit", "--format=json", *more, "--", *command], folder)

    (code,) = home.glob("node_modules/@modelcontextprotocol/server-filesystem/dist/server.js")
    edit = "const text = `Successfully moved", "const text = '' + `Successfully moved"
    yield from after_an_edit("server-filesystem", run, code, edit, options.runs)


def after_an_edit(title, run, code, edit, runs):
    with tempfile.TemporaryDirectory() as bundles:
        first, out = Path(bundles, "first"), ("--out", Path(bundles, "next"))
        run("--out", first)
        code.write_text(code.read_text().replace(*edit, 1))
        whole, part = in_turns(runs, lambda: run(*out), lambda: run(*out, "--since", first))
    kept = sum(tool["kept"] for tool in part[0].report["tools"])
    yield f"{title}, with a bundle", describe(whole), "", True
    yield f"After an edit, with `--since`, which kept {kept}", describe(part), "", True
    yield ratio("Share of a whole audit", part, whole, at_most=1 / 3)


def audit_published(toolwitness, name, folder, *options):
    env = (f"--env={key}={value}" for key, value in published.SERVERS[name].env.items())
    command = [*toolwitness, "audit", "--format=json", *env, *options]
    return measure([*command, "--", *published.install(name)], folder)


def beside_commit(commit, folder, options):
    """For each server, the costs now and then."""
    source = folder.parent / commit
    packed = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(source, filter="data")
    home = environment(folder.parent / f"{commit}-venv", "-c", source / "constraints.txt", source)
    for name in options.server or SERVERS:
        commands = (TOOLWITNESS, [home / "bin/toolwitness"])
        sides = (partial(audit_published, command, name, folder) for command in commands)
        yield name, *in_turns(options.runs, *sides)


def release(folder, options):
    for name, now, then in beside_commit(FIRST_RELEASE, folder, options):
        yield name, describe(now), "", True
        yield f"{name}, at {FIRST_RELEASE}", describe(then), "", True
        yield ratio(f"{name}, times faster", then, now, at_least=2)
        yield against_floor(name, now)


def exploring(folder, options):
    for name, now, then in beside_commit(FIXED_PLAN, folder, options):
        yield name, describe(now), "", True
        yield f"{name}, at {FIXED_PLAN}", describe(then), "", True
        yield ratio(f"{name}, times as long", now, then, at_most=1.5)


def budget(folder, options):
    for name in options.server or SERVERS:
        run = partial(audit_published, TOOLWITNESS, name, folder, f"--budget={BUDGET}")
        (costs,) = in_turns(options.runs, run)
        in_time = max(cost.seconds for cost in costs) <= BUDGET
        yield f"{name}, `--budget {BUDGET}`", describe(costs), f"at most {BUDGET} s", in_time


def starts(folder, options):
    """What copying a started server could save. A fork takes only one of its threads along."""
    for name in options.server or SERVERS:
        command = published.install(name)
        with start_server(command=command, env=published.SERVERS[name].env) as server:
            seconds = statistics.median(
                timeit.repeat(server.restart, number=1, repeat=options.runs)
            )
            family = psutil.Process().children(recursive=True)
            process = next(each for each in family if command[0] in each.cmdline())
            cpu, threads = sum(process.cpu_times()[:2]), process.num_threads()
        yield (
            f"{name}, a start",
            f"{seconds:.1f} s, {cpu:.1f} s of CPU, {threads} threads",
            "",
            True,
        )


def growth(what, sizes, run):
    small, large = (run(size) for size in sizes)
    for size, costs in zip(sizes, (small, large), strict=True):
        memory = median(costs, "megabytes")
        yield (
            f"{size:,} {what}",
            f"{describe(costs)}, {memory:.0f} MB",
            "under 400 MB",
            memory < 400,
        )
    yield ratio(f"Growth in time, for 10 times the {what}", large, small, at_most=10)
    more = median(large, "megabytes") / median(small, "megabytes")
    yield f"Growth in memory, for 10 times the {what}", f"{more:.1f}", "at most 10", more <= 10


def tools(folder, options):
    def run(size):
        return [audit(folder, size, "--jobs=1", watch_memory=True) for _ in range(options.runs)]

    yield from growth("tools", (50, 500), run)


def files(folder, options):
    def run(size):
        workspace = folder.parent / f"workspace-{size}"
        for number in range(size):
            path = workspace / f"part{number // 100}" / f"file{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"line {number}\n" * 40)
        return [
            audit(folder, 15, "--workspace", workspace, watch_memory=True)
            for _ in range(options.runs)
        ]

    yield from growth("files", (1000, 10_000), run)


def help_(folder, options):
    seconds = median([measure([*TOOLWITNESS, "--help"], folder) for _ in range(3 * options.runs)])
    yield "`--help`", f"{seconds:.2f} s", "at most 0.3 s", seconds <= 0.3


def main():
    compared = (peer, since, since_published, release, exploring)
    alone = (budget, starts, tools, files, help_)
    parts = {part.__name__.rstrip("_"): part for part in (*compared, *alone)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--server", action="append", choices=published.SERVERS, metavar="NAME")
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
            for title, value, target, met in parts[name](folder, options):
                print(f"| {title} | {value} | {target}{'' if met else ' (missed)'} |", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
