"""Whose code a published server is, from its installed package."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.text.escape import shorten
from toolwitness_policies.declared.prose import text_at


@dataclass(frozen=True)
class Credit:
    package: str
    version: str
    licence: str


def credit_of(audit: Audit) -> Credit | None:
    """None unless the package that ran is still installed, and states all three."""
    resolved = audit.trace.server.packages
    with suppress(OSError, ValueError):
        for found in (*_in_python(audit), *_in_node(audit)):
            if all(vars(found).values()) and found.version in (
                resolved.values() or [found.version]
            ):
                return found
    return None


def _in_python(audit: Audit) -> Iterator[Credit]:
    folders = map(Path, audit.trace.setting.installation)
    sites = [str(site) for folder in folders for site in folder.glob("lib/python*/site-packages")]
    sources = audit.trace.code.sources
    for found in distributions(path=sites):
        own = {line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines()}
        if own & set(sources) and all(name in own or "bin/" in name for name in sources):
            stated = found.metadata
            classes = [c for c in stated.get_all("Classifier") or () if c.startswith("License ::")]
            licences = (
                *(stated.get_all("License-Expression") or ()),
                *(each.rpartition(":: ")[2] for each in classes),
                *(stated.get_all("License") or ()),
            )
            licence = next(iter(licences), "").strip().partition("\n")[0]
            yield Credit(stated["Name"], found.version, shorten(licence, 80))


def _in_node(audit: Audit) -> Iterator[Credit]:
    server, target = audit.trace.server, audit.target
    if any(name.endswith(".py") for name in audit.trace.code.sources):
        return
    modules = [Path(folder, "node_modules") for folder in audit.trace.setting.installation]
    modules += map(Path, audit.trace.setting.installation)
    roots = [folder / name for name in list(server.packages)[:1] for folder in modules]
    for word in () if server.packages else target.command:
        path = Path(os.path.realpath(Path(target.directory, word)))
        roots += path.parents if path.suffix.endswith("js") and path.is_file() else ()
    for file in (root / "package.json" for root in roots):
        if file.is_file() and text_at(manifest := json.loads(file.read_bytes()), "name"):
            keys = ("name", "version", "license")
            yield Credit(*(shorten(text_at(manifest, key), 214) for key in keys))
            return
