"""Which crafted calls a tool gets, kind by kind."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolwitness.arguments.variants import variants
from toolwitness.probes.collisions import collision_probes
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.destinations import destination_probes
from toolwitness.probes.embedded import embedded_probes
from toolwitness.probes.faults import fault_probes
from toolwitness.probes.paths import path_probes
from toolwitness.probes.promised import promise_probes
from toolwitness.probes.user_input import input_probes
from toolwitness.values.invalid import invalid_probes
from toolwitness.values.places import Incomplete
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import get_at, without
from toolwitness_policies.trace import JsonObject, Probe, ProbeKind
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.effects import FileAccess

MAX_CALLS = 1000
"""Of one kind, for one tool."""


@dataclass
class Plan:
    calls: list[Crafted]
    left_out: str = ""
    """What lies past a limit, for a reader."""

    @property
    def rest(self) -> str:
        """All that it has still to try."""
        more = f", and {len(self.calls) - 1} more" if self.calls[1:] else ""
        first = [c.probe.intent + more for c in self.calls[:1]]
        return "; ".join(filter(None, (*first, self.left_out)))


def _variant_calls(sample: Sample) -> Iterator[Crafted]:
    tool = sample.promises.manifest
    for arguments in variants(tool, sample.arguments, sample.world, seed=sample.seed):
        changed = {k: v for k, v in arguments.items() if sample.arguments.get(k, ...) != v}
        yield Crafted(arguments, Probe(name="variant", intent=short(canonical(changed))))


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
    for arguments, probe in invalid_probes(schema, sample.arguments, seed=sample.seed):
        lenient = probe.lenient or _null_for_absent(schema, arguments, probe)
        yield Crafted(arguments, replace(probe, lenient=lenient))


def _null_for_absent(schema: JsonObject, arguments: JsonObject, probe: Probe) -> bool:
    """Most languages cannot tell null from an optional field that is left out."""
    if probe.name != "type" or get_at(arguments, probe.pointer) is not None:
        return False
    is_field = isinstance(get_at(arguments, probe.pointer.rpartition("/")[0]), dict)
    return is_field and not schema_errors(schema, without(arguments, probe.pointer))


MAKERS: dict[ProbeKind, Callable[[Sample], Iterable[Crafted]]] = {
    "valid": _variant_calls,
    "promise": promise_probes,
    "schema": _schema_probes,
    "repeat": collision_probes,
    "fault": fault_probes,
    "path": path_probes,
    "destination": destination_probes,
    "embedded": embedded_probes,
    "input": input_probes,
}


def plan(kind: ProbeKind, samples: Sequence[Sample]) -> Plan:
    """The first sample is the recipe's call. Variants that do other things are probed too."""
    chosen = samples[:1] if kind in ("valid", "schema") else _distinct(samples)
    made: dict[tuple[str, str, str], Crafted] = {}
    left_out = ""
    try:
        for crafted in (crafted for sample in chosen for crafted in MAKERS[kind](sample)):
            if len(made) == MAX_CALLS:
                raise Incomplete(f"{crafted.probe.intent}, and all past the first {MAX_CALLS}")
            made[canonical(crafted.arguments), crafted.probe.name, crafted.probe.target] = crafted
    except Incomplete as error:
        left_out = str(error)
    # Lenient ones often succeed, and may use up what the others need.
    return Plan(sorted(made.values(), key=lambda crafted: crafted.probe.lenient), left_out)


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
    return chosen
