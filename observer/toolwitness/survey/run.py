"""A survey from start to end: skip what is done, run the rest, and keep each result at once."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from toolwitness.bundle.masking import mask, policy_data
from toolwitness.settings import Settings, Target
from toolwitness.survey.folder import Folder
from toolwitness.survey.job import Delivery, Job
from toolwitness.survey.listing import Entry
from toolwitness.survey.results import Result, not_run
from toolwitness.survey.summary import FILES, render
from toolwitness_policies.digest import digest
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.codec import to_data

Runner = Callable[[Sequence[Job]], Generator[Delivery, None, None]]


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What all the audits of a survey share."""

    policy: Policy
    settings: Settings
    time_limit: float


class Survey:
    def __init__(
        self, entries: Sequence[Entry], terms: Terms, folder: Folder, *, retry: bool
    ) -> None:
        self._folder = folder
        self._names = [entry.name for entry in entries]
        self._done: dict[str, Result] = {}
        self._fingerprints: dict[str, str] = {}
        self.jobs: list[Job] = []
        self.resumed = 0
        policy = digest(policy_data(terms.policy) | {"origin": None, "server": None})
        for entry in entries:
            name, target = entry.name, entry.target
            if not isinstance(target, Target):
                self._done[name] = not_run(name, target)
                continue
            self._fingerprints[name] = _fingerprint(target, policy, terms.settings)
            earlier = folder.find(name, self._fingerprints[name])
            if earlier and not (retry and earlier.status == "NOT RUN"):
                self._done[name] = earlier
                self.resumed += 1
            else:
                job = Job(name=name, target=target, bundle=folder.bundle(name), **vars(terms))
                self.jobs.append(job)

    @property
    def results(self) -> list[Result]:
        """Those so far, in the order of the list."""
        return [self._done[name] for name in self._names if name in self._done]

    def run(self, runner: Runner, on_result: Callable[[Result, int], None]) -> None:
        """`on_result` also gets the number done. An interrupted run writes its summaries too."""
        try:
            if self.jobs:
                with closing(runner(self.jobs)) as deliveries:
                    for delivery in deliveries:
                        name = delivery.result.name
                        self._done[name] = self._folder.keep(delivery, self._fingerprints[name])
                        on_result(self._done[name], len(self._done))
        finally:
            pending = len(self._names) - len(self._done)
            for format, file in FILES.items():
                self._folder.write(file, render(self.results, format, pending=pending))


def _fingerprint(target: Target, policy: str, settings: Settings) -> str:
    """Of all that could change a verdict. It is stored, so no secret goes into it."""
    shown = replace(mask(target, target), notices=())
    return digest([to_data(shown), policy, to_data(replace(settings, jobs=1))])
