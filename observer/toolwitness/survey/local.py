"""Jobs on this machine."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from toolwitness.survey.job import Delivery, Job, perform


def run_locally(jobs: Sequence[Job], workers: int) -> Generator[Delivery, None, None]:
    """Each thread only waits for its child process. Closing the generator ends them all."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(workers)
    try:
        # Nothing else holds the futures, so each bundle is freed once it is stored.
        for future in as_completed(pool.submit(perform, job, stop) for job in jobs):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()
