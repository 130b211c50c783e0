"""Reading a bundle back. It may come from anyone, so nothing in it is trusted or run."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from toolwitness.audit.inputs import Inputs
from toolwitness.audit.result import Audit, Since
from toolwitness.bundle.context import Context
from toolwitness.bundle.manifest import Manifest, find_damage, read_manifest
from toolwitness.bundle.unaudited import UNAUDITED, Failures, restored
from toolwitness.errors import UsageError
from toolwitness.grade.result import Grade, to_json
from toolwitness.review.outcome import Unaudited
from toolwitness.text.words import listed
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Report
from toolwitness_policies.trace import Message, Trace
from toolwitness_sandbox.codec import from_data

R = TypeVar("R")
T = TypeVar("T", Context, Report, Trace, Grade, Failures, Inputs)

_REMEDY = "Get an intact copy of the bundle, or audit the server again."


def read_bundle(path: Path) -> Audit:
    """The audit of one server, masked as it was stored. Raises UsageError."""
    manifest = _intact(path)
    if manifest.servers:
        raise UsageError(
            f"{path} holds the bundles of several servers",
            f"Name one of them: {listed([str(path / name) for name in manifest.servers], 8)}.",
        )
    return _audit(path, manifest)


def read_bundles(path: Path) -> dict[Path, Audit]:
    """Every audit in a bundle of one server or of several, by its folder."""
    manifest = _intact(path)
    if not manifest.servers:
        return {path: _audit(path, manifest)}
    inside = {name.partition("/")[0] for name in manifest.files}
    for name in manifest.servers:
        if name not in inside:
            raise UsageError(f"{path} lacks the bundle of its server {name}", _REMEDY)
    return {path / name: read_bundle(path / name) for name in manifest.servers}


def audits_by_name(path: Path) -> dict[str, Audit]:
    """By their names in the configuration. None may be partial."""
    return {audit.target.name: whole(audit, at) for at, audit in read_bundles(path).items()}


def read_since(path: Path, name: str) -> Since:
    """The audit of the server with this name in a configuration. Without one, all is audited."""
    try:
        folders = [path / each for each in read_manifest(path).servers]
        for folder in (each for each in folders if read_context(each).target.name == name):
            return Since(read_bundle(folder))
        return Since(absent=f"{path} has no audit of it") if folders else Since(read_bundle(path))
    except UsageError as error:
        return Since(absent=error.cause)


def read_unaudited(path: Path) -> tuple[Unaudited, ...]:
    manifest = read_manifest(path)
    if UNAUDITED not in manifest.files:
        return ()
    return tuple(map(restored, _document(path, manifest, UNAUDITED, Failures).servers))


def read_context(path: Path) -> Context:
    return _document(path, read_manifest(path), "audit.json", Context)


def read_report(path: Path) -> Report:
    return _document(path, read_manifest(path), "report.json", Report)


def whole(audit: Audit, path: Path) -> Audit:
    """For uses in which what was not reached would pass for what did not happen."""
    if audit.is_partial:
        cause = f"{path} is partial: its audit was interrupted"
        raise UsageError(cause, "Audit the server again. `toolwitness report` shows what was seen.")
    return audit


def _intact(path: Path) -> Manifest:
    manifest = read_manifest(path)
    for name, problem in find_damage(path, manifest).items():
        # A file that was added beside the evidence does not spoil it.
        if name in manifest.files:
            raise UsageError(f"{path / name} {problem}", _REMEDY)
    return manifest


def _audit(folder: Path, manifest: Manifest) -> Audit:
    context = _document(folder, manifest, "audit.json", Context)
    graded, has_inputs = "grade.json" in manifest.files, "inputs.json" in manifest.files
    return Audit(
        target=context.target,
        settings=context.settings,
        policy=_read(
            folder, manifest, "policy.json", lambda raw: Policy.model_validate(json.loads(raw))
        ),
        trace=_document(folder, manifest, "trace.json", Trace),
        report=_document(folder, manifest, "report.json", Report),
        messages=_read(folder, manifest, "messages.jsonl", _messages),
        grade=to_json(_document(folder, manifest, "grade.json", Grade)) if graded else None,
        inputs=_document(folder, manifest, "inputs.json", Inputs) if has_inputs else None,
    )


def _document(folder: Path, manifest: Manifest, name: str, kind: type[T]) -> T:
    def parse(raw: bytes) -> T:
        data = json.loads(raw)
        if data["format"] != kind.format:
            raise UsageError(
                f"{folder / name} has the format {data['format']}; "
                f"this release reads {kind.format}",
                "A newer toolwitness wrote it. Upgrade to read it.",
            )
        return from_data(kind, data)

    return _read(folder, manifest, name, parse)


def _read(folder: Path, manifest: Manifest, name: str, parse: Callable[[bytes], R]) -> R:
    path = folder / name
    if name not in manifest.files:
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
