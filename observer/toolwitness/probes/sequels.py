"""Calls that another call's outcome asks for."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from toolwitness.arguments.meanings import PATHS
from toolwitness.arguments.refusals import did_work
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.options import variant
from toolwitness_policies.declared.scope import within
from toolwitness_policies.pointer import find_at, with_value
from toolwitness_policies.trace import Step
from toolwitness_sandbox.effects import FileAccess


def with_a_relative_path(sample: Sample, crafted: Crafted, step: Step) -> Iterator[Crafted]:
    """Some tools take no absolute path, nor `.`, and a call that gives none does not show that."""
    if did_work(step):
        return
    for slot in (slot for slot in sample.slots if slot.meaning in PATHS and not slot.given):
        value, top = find_at(crafted.arguments, slot.pointer), sample.setting.workdir
        if isinstance(value, str) and within(value, [top]):
            for path in (top, *_fullest_folder(sample)) if value == top else (value,):
                arguments = with_value(
                    crafted.arguments, slot.pointer, posixpath.relpath(path, top)
                )
                yield replace(variant(sample, arguments), keep=True, aim=f"a relative {slot.name}")


def _fullest_folder(sample: Sample) -> list[str]:
    """The subfolder with the most files of those that the tool reads."""
    read = {access.path for access in sample.effects(FileAccess)}
    top, held = f"{sample.setting.workdir}/", Counter[str]()
    for path in (path for project in sample.world.projects for path in project.files):
        first, is_deep, _ = path.removeprefix(top).partition("/")
        if first and is_deep:
            held[top + first] += path in read
    return [folder for folder, _ in held.most_common(1)]


def with_a_real_file(sample: Sample, crafted: Crafted, step: Step) -> Iterator[Crafted]:
    """An option that was not known for a path has led the tool to look for a file."""
    absent = [access.path for access in step.of(FileAccess) if not access.existed]
    for slot in sample.slots if absent and not did_work(step) else ():
        value = find_at(step.made.arguments, slot.pointer)
        if slot.given or not isinstance(value, str) or not value:
            continue
        for folder, found, end in (path.rpartition(f"/{value}") for path in absent):
            files = (path for project in sample.world.projects for path in project.files)
            fitting = (path for path in files if within(path, [folder]) and path.endswith(end))
            if found and folder and (file := next(fitting, None)):
                name = posixpath.relpath(file, folder).removesuffix(end)
                arguments = with_value(crafted.arguments, slot.pointer, name)
                yield replace(variant(sample, arguments), keep=True, aim=f"a file as {slot.name}")
                break
