"""What goes into a bundle."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolwitness.audit.masking import policy_data
from toolwitness.bundle.binding import bind
from toolwitness.bundle.context import context_of
from toolwitness.bundle.folder import write_folder
from toolwitness.bundle.manifest import MANIFEST, encode_json, files_in, manifest_of
from toolwitness.bundle.unaudited import UNAUDITED, Failures, stored
from toolwitness.render import html, json_report
from toolwitness.review.outcome import Outcome, Review
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.codec import to_data, to_json


def write_bundle(outcome: Outcome, folder: Path, *, nested: bool = False) -> Outcome:
    """Several servers get a bundle each, inside one. The result's reviews know their bundles.

    A review that has a bundle already is copied byte for byte, so that its digest still holds.
    """
    if outcome.single and not nested:
        review = replace(outcome.reviews[0], bundle=folder)
        write_folder(folder, bundle_files(review))
        return Outcome((review,))
    names = _folder_names([review.title for review in outcome.reviews])
    sources = [review.bundle for review in outcome.reviews]
    pairs = zip(outcome.reviews, names, strict=True)
    outcome = replace(outcome, reviews=tuple(replace(r, bundle=folder / n) for r, n in pairs))
    files = {"report.html": html.render(outcome).encode()}
    if outcome.unaudited:
        failures = Failures(servers=tuple(map(stored, outcome.unaudited)))
        files[UNAUDITED] = encode_json(to_data(failures))
    for name, review, source in zip(names, outcome.reviews, sources, strict=True):
        inner = _stored_files(source) if source else bundle_files(review)
        files |= {f"{name}/{path}": data for path, data in inner.items()}
    write_folder(folder, files | {MANIFEST: manifest_of(files, tuple(names)).encode()})
    return outcome


def _stored_files(folder: Path) -> dict[str, bytes]:
    paths = files_in(folder) | {MANIFEST: folder / MANIFEST}
    return {name: path.read_bytes() for name, path in paths.items()}


def bundle_files(review: Review) -> dict[str, bytes]:
    audit = review.audit
    messages = (
        to_json({"run": run, **vars(message)}) + "\n"
        for run, exchanged in audit.messages.items()
        for message in exchanged
    )
    files = {
        "audit.json": encode_json(to_data(context_of(audit, review.created))),
        "report.json": encode_json(to_data(json_report.server_report(review))),
        "report.html": html.render(Outcome((review,))).encode(),
        "trace.json": _a_step_a_line(audit.trace),
        "messages.jsonl": "".join(messages).encode(),
        "policy.json": encode_json(policy_data(audit.policy)),
    }
    if audit.grade:
        files["grade.json"] = encode_json(audit.grade)
    if audit.inputs:
        files["inputs.json"] = encode_json(to_data(audit.inputs))
    bindings = bind(audit)
    for name, binding in zip(_folder_names([*bindings]), bindings.values(), strict=True):
        files |= {f"binding/{name}/{path}": data for path, data in binding.items()}
    return files | {MANIFEST: manifest_of(files).encode()}


def _a_step_a_line(trace: Trace) -> bytes:
    """Indenting it would take Python's slow encoder, and a third of a short audit's time."""
    return (to_json(trace).replace('{"phase": ', '\n{"phase": ') + "\n").encode()


def _folder_names(titles: Sequence[str]) -> list[str]:
    """Harmless, and distinct on a file system that ignores case."""
    taken = {"con", "prn", "aux", "nul"}  # Windows reserves these.
    names = []
    for title in titles:
        base = name = re.sub(r"[^A-Za-z0-9_]+", "-", title).strip("-")[:60] or "unnamed"
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{base}-{number}"
        taken.add(name.lower())
        names.append(name)
    return names
