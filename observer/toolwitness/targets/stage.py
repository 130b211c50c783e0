"""A stage: a target made ready, so that it can be started again and again."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from toolwitness.errors import UsageError, own_errors
from toolwitness.secrets.tracking import Tracker
from toolwitness.settings import Settings, Target, silently
from toolwitness.targets.learning.lessons import Lessons
from toolwitness.targets.link import Link, RawLink
from toolwitness.targets.remote import RemoteStage
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Server, Setting
from toolwitness_sandbox.spec import Entry, Upstream
from toolwitness_sandbox.world.facts import World


class Stage(Protocol):
    """The first start may teach it decoy credentials and the upstream's replies."""

    world: World
    server: Server
    upstream: Upstream
    secrets: Tracker
    lessons: Lessons
    starts: int

    @property
    def setting(self) -> Setting: ...

    @property
    def notices(self) -> tuple[str, ...]: ...

    def start(
        self,
        *,
        roots: Sequence[str] = (),
        upstream: Upstream | None = None,
        traced: bool = False,
        more: Sequence[Entry] = (),
    ) -> Link:
        """A fresh server with an open session, or CannotRun with a diagnosis. Thread-safe.

        A traced one gets `more` files, such as marked ones in place of its own.
        """

    def start_raw(self) -> RawLink:
        """A fresh server without a session. It uses what `start` has learnt."""

    def released(self) -> str:
        """The day on which its package was published. Empty if that is not known."""

    def invent(self, names: Iterable[str]) -> list[str]:
        """Later starts get decoys in these variables. Returns those that had no value yet."""

    def withdraw(self, names: Collection[str]) -> None:
        """Later starts go without these decoys again."""

    def furnish(self, files: Mapping[str, str]) -> None:
        """Later starts find these texts at these paths."""


@contextmanager
def open_stage(
    target: Target,
    policy: Policy,
    settings: Settings,
    *,
    progress: Callable[[str], None] = silently,
) -> Iterator[Stage]:
    """A SandboxError in the block leaves it as CannotRun."""
    if target.url:
        yield RemoteStage(target, settings)
        return
    # A remote server needs none of the sandbox.
    from toolwitness.targets.local import LocalStage
    from toolwitness.targets.worker_libraries import provide
    from toolwitness_sandbox.backends import open_sandbox

    if target.image and settings.backend == "native":
        raise UsageError("An image can be audited only with Docker.", "Leave out --backend native.")
    backend = "docker" if target.image else settings.backend
    provide(backend, progress)
    with own_errors(), closing(open_sandbox(backend, jobs=settings.jobs, progress=progress)) as box:
        yield LocalStage(target, policy, settings, box, progress)
