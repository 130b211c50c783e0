"""The audits that a folder holds already, and whether a new one is of the same server."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from toolwitness.bundle.manifest import MANIFEST, read_manifest
from toolwitness.bundle.read import read_context, read_report
from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness_policies.assessment import by_name
from toolwitness_policies.report import Report
from toolwitness_policies.trace import Trace

_VERSION = re.compile(r"(?<=\w)(?:@|==)[^/]*$")
_TAG = re.compile(r"(?:@.*|:[^/]*)$")


@dataclass(frozen=True)
class Earlier:
    folder: Path
    target: Target
    report: Report

    def may_be(self, target: Target) -> bool:
        """As far as can be told without starting it. The target must be masked."""
        is_renamed = target.name and self.target.name and target.name != self.target.name
        return not is_renamed and _host(target) == _host(self.target)

    def is_of(self, target: Target, trace: Trace) -> bool:
        """Many servers keep their SDK's default name, so the name alone is not enough."""
        if not self.may_be(target) or trace.server.name != self.report.server.name:
            return False
        old, new = {tool.name for tool in self.report.tools}, by_name(trace.tools).keys()
        has_its_tools = 2 * len(old & new) > min(len(old), len(new))
        return has_its_tools or _launch(target) == _launch(self.target)


def earlier_in(folder: Path) -> list[Earlier]:
    if not (folder / MANIFEST).exists():
        return []
    try:
        inner = [folder / name for name in read_manifest(folder).servers] or [folder]
        return [Earlier(each, read_context(each).target, read_report(each)) for each in inner]
    except UsageError as error:
        cause = f"cannot tell whose bundle {folder} holds: {error.cause}"
        raise UsageError(cause, "Give --out another folder, or remove that one.") from error


def _host(target: Target) -> str | None:
    return urlsplit(target.url).hostname if target.url else None


def _launch(target: Target) -> tuple[str, ...]:
    """How it is started, without versions."""
    if target.url:
        return (target.url.partition("?")[0],)
    words = (_VERSION.sub("", word) for word in target.command)
    return (target.directory, _TAG.sub("", target.image or ""), *words)
