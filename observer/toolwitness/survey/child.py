"""The process of one audit: a Job on stdin, a Delivery on stdout. It ends when stdin closes."""

import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace

from toolwitness.audit.engine import run_audit
from toolwitness.bundle.write import bundle_files
from toolwitness.errors import ToolwitnessError
from toolwitness.finish.ending import finish
from toolwitness.finish.output import Output
from toolwitness.settings import Target
from toolwitness.survey.code import code_of
from toolwitness.survey.job import GRACE, STEP, Delivery, Job, failure
from toolwitness.survey.results import Result, result_of


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    # Programs that the audit starts must neither read the one stream nor write the other.
    lifeline, answer = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    delivery = _deliver(job)
    with answer:
        pickle.dump(delivery, answer)


def _deliver(job: Job) -> Delivery:
    target = job.target
    with ExitStack() as stack:
        if not os.path.isdir(target.directory):  # On a cluster, it is another machine's.
            target = replace(target, directory=stack.enter_context(tempfile.TemporaryDirectory()))
        # Taken first, so that a change during the audit is noticed the next time.
        _tell("Finding the code")
        code = code_of(target, job.policy, job.settings, job.own_files)
        if job.only_identify:
            return Delivery(Result(name=job.name, status="NOT RUN", code=code))
        try:
            delivery = _audit(job, target)
        except ToolwitnessError as error:
            delivery = failure(job, error)
    return replace(delivery, result=replace(delivery.result, code=code))


def _audit(job: Job, target: Target) -> Delivery:
    audit = run_audit(target, job.policy, job.settings, _tell)
    (review,) = finish([replace(audit, target=job.target)], Output()).outcome.reviews
    review = replace(review, bundle=job.bundle)
    return Delivery(result_of(job.name, review), bundle_files(review))


def _tell(text: str, done: int | None = None, total: int | None = None) -> None:
    print(STEP + text, file=sys.stderr, flush=True)


def _end_with(lifeline: int) -> None:
    """The time is up, or the parent has died. Unwind as Ctrl-C does, so that cells are removed."""
    os.read(lifeline, 1)
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(GRACE)
    os._exit(1)


if __name__ == "__main__":
    main()
