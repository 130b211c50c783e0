"""A survey from start to end: skip what is done, run the rest, and keep each result at once."""

import hmac
import os
import secrets
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from toolwitness.audit.masking import policy_data
from toolwitness.errors import UsageError
from toolwitness.outputs import replace_file
from toolwitness.secrets.masking import mask
from toolwitness.settings import Settings, Target
from toolwitness.survey.cluster import run_on_cluster
from toolwitness.survey.folder import Folder
from toolwitness.survey.job import Delivery, Job, Terms
from toolwitness.survey.listing import Entry
from toolwitness.survey.local import run_locally
from toolwitness.survey.results import Result, not_run
from toolwitness.survey.summary import FILES, render
from toolwitness_policies.digest import digest
from toolwitness_sandbox.cache import cache_folder
from toolwitness_sandbox.codec import to_data

Runner = Callable[[Sequence[Job]], Generator[Delivery, None, None]]
_LEAST_TO_IDENTIFY = 120.0


def survey(
    entries: Sequence[Entry],
    terms: Terms,
    folder: Folder,
    runner: Runner,
    retry: bool,
    tell: Callable[[str], None],
) -> list[Result]:
    """The results, in the order of the list. An interrupted run writes its summaries too."""
    done = {e.name: not_run(e.name, e.target) for e in entries if not isinstance(e.target, Target)}
    jobs = [
        Job(name=entry.name, target=entry.target, bundle=folder.bundle(entry.name), **vars(terms))
        for entry in entries
        if isinstance(entry.target, Target)
    ]
    policy = digest(policy_data(terms.policy) | {"origin": None, "server": None})
    fingerprints = {job.name: _fingerprint(job.target, policy, terms.settings) for job in jobs}
    found = ((job, folder.find(job.name, fingerprints[job.name])) for job in jobs)
    earlier = [(j, old) for j, old in found if old and not (retry and old.status == "NOT RUN")]
    done |= (resumed := _still_true([pair for pair in earlier if not pair[0].target.url], runner))
    jobs, total = [job for job in jobs if job.name not in done], len(entries)
    kept = f"; {len(resumed)} kept from an earlier run" if resumed else ""
    tell(f"Auditing {len(jobs)} of {total}{kept}.")
    try:
        with closing(runner(jobs)) as deliveries:
            for delivery in deliveries if jobs else ():
                name = delivery.result.name
                done[name] = folder.keep(delivery, fingerprints[name])
                tell(f"[{len(done):>{len(str(total))}}/{total}] {done[name].status:<10}  {name}")
    except KeyboardInterrupt:
        tell(f"Stopped with {len(done)} of {total} done. Run it again to resume.")
        raise
    finally:
        results = [done[entry.name] for entry in entries if entry.name in done]
        for format, file in FILES.items():
            text = render(results, format, pending=total - len(done))
            replace_file(folder.path / file, text.encode())
    return results


def _still_true(earlier: list[tuple[Job, Result]], runner: Runner) -> dict[str, Result]:
    """The earlier results whose code is still the same, as seen where audits run."""
    checks = [
        replace(job, only_identify=True, time_limit=max(job.time_limit, _LEAST_TO_IDENTIFY))
        for job, result in earlier
        if result.code
    ]
    with closing(runner(checks)) as deliveries:
        now = {each.result.name: each.result.code for each in deliveries} if checks else {}
    # An audit that was killed gave no digest, and no verdict that could be out of date.
    return {
        job.name: result
        for job, result in earlier
        if now.get(job.name) == result.code or (not result.code and result.status == "NOT RUN")
    }


def runner_for(workers: int | None, scheduler: str | None, tell: Callable[[str], None]) -> Runner:
    if scheduler is None:
        return partial(run_locally, workers=workers or os.cpu_count() or 1)
    if workers:
        remedy = "Leave it out: a cluster runs one audit in each thread of its workers."
        raise UsageError("--workers is for local processes, not for --scheduler.", remedy)
    if not scheduler.strip():
        raise UsageError("--scheduler is empty.", "Give its address, as in tcp://HOST:8786.")
    return partial(run_on_cluster, address=scheduler, tell=tell)


def _fingerprint(target: Target, policy: str, settings: Settings) -> str:
    """Of all that could change a verdict. It is stored, so it must not give a secret away."""
    shown = replace(mask(target, target), notices=())
    whole = replace(target, notices=())
    sealed = "" if shown == whole else hmac.new(_key(), ascii(whole).encode(), "sha256").hexdigest()
    terms = [policy, to_data(replace(settings, jobs=1)), version("toolwitness")]
    return digest([to_data(shown), sealed, *terms])


def _key() -> bytes:
    """It stays in the cache, away from a folder that may be shared. Without it, nothing matches."""
    file, key = cache_folder() / "survey.key", secrets.token_bytes(32)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        if not file.read_bytes():
            file.write_bytes(key)
        return file.read_bytes()
    return key
