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


class Survey:
    def __init__(
        self, entries: Sequence[Entry], terms: Terms, folder: Folder, *, retry: bool
    ) -> None:
        self._folder = folder
        self._names = [entry.name for entry in entries]
        self._done: dict[str, Result] = {}
        self._fingerprints: dict[str, str] = {}
        self._jobs: list[Job] = []
        self._earlier: dict[str, Result] = {}
        policy = digest(policy_data(terms.policy) | {"origin": None, "server": None})
        for entry in entries:
            name, target = entry.name, entry.target
            if not isinstance(target, Target):
                self._done[name] = not_run(name, target)
                continue
            self._fingerprints[name] = _fingerprint(target, policy, terms.settings)
            earlier = folder.find(name, self._fingerprints[name])
            if earlier and not (retry and earlier.status == "NOT RUN") and not target.url:
                self._earlier[name] = earlier
            job = Job(name=name, target=target, bundle=folder.bundle(name), **vars(terms))
            self._jobs.append(job)

    def _resume(self, runner: Runner) -> None:
        """Keeps each earlier result whose code is still the same, as seen where audits run."""
        checks = [
            replace(job, only_identify=True, time_limit=max(job.time_limit, _LEAST_TO_IDENTIFY))
            for job in self._jobs
            if job.name in self._earlier and self._earlier[job.name].code
        ]
        now: dict[str, str] = {}
        if checks:
            with closing(runner(checks)) as deliveries:
                now = {each.result.name: each.result.code for each in deliveries}
        for name, earlier in self._earlier.items():
            # An audit that was killed gave no digest, and no verdict that could be out of date.
            if now.get(name) == earlier.code or (not earlier.code and earlier.status == "NOT RUN"):
                self._done[name] = earlier
        self._jobs = [job for job in self._jobs if job.name not in self._done]

    @property
    def results(self) -> list[Result]:
        """Those so far, in the order of the list."""
        return [self._done[name] for name in self._names if name in self._done]

    def run(self, runner: Runner, tell: Callable[[str], None]) -> None:
        """An interrupted run writes its summaries too."""
        self._resume(runner)
        total, resumed = len(self._names), self._earlier.keys() & self._done.keys()
        kept = f"; {len(resumed)} kept from an earlier run" if resumed else ""
        tell(f"Auditing {len(self._jobs)} of {total}{kept}.")
        try:
            if self._jobs:
                with closing(runner(self._jobs)) as deliveries:
                    for delivery in deliveries:
                        result = self._folder.keep(
                            delivery, self._fingerprints[delivery.result.name]
                        )
                        self._done[result.name] = result
                        done = f"{len(self._done):>{len(str(total))}}"
                        tell(f"[{done}/{total}] {result.status:<10}  {result.name}")
        except KeyboardInterrupt:
            tell(f"Stopped with {len(self._done)} of {total} done. Run it again to resume.")
            raise
        finally:
            pending = total - len(self._done)
            for format, file in FILES.items():
                self._folder.write(file, render(self.results, format, pending=pending))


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
