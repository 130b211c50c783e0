"""A bundled server to try the product on, and the small library that it is written with."""

import os
import sys
from pathlib import Path

from toolwitness.settings import Target

FOLDER = Path(__file__).parent


def plain_python() -> str:
    """This interpreter without its virtual environment, which a `minimcp` server does not need."""
    return os.path.realpath(sys.executable)


def demo_target() -> Target:
    return Target(name="demo", command=(plain_python(), str(FOLDER / "server.py"), "/workspace"))
