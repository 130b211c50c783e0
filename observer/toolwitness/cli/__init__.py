"""The command line. Command modules import heavy parts only when they run."""

import signal
import sys

from toolwitness.errors import ToolwitnessError, UsageError
from toolwitness.render.terminal import ReaderGone
from toolwitness_policies.policy.errors import PolicyError

INTERRUPTED = 130


def main() -> None:
    from toolwitness.cli.app import app

    # Both unwind as Ctrl-C does, so that cells and containers are removed.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="toolwitness")
    except ToolwitnessError as error:
        _fail(error)
    except PolicyError as error:
        _fail(UsageError(error.cause, error.remedy))
    except (KeyboardInterrupt, ReaderGone):
        sys.exit(INTERRUPTED)


def _fail(error: ToolwitnessError) -> None:
    from toolwitness.cli.console import show_error

    show_error(error)
    sys.exit(error.exit_code)
