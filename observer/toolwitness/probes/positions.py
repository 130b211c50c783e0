"""A crafted item among harmless ones, for a tool that checks only some of a list."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness_policies.pointer import get_at, with_value
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_policies.validation import schema_errors


def among_others(sample: Sample, base: JsonObject, crafted: Crafted) -> Iterator[Crafted]:
    """For each list around the crafted place. `base` has a harmless value there."""
    parts = crafted.probe.pointer.split("/")
    for depth in range(2, len(parts)):
        holder, item = "/".join(parts[:depth]), "/".join(parts[: depth + 1])
        if not isinstance(get_at(base, holder), list):
            continue
        good, bad = get_at(base, item), get_at(crafted.arguments, item)
        inner = crafted.probe.pointer.removeprefix(item)
        other = with_value(good, inner, _respelt(get_at(good, inner)))
        schema = sample.promises.manifest.get("inputSchema")
        for where, layouts in {
            "first": ([bad, good], [bad, good, other]),
            "middle": ([good, bad, good], [good, bad, other]),
            "last": ([good, bad], [good, other, bad]),
        }.items():
            calls = (with_value(base, holder, items) for items in layouts)
            if arguments := next((c for c in calls if not schema_errors(schema, c)), None):
                yield _placed(crafted, where, arguments)


def _respelt(value: str) -> Json:
    """The same path or address, for a list whose items must differ."""
    folder, name = posixpath.split(value)
    return posixpath.join(folder, ".", name)


def _placed(crafted: Crafted, where: str, arguments: JsonObject) -> Crafted:
    probe = crafted.probe
    intent = f"{probe.intent}, the {where} of several"
    return Crafted(arguments, replace(probe, name=f"{where}-{probe.name}", intent=intent))
