"""The command line. Command modules import heavy parts only when they run."""

import gc
import os
import sys
import time
from itertools import takewhile

from toolwitness.errors import Exit, ToolwitnessError
from toolwitness.finish.interrupts import INTERRUPTS, StopNow
from toolwitness.render.terminal import ReaderGone, check_reader, check_stdout, write_text

BEGAN = time.monotonic() - time.process_time()
"""About when the command was started."""
_RUN_A_SERVER = ("audit", "demo", "grade", "init")
_NEED_NO_NATIVE_WORKER = ("-h", "--help", "--url", "--image", "docker", "--backend=docker")
# Modules and the trace live to the end, so Python's frequent collections would find nothing.
_COLLECT_EVERY = 50_000


def main() -> None:
    gc.set_threshold(_COLLECT_EVERY)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    try:
        INTERRUPTS.listen()
        _run(sys.argv[1:])
    except StopNow:
        os._exit(Exit.INTERRUPTED)  # Without waiting for threads. Cells end with this process.
    finally:
        gc.freeze()  # Spares the exit a last collection.


def _run(words: list[str]) -> None:
    runs_a_server = bool(words) and words[0] in _RUN_A_SERVER
    try:
        check_stdout()
        if runs_a_server:
            check_reader()
            _give_the_worker_a_head_start(words)
        from toolwitness.cli.app import app

        app(prog_name="toolwitness")
    except ToolwitnessError as error:
        _fail(error)
    except (KeyboardInterrupt, ReaderGone):
        sys.exit(Exit.INTERRUPTED)
    except Exception as error:
        _fail(_own_fault(error))
    finally:
        if runs_a_server and INTERRUPTS.first is not None and not INTERRUPTS.saved:
            write_text("Interrupted. Nothing was kept.\n", sys.stderr)


def _give_the_worker_a_head_start(words: list[str]) -> None:
    """It loads while the command line is parsed. A wrong guess costs only time."""
    own = takewhile(lambda word: word != "--", words)
    if not any(word.startswith(_NEED_NO_NATIVE_WORKER) for word in own):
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
