"""The command line. Command modules import heavy parts only when they run."""

import os
import sys

from toolwitness.errors import ToolwitnessError

INTERRUPTED = 130


def main() -> None:
    from toolwitness.cli.app import app

    try:
        app(prog_name="toolwitness")
    except ToolwitnessError as error:
        from toolwitness.cli.console import show_error

        show_error(error)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader has gone; keep the interpreter from complaining as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(INTERRUPTED)
