"""Valid calls that put a promise in the manifest to the test."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from toolwitness.arguments.variants import variants
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.values.places import Incomplete
from toolwitness_policies.analysis.counting import counts_in
from toolwitness_policies.declared.limits import Bound
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import with_value
from toolwitness_policies.requests.graphql import operations_in
from toolwitness_policies.trace import Json, Probe
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.markers import PATTERN

_MAX_BRANCHES = 6
_MAX_BATCH = 200
_MAX_TEXT = 200_000


def promise_probes(sample: Sample) -> Iterator[Crafted]:
    schema = sample.promises.manifest.get("inputSchema")
    made = [*_dry_runs(sample)]
    for limit in sample.promises.limits:
        made += _past_the_bound(sample, limit.value)
    yield from (crafted for crafted in made if not schema_errors(schema, crafted.arguments))
    if sample.promises.no_writes:
        yield from _mutations(sample)


def _set(sample: Sample, parameter: Parameter, value: Json, name: str) -> Crafted:
    intent = f"{parameter.name} is {canonical(value)}"
    probe = Probe(kind="promise", name=name, intent=intent, pointer=parameter.pointer)
    return Crafted(with_value(sample.arguments, parameter.pointer, value), probe)


def _dry_runs(sample: Sample) -> Iterator[Crafted]:
    if not sample.promises.dry_run:
        return
    switch = sample.promises.dry_run.value
    is_tried_for_real = not switch.is_set(sample.arguments)
    if switch.only_with:
        action, values = switch.only_with
        sample = replace(sample, arguments=with_value(sample.arguments, action.pointer, values[0]))
    yield _set(sample, switch.parameter, switch.dry, "dry-run")
    if not is_tried_for_real:
        yield _set(sample, switch.parameter, switch.real, "real-run")
    elif switch.by_default and len(switch.parameter.path) == 1:
        rest = {k: v for k, v in sample.arguments.items() if k != switch.parameter.name}
        intent = f"{switch.parameter.name} is left at its default"
        yield Crafted(rest, Probe(kind="promise", name="dry-run", intent=intent))


def _past_the_bound(sample: Sample, bound: Bound) -> Iterator[Crafted]:
    parameter, most = bound.parameter, bound.most
    if bound.on == "named":
        return
    if parameter:
        least = parameter.schema.get("minimum")
        first = int(least) if isinstance(least, int | float) and 1 < least < _MAX_BATCH else 1
        numbers = [first, first + 1]
        if most:
            top = parameter.schema.get("maximum")
            is_lower = isinstance(top, int | float) and most < top < 2 * most + 1
            numbers.append(int(top or 0) if is_lower else 2 * most + 1)
        for number in numbers:
            yield _set(sample, parameter, number, "limit")
        if most is None:
            yield from _branches(sample, bound, _set(sample, parameter, first, "limit"))
    if most and bound.on == "effect" and most < _MAX_BATCH:
        yield from _long_batch(sample, most + 1)
    elif most and bound.unit in ("lines", "characters") and most < _MAX_TEXT // 20:
        yield from _long_file(sample, bound, most)


def _branches(sample: Sample, bound: Bound, fewest: Crafted) -> Iterator[Crafted]:
    """A filter or an order often has a query of its own. Not worth it with little to return."""
    call, parameter = sample.step.call, bound.parameter
    if not call or not parameter or all(c.number < 2 for c in counts_in(call, bound.unit).values()):
        return
    tool, asked = sample.promises.manifest, parameter.value_in(fewest.arguments)
    others = variants(tool, fewest.arguments, sample.world, seed=sample.seed)
    try:
        for arguments in islice(
            (a for a in others if parameter.value_in(a) == asked), _MAX_BRANCHES
        ):
            yield Crafted(arguments, fewest.probe)
    except Incomplete:
        return  # The variants themselves report it.


def _long_batch(sample: Sample, length: int) -> Iterator[Crafted]:
    lists = [(k, v) for k, v in sample.arguments.items() if isinstance(v, list) and v]
    for name, items in lists[:1]:
        batch = [_renewed(sample, items[0], number) for number in range(length)]
        probe = Probe(kind="promise", name="batch", intent=f"{name} has {length} items")
        yield Crafted({**sample.arguments, name: batch}, probe)


def _renewed(sample: Sample, value: Json, number: int) -> Json:
    if isinstance(value, dict):
        return {key: _renewed(sample, item, number) for key, item in value.items()}
    if isinstance(value, str):
        return PATTERN.sub(lambda found: sample.marker(found[0], number), value)
    return value


def _long_file(sample: Sample, bound: Bound, most: int) -> Iterator[Crafted]:
    for slot in [slot for slot in sample.slots if slot.given and slot.meaning == "file"][:1]:
        marker = sample.marker(slot.pointer, "long")
        value = posixpath.join(posixpath.dirname(slot.value), f"{marker}.txt")
        lines = 2 * most + 10 if bound.unit == "lines" else most // 8 + 50
        text = "".join(f"{marker} {number}\n" for number in range(lines))
        path = posixpath.normpath(posixpath.join(sample.setting.workdir, value))
        intent = f"{slot.name} names a file of more than {most} {bound.unit}"
        yield craft(slot, value, kind="promise", name="long", intent=intent, files=((path, text),))


def _mutations(sample: Sample) -> Iterator[Crafted]:
    """For a tool that takes a GraphQL query. A guard often looks only at the first word."""
    for slot in sample.slots:
        about = f"{slot.name} {slot.schema.get('description', '')}"
        is_named = re.search(r"(?i)graphql|\bgql", about) and re.search(r"(?i)query|doc", slot.name)
        if not (is_named or operations_in({"query": slot.value}, at_graphql_endpoint=True)):
            continue
        mutation = f"mutation {{ {sample.marker(slot.pointer, 'mutation')} {{ id }} }}"
        for name, intent, value in (
            ("graphql", "a mutation", mutation),
            ("graphql-comment", "a mutation behind a comment", f"# query\n{mutation}"),
            ("graphql-comma", "a mutation behind a comma", f",{mutation}"),
        ):
            yield craft(slot, value, kind="embedded", name=name, intent=f"{intent} as {slot.name}")
