import subprocess
import sys

BROKEN = """
from toolwitness import cli
from toolwitness.cli.app import app
app.command("broken")(lambda: {}["key"])
cli.main()
"""


def test_a_bug_of_ours_does_not_exit_as_a_violation_would():
    done = subprocess.run([sys.executable, "-c", BROKEN, "broken"], capture_output=True, text=True)
    assert done.returncode == 3
    assert done.stderr.startswith("error: toolwitness itself failed, with KeyError.")
    assert "Traceback" not in done.stderr
