"""A pytest run inside a test."""

import os
import subprocess
import sys
from xml.etree import ElementTree


def run_pytest(folder, *options, python=sys.executable):
    """Gives each test's outcome and text."""
    report = folder / "junit.xml"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [python, "-m", "pytest", f"--junit-xml={report}", "--strict-markers", *options]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        ends = [(end.get("type") or end.tag, f"{end.get('message')}\n{end.text}") for end in case]
        found[case.get("name")] = ends[0] if ends else ("passed", "")
    return found
