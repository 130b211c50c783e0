"""Reading a bundle back. It may come from anyone, so nothing in it is trusted or run."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from toolwitness.audit.result import Audit
from toolwitness.bundle.context import CONTEXT_FORMAT, Context
from toolwitness.bundle.manifest import Manifest, find_damage, read_manifest
from toolwitness.bundle.unaudited import UNAUDITED, UNAUDITED_FORMAT, Failures
from toolwitness.errors import UsageError
from toolwitness.grade.result import GRADE_FORMAT, Grade, to_json
from toolwitness.review.outcome import Unaudited
from toolwitness.text.words import listed
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import REPORT_FORMAT, Report
from toolwitness_policies.trace import TRACE_FORMAT, Message, Trace
from toolwitness_sandbox.codec import from_data

T = TypeVar("T")

_REMEDY = "Get an intact copy of the bundle, or audit the server again."


def read_bundle(path: Path) -> Audit:
    """The audit of one server, masked as it was stored. Raises UsageError."""
    manifest = _intact(path)
    if manifest.servers:
        raise UsageError(
            f"{path} holds the bundles of several servers",
            f"Name one of them: {listed([str(path / name) for name in manifest.servers], 8)}.",
        )
    return _Reader(path, manifest).audit()


def read_bundles(path: Path) -> dict[Path, Audit]:
    """Every audit in a bundle of one server or of several, by its folder."""
    manifest = _intact(path)
    if not manifest.servers:
        return {path: _Reader(path, manifest).audit()}
    inside = {name.partition("/")[0] for name in manifest.files}
    for name in manifest.servers:
        if name not in inside:
            raise UsageError(f"{path} lacks the bundle of its server {name}", _REMEDY)
    return {path / name: read_bundle(path / name) for name in manifest.servers}


def read_unaudited(path: Path) -> tuple[Unaudited, ...]:
    return _Reader(path, read_manifest(path)).unaudited()


def read_context(path: Path) -> Context:
    return _Reader(path, read_manifest(path)).context()


def read_report(path: Path) -> Report:
    return _Reader(path, read_manifest(path)).report()


def whole(audit: Audit, path: Path) -> Audit:
    """For uses in which what was not reached would pass for what did not happen."""
    if audit.is_partial:
        cause = f"{path} is partial: its audit was interrupted"
        raise UsageError(cause, "Audit the server again. `toolwitness report` shows what was seen.")
    return audit


def _intact(path: Path) -> Manifest:
    manifest = read_manifest(path)
    for damage in find_damage(path, manifest):
        # A file that was added beside the evidence does not spoil it.
        if damage.path in manifest.files:
            raise UsageError(f"{path / damage.path} {damage.problem}", _REMEDY)
    return manifest


class _Reader:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._manifest = manifest

    def context(self) -> Context:
        return self._document("audit.json", Context, CONTEXT_FORMAT)

    def report(self) -> Report:
        return self._document("report.json", Report, REPORT_FORMAT)

    def unaudited(self) -> tuple[Unaudited, ...]:
        if UNAUDITED not in self._manifest.files:
            return ()
        return self._document(UNAUDITED, Failures, UNAUDITED_FORMAT).unaudited()

    def audit(self) -> Audit:
        context = self.context()
        graded = "grade.json" in self._manifest.files
        return Audit(
            target=context.target,
            settings=context.settings,
            policy=self._read("policy.json", lambda raw: Policy.model_validate(json.loads(raw))),
            trace=self._document("trace.json", Trace, TRACE_FORMAT),
            report=self.report(),
            messages=self._read("messages.jsonl", _messages),
            grade=to_json(self._document("grade.json", Grade, GRADE_FORMAT)) if graded else None,
        )

    def _document(self, name: str, kind: type[T], expected: str) -> T:
        def parse(raw: bytes) -> T:
            data = json.loads(raw)
            if data["format"] != expected:
                raise UsageError(
                    f"{self._folder / name} has the format {data['format']}; "
                    f"this release reads {expected}",
                    "A newer toolwitness wrote it. Upgrade to read it.",
                )
            return from_data(kind, data)

        return self._read(name, parse)

    def _read(self, name: str, parse: Callable[[bytes], T]) -> T:
        path = self._folder / name
        if name not in self._manifest.files:
            raise UsageError(f"{path} is missing", _REMEDY)
        try:
            return parse(path.read_bytes())
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise UsageError(f"{path} is malformed at {problem}", _REMEDY) from error
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise UsageError(f"{path} is malformed: {error}", _REMEDY) from error


def _messages(raw: bytes) -> dict[int, tuple[Message, ...]]:
    runs = defaultdict(list)
    for line in map(json.loads, raw.splitlines()):
        runs[int(line["run"])].append(from_data(Message, line))
    return {run: tuple(messages) for run, messages in runs.items()}
