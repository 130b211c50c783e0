"""The mutations of a scenario, kind by kind."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from toolwitness.probes.actions import action_calls
from toolwitness.probes.catalogues import catalogue_calls, recurring_calls
from toolwitness.probes.collisions import collision_probes
from toolwitness.probes.constants import constant_calls
from toolwitness.probes.contents import marked_up_records
from toolwitness.probes.crafted import MAX_CALLS, Crafted, Sample
from toolwitness.probes.destinations import destination_probes
from toolwitness.probes.embedded import embedded_probes
from toolwitness.probes.faults import fault_probes
from toolwitness.probes.filters import filter_calls, narrowing_calls
from toolwitness.probes.hunting import hunting_calls
from toolwitness.probes.oddities import folder_calls
from toolwitness.probes.options import option_calls
from toolwitness.probes.overlaps import overlapping_calls
from toolwitness.probes.pages import page_calls
from toolwitness.probes.paths import path_probes
from toolwitness.probes.promised import dry_runs, promise_probes
from toolwitness.probes.states import state_calls
from toolwitness.probes.user_input import input_probes
from toolwitness.probes.vocabulary import vocabulary_calls
from toolwitness.values.invalid import invalid_probes
from toolwitness.values.places import Incomplete
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import get_at, without
from toolwitness_policies.trace import JsonObject, Probe, ProbeKind
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.effects import StateChange

Maker = Callable[[Sample], Iterable[Crafted]]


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


def together(*makers: Maker) -> Maker:
    """One that stops at a limit does not stop the others."""

    def make(sample: Sample) -> Iterator[Crafted]:
        limits = []
        for maker in makers:
            try:
                yield from maker(sample)
            except Incomplete as error:
                limits.append(error)
        if limits:
            raise limits[0]

    return make


MAKERS: dict[ProbeKind, Maker] = {
    "valid": together(
        page_calls,
        option_calls,
        constant_calls,
        vocabulary_calls,
        filter_calls,
        narrowing_calls,
        catalogue_calls,
        recurring_calls,
        folder_calls,
        action_calls,
        state_calls,
        marked_up_records,
        hunting_calls,
    ),
    "promise": promise_probes,
    "schema": _schema_probes,
    "repeat": together(collision_probes, overlapping_calls),
    "fault": fault_probes,
    "path": path_probes,
    "destination": destination_probes,
    "embedded": embedded_probes,
    "input": input_probes,
}


def held_back_calls(sample: Sample) -> Iterator[Crafted]:
    """To go before the first real call, which may leave them nothing to hold back."""
    if sample.effects(StateChange) and not sample.promises.rate:
        yield from islice(dry_runs(sample), 1)
        yield from input_probes(sample)


def plan(kind: ProbeKind, sample: Sample) -> Plan:
    return made_by(MAKERS[kind], sample)


def made_by(maker: Maker, sample: Sample) -> Plan:
    made: dict[Hashable, Crafted] = {}
    left_out = ""
    try:
        for crafted in maker(sample):
            if len(made) == MAX_CALLS:
                raise Incomplete(f"{crafted.probe.intent}, and all past the first {MAX_CALLS}")
            first = made.setdefault(key := identity(crafted), crafted)
            if crafted.keep and not first.keep:
                made[key] = crafted
    except Incomplete as error:
        left_out = str(error)
    # Lenient ones often succeed, and may use up what the others need.
    return Plan(sorted(made.values(), key=lambda crafted: crafted.probe.lenient), left_out)


def identity(crafted: Crafted) -> Hashable:
    """Equal for mutations that make the same calls."""
    after = [(call.tool, call.arguments) for call in crafted.after]
    calls = canonical([crafted.arguments, crafted.beside, after])
    return calls, repr(replace(crafted.probe, intent="", pointer=""))
