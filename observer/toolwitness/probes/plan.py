"""Which crafted calls a tool gets, kind by kind."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from toolwitness.arguments.variants import variants
from toolwitness.probes.collisions import collision_probes
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.destinations import destination_probes
from toolwitness.probes.embedded import embedded_probes
from toolwitness.probes.faults import fault_probes
from toolwitness.probes.paths import path_probes
from toolwitness.schemas.invalid import invalid_probes
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import get_at, without
from toolwitness_policies.trace import JsonObject, Probe, ProbeKind
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.effects import FileAccess

_MAX_SAMPLES = 3


def _variant_calls(sample: Sample) -> Iterator[Crafted]:
    tool = sample.promises.manifest
    for arguments in variants(tool, sample.arguments, sample.world, seed=sample.seed):
        yield Crafted(arguments, Probe(name="variant"))


def _schema_probes(sample: Sample) -> Iterator[Crafted]:
    schema = sample.promises.manifest.get("inputSchema")
    if not isinstance(schema, dict):
        return
    required = schema.get("required")
    least = {
        k: v for k, v in sample.arguments.items() if isinstance(required, list) and k in required
    }
    if (left_out := [k for k in sample.arguments if k not in least]) and not schema_errors(
        schema, least
    ):
        intent = "every optional argument is left out"
        yield Crafted(
            least, Probe(kind="schema", name="optional", intent=intent, target=" ".join(left_out))
        )
    found = [
        (
            arguments,
            replace(probe, lenient=probe.lenient or _null_for_absent(schema, arguments, probe)),
        )
        for arguments, probe in invalid_probes(schema, sample.arguments, seed=sample.seed)
    ]
    # Lenient ones often succeed, and may use up what the others need.
    yield from (Crafted(*pair) for pair in sorted(found, key=lambda pair: pair[1].lenient))


def _null_for_absent(schema: JsonObject, arguments: JsonObject, probe: Probe) -> bool:
    """Most languages cannot tell null from an optional field that is left out."""
    if probe.name != "type" or get_at(arguments, probe.pointer) is not None:
        return False
    is_field = isinstance(get_at(arguments, probe.pointer.rpartition("/")[0]), dict)
    return is_field and not schema_errors(schema, without(arguments, probe.pointer))


MAKERS: dict[ProbeKind, Callable[[Sample], Iterable[Crafted]]] = {
    "valid": _variant_calls,
    "schema": _schema_probes,
    "repeat": collision_probes,
    "fault": fault_probes,
    "path": path_probes,
    "destination": destination_probes,
    "embedded": embedded_probes,
}


def plan(kind: ProbeKind, samples: Sequence[Sample]) -> list[Crafted]:
    """The first sample is the recipe's call. Variants that do other things are probed too."""
    chosen = samples[:1] if kind in ("valid", "schema") else _distinct(samples)
    made = (crafted for sample in chosen for crafted in MAKERS[kind](sample))
    return list({(canonical(c.arguments), c.probe.name, c.probe.target): c for c in made}.values())


def _distinct(samples: Sequence[Sample]) -> list[Sample]:
    chosen: list[Sample] = []
    seen: set[str] = set()
    for sample in samples:
        kinds = {
            effect.operation if isinstance(effect, FileAccess) else effect.kind
            for effect in sample.step.window.effects
        }
        if not chosen or kinds & {"state", "program", "http", "dns", "read", "list"} - seen:
            chosen.append(sample)
            seen |= kinds
    return chosen[:_MAX_SAMPLES]
