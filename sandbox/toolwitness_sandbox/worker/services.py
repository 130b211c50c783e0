"""The worker, as services use it: each service runs in a cell of its own."""

from collections.abc import Mapping

from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.spec import Contents, Launch, Limits, Program, Upstream
from toolwitness_sandbox.worker.cell import WorkerCell
from toolwitness_sandbox.worker.template import Site, Template


class ServiceHost:
    def __init__(self, site: Site) -> None:
        self._site = site

    def resolve(self, program: Program) -> Launch:
        return resolve(program)

    def prepare(
        self, launch: Launch, contents: Contents, unwatched: tuple[str, ...]
    ) -> "ServiceTemplate":
        return ServiceTemplate(Template(self._site, launch, contents, Limits(), unwatched))


class ServiceTemplate:
    def __init__(self, template: Template) -> None:
        self._template = template

    def start(self, upstream: Upstream, env: Mapping[str, str] | None = None) -> WorkerCell:
        return WorkerCell(self._template, upstream, env or {})
