"""Holds an audit's inputs against an earlier one's, and records them for a later one."""

import time
from typing import TYPE_CHECKING, cast

from toolwitness.audit.inputs import Inputs, conditions_of, digest_of, files_of
from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.audit.result import Audit, Since
from toolwitness.audit.since.edits import CannotKeep
from toolwitness.audit.since.reuse import Reuse, own_files
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import Stage
from toolwitness.text.words import listed
from toolwitness.tracer.loading import FROM_THE_START
from toolwitness_policies.judge import Hearing
from toolwitness_policies.policy.model import Policy

if TYPE_CHECKING:
    from toolwitness.targets.local import LocalStage

_MAX_EARLIER_RUNS = 120
_OUT_OF_SIGHT = "changes cannot be seen in a remote server, in Docker or in a service's own command"


class Comparison:
    def __init__(
        self, since: Since | None, stage: Stage, target: Target, policy: Policy, settings: Settings
    ) -> None:
        """Before the first start. Without `since` it does nothing."""
        self._stage, self._began = cast("LocalStage", stage), time.time()
        self._earlier, self._why_whole = (since.audit, since.absent) if since else (None, "")
        self._conditions: dict[str, str] = {}
        self._reuse: Reuse | None = None
        is_native = stage.server.backend == "native" and not stage.server.remote
        if since and is_native and all(service.preset for service in self._stage.services):
            self._conditions = conditions_of(self._stage, target, policy, settings)
        try:
            if self._earlier and self._has_edits(self._earlier):
                self._stage.tracer_options = (FROM_THE_START,)
        except CannotKeep as why:
            self._give_up(why)

    def _has_edits(self, earlier: Audit) -> bool:
        """Whether own code was edited. Raises CannotKeep if anything else has changed."""
        if not self._conditions:
            raise CannotKeep(_OUT_OF_SIGHT)
        if earlier.is_partial:
            raise CannotKeep("the earlier audit was interrupted")
        if (inputs := earlier.inputs) is None:
            raise CannotKeep("the earlier bundle does not record what its verdicts rest on")
        for name, digest in self._conditions.items():
            if inputs.conditions.get(name) != digest:
                raise CannotKeep(f"{name} changed")
        mapped = {file.path for file in inputs.own.values()}
        changed = [path for path, digest in inputs.files.items() if digest_of(path) != digest]
        if other := [path for path in changed if path not in mapped]:
            raise CannotKeep(f"{listed(other, 2)} changed")
        if any(c.tool is None and c.verdict != "CONFORMS" for c in earlier.report.claims):
            raise CannotKeep("a claim of the server as a whole did not conform")
        if len(earlier.trace.runs) > _MAX_EARLIER_RUNS:
            raise CannotKeep("the earlier bundle has too many runs to carry on")
        return bool(changed)

    def begin(self, lab: Lab, first: LiveRun) -> Reuse | None:
        """Once the tools are listed. None if all are to be probed."""
        self._reuse = None
        if self._earlier:
            self._stage.tracer_options = ()
        try:
            self._reuse = Reuse(lab, self._earlier, first) if self._earlier else None
        except CannotKeep as why:
            self._give_up(why)
        if self._why_whole:
            lab.notices.append(f"--since: audited every tool, because {self._why_whole}.")
        return self._reuse

    def is_borne_out(self, hearing: Hearing) -> bool:
        """If not, the audit must begin again, and will keep nothing."""
        try:
            if self._reuse:
                self._reuse.check(hearing)
        except CannotKeep as why:
            self._give_up(why)
            return False
        return True

    def _give_up(self, why: CannotKeep) -> None:
        self._earlier, self._why_whole = None, str(why)

    def inputs(self, lab: Lab) -> Inputs | None:
        if not (self._conditions and all(lab.loaded)):
            return None
        loaded = {path for paths in lab.loaded for path in paths}
        if self._reuse and self._earlier and self._earlier.inputs:
            loaded |= self._earlier.inputs.files.keys()
        if (files := files_of(self._stage, loaded, self._began)) is None:
            return None
        own = {name: file for name, file in own_files(lab).items() if file.pieces}
        return Inputs(conditions=self._conditions, files=files, own=own)
