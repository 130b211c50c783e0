"""Bundles from real runs. `python -m tests.support.bundles` remakes the stored sample."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from toolwitness.demo import FOLDER, plain_python

TESTS = Path(__file__).parents[1] / "observer/bundle"
SAMPLE = TESTS / "version-1.tar.gz"
KEY = "sk-7h2k9q4w1x8z5c3v6b0n"
CHOSEN = ("greet", "tidy", "publish", "whoami", "broken", "shifty")


def toolwitness(*arguments, cwd=None):
    command = [sys.executable, "-m", "toolwitness", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def server_command(folder, script, *arguments):
    """Copies the script, with the library that it needs, to a folder of its own."""
    (folder / "server").mkdir(exist_ok=True)
    for source in (TESTS / "servers" / script, FOLDER / "minimcp.py"):
        shutil.copy(source, folder / "server")
    return [plain_python(), f"server/{script}", *arguments]


def audit_notes(folder, out, *arguments, options=(), python=None):
    command = server_command(folder, "notes.py", *arguments)
    chosen = [] if arguments == ("alone",) else [f"--tool={name}" for name in CHOSEN]
    options = ["--env", f"API_KEY={KEY}", "--out", out, "--late", "0.2", *chosen, *options]
    return toolwitness("audit", *options, "--", python or command[0], *command[1:], cwd=folder)


def unpack_sample(folder):
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(folder, filter="data")
    return folder / "bundle"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # The system's interpreter, so that the sample names no path of the maker's.
        made = audit_notes(Path(scratch), "bundle", python=shutil.which("python3", path="/usr/bin"))
        print(made.stdout, made.stderr)
        with tarfile.open(SAMPLE, "w:gz") as sample:
            sample.add(Path(scratch) / "bundle", "bundle")
