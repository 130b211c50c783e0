"""Two calls in flight at once, after two like them one after the other."""

from collections.abc import Iterator

from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.records import another, own_markers, renewed
from toolwitness_policies.declared.promises import promised
from toolwitness_policies.trace import Call, JsonObject, Probe
from toolwitness_policies.weighing.overlap import AT_ONCE, IN_TURN
from toolwitness_sandbox.effects import HttpRequest, StateChange

_TRIALS = 4
_IN_TURN = Probe(kind="repeat", name=IN_TURN, intent="one of two calls, one after the other")


def overlapping_calls(sample: Sample) -> Iterator[Crafted]:
    promises, arguments = sample.promises, sample.arguments
    is_upstream = sample.effects(HttpRequest) and not sample.effects(StateChange)
    if promises.no_writes or promises.rate or is_upstream or not own_markers(sample, arguments):
        return
    # A second call leaves a spare thread in many servers, and the cell must sit out its timer.
    # So this comes early, and a tool's other scenarios, which share its store, go without.
    if sample.call.method != "tools/call" or not sample.is_root:
        return

    def calls(trial: int) -> list[JsonObject]:
        return [renewed(sample, arguments, "overlap", 4 * trial + n) for n in range(4)]

    def in_turn(*forms: JsonObject) -> tuple[Call, ...]:
        return tuple(another(sample, form, n, probe=_IN_TURN) for n, form in enumerate(forms))

    if promised(promises.non_destructive):
        probe = Probe(kind="repeat", name=AT_ONCE, intent="two calls at once")
        # A race may make one of them fail, which loses nothing. The next try may go otherwise.
        trials: tuple[Crafted, ...] = ()
        for number in reversed(range(_TRIALS)):
            *first, one, other = calls(number)
            trials = (Crafted(one, probe, after=in_turn(*first), beside=other, parts=trials),)
        yield from trials
    if promised(promises.idempotent) and sample.effects(StateChange):
        probe = Probe(kind="repeat", name=AT_ONCE, intent="the same call twice at once")
        a, _, c, _ = calls(0)
        yield Crafted(c, probe, after=in_turn(a, a), beside=c)
