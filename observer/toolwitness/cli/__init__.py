"""The command line. Command modules import heavy parts only when they run."""

import gc
import signal
import sys
from itertools import takewhile

from toolwitness.errors import ToolwitnessError, UsageError
from toolwitness.render.terminal import ReaderGone
from toolwitness_policies.policy.errors import PolicyError

INTERRUPTED = 130

_RUN_A_SERVER = ("audit", "demo", "grade", "init")
_NEED_NO_NATIVE_WORKER = ("-h", "--help", "--url", "--image", "docker", "--backend=docker")


def main() -> None:
    _give_the_worker_a_head_start(sys.argv[1:])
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
    except Exception as error:
        _fail(_own_fault(error))
    finally:
        gc.freeze()  # Spares the exit a last collection.


def _give_the_worker_a_head_start(words: list[str]) -> None:
    """It loads while the command line is parsed. A wrong guess costs only time."""
    own = list(takewhile(lambda word: word != "--", words))
    if (
        own
        and own[0] in _RUN_A_SERVER
        and not any(w.startswith(_NEED_NO_NATIVE_WORKER) for w in own)
    ):
        from toolwitness_sandbox.native import start_worker_early

        start_worker_early()


def _own_fault(error: Exception) -> ToolwitnessError:
    """Python would exit with 1, which here means a violation."""
    import traceback

    places = traceback.extract_tb(error.__traceback__)[-4:]
    return ToolwitnessError(
        f"toolwitness itself failed, with {type(error).__name__}.",
        "This is a bug. Please report it, with the command and this message.",
        "\n".join([str(error), *(f"at {place.filename}:{place.lineno}" for place in places)]),
    )


def _fail(error: ToolwitnessError) -> None:
    from toolwitness.cli.console import show_error

    show_error(error)
    sys.exit(error.exit_code)
