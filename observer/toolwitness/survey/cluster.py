"""Jobs on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

from toolwitness.errors import CannotRun, UsageError
from toolwitness.survey.job import Delivery, Job, failure, perform

_CONNECT_SECONDS = 30
_RESUME = "Then run the same command again: finished targets are kept."
_INSTALL = "Install the same toolwitness, with its `dask` extra, on the scheduler and each worker."


def run_on_cluster(
    jobs: Sequence[Job], address: str, tell: Callable[[str], None]
) -> Generator[Delivery, None, None]:
    """Dask runs a lost worker's job again, and a future ends once: each job has one result."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        if not client.nthreads():
            tell("The cluster has no workers yet; waiting for one.")
        release = version("toolwitness")
        waiting = {
            client.submit(_perform, job, release, pure=False, priority=-index): job
            for index, job in enumerate(jobs)
        }
        for future in as_completed(list(waiting)):  # type: ignore[no-untyped-call]
            job = waiting.pop(future)
            try:
                delivery = future.result()
            except KilledWorker:
                cause = "Each worker that took this target died."
                delivery = failure(job, CannotRun(cause, "Check their memory, and add --retry."))
            except (CancelledError, OSError) as error:
                remedy = f"Check the scheduler and the workers. {_RESUME}"
                raise CannotRun("The cluster was lost.", remedy, str(error)) from None
            except Exception as error:  # Whatever a target does comes back as a delivery.
                cause = "The cluster cannot run audits."
                raise CannotRun(cause, f"{_INSTALL} {_RESUME}", str(error)) from None
            future.release()
            yield delivery


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        remedy = 'Install the extra: pip install ".[dask]" in a clone of toolwitness.'
        raise UsageError("--scheduler needs Dask, which is not installed.", remedy) from None
    # It logs as tracebacks the faults that it also raises.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        remedy = "Write it as the scheduler prints it: tcp://HOST:8786."
        raise UsageError(f"--scheduler {address} cannot be used.", remedy, str(error)) from None
    except OSError:
        remedy = "Start one with `dask scheduler`, or check the address."
        raise CannotRun(f"No Dask scheduler answers at {address}.", remedy) from None


def _perform(job: Job, release: str) -> Delivery:
    if (here := version("toolwitness")) != release:
        raise RuntimeError(f"a worker has toolwitness {here}, not {release}")
    return perform(job)
