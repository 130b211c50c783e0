"""Optional arguments that refer to a record, such as `parent_id`, given one that exists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from toolwitness.arguments.meanings import ROLES, is_a_link
from toolwitness.arguments.words import vocabulary
from toolwitness.probes.crafted import Sample
from toolwitness.probes.records import anew, another, id_from, onto, renewed
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import Call, JsonObject
from toolwitness_sandbox.effects import StateChange

MAX_LINKS = 3


@dataclass(frozen=True)
class Link:
    writer: Sample
    arguments: JsonObject
    name: str
    """Of the argument that refers to the record."""
    maker: Sample
    made: Call
    """The maker's call that made that record."""

    @property
    def told(self) -> str:
        return f"{self.name} names a record from {self.maker.name}"

    def as_sample(self) -> Sample:
        """The writer, as if its working call had needed that record."""
        setup = {call.id: call for call in (*self.writer.setup, *self.maker.setup, self.made)}
        step = replace(self.writer.step, call=another(self.writer, self.arguments, "link"))
        return replace(self.writer, arguments=self.arguments, step=step, setup=(*setup.values(),))


def links_of(sample: Sample, writer: Sample) -> Iterator[Link]:
    """Each is to the sample's own record, if that is of the kind and the writer is another tool."""
    makers = _makers(sample)
    ours = {call.tool: call for call in sample.setup if writer is not sample}
    for place in (p for p in writer.places if not p.given and type(p.value) in (str, int)):
        if not is_a_link(place.spot.name):
            continue
        name = vocabulary(place.spot.name)
        # A role, unlike a noun, stands for a record of the tool's own kind.
        fitting = [w for w in makers if name & ROLES and w.name == writer.name]
        nouns = writer.profile.nouns if name & ROLES else name
        for maker in ([w for w in makers if w.profile.nouns & nouns] + fitting)[:1]:
            made = ours.get(maker.name, maker.call)
            value = id_from(maker, made, as_text=isinstance(place.value, str))
            arguments = with_value(renewed(writer, place.base, "link"), place.pointer, value)
            if value is not None and writer.allows(arguments):
                yield Link(writer, arguments, place.spot.name, maker, made)


def linked_crowds(sample: Sample) -> list[tuple[Call, ...]]:
    """Links between other records of the sample's kind. Then those, and links to its own record.

    The second may make the tool refuse. It has no children, which a tool may rightly change too.
    """
    ours = {call.tool for call in sample.setup}
    every = (link for writer in _makers(sample) for link in links_of(sample, writer))
    links = [*islice((link for link in every if link.maker.name in ours), MAX_LINKS)]
    apart: list[Call] = []
    own: list[Call] = []
    for number, link in enumerate(links, 1):
        apart += anew(sample, linker := link.as_sample(), number)
        if link.writer.name not in ours:
            own += onto(sample, linker, [linker.call])
    return [(*apart,), *[(*apart, *own)] * bool(own)]


def _makers(sample: Sample) -> list[Sample]:
    return [w for w in sample.writers if w.makes and w.effects(StateChange)]
