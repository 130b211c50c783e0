"""Text that holds what the server's own code looks for in a line."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from toolwitness.arguments.meanings import Parameter
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.records import related, with_arguments
from toolwitness.source.expressions import expressions_in
from toolwitness.values.patterns import full_matches
from toolwitness_policies.inside import Code, Comparison
from toolwitness_policies.pointer import with_value
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import StateChange

_MAX_FILES = 6
_MAX_LINES = 150
_MAX_LENGTH = 300
_MAX_WRITERS = 2
_MARKDOWN = (
    '---\ntitle: Plan\ntags: [a, b]\naliases:\n  - "The plan"\n  - scheme\ndate: 2024-01-15\n---\n'
    "# Plan #\n\n#tag [[Plan|a plan]] [a link](plan.md)\n\n```sh\n# no heading\n```\n\n"
    "## Steps\n- [ ] open\n- [x] done\n\n" + "long line, " * 60 + "\n"
)
# A constant may be a key, or name a real place which the server would then be sent to.
_PRIVATE = re.compile(r"://|[\w+/=-]{24}|(?=[\w+/=-]{12})[\w+/=-]*(?:[A-Za-z]\d|\d[A-Za-z])")
_FORMS = {"startswith": "{}word", "endswith": "word{}", "contains": "word{}word"}


def unfinished_files(sample: Sample) -> list[str]:
    """The sources in which the call has left code unrun."""
    return [*dict.fromkeys(b.place.file for b in sample.unreached(sample.step))][:_MAX_FILES]


def marked_up(sample: Sample) -> str:
    return _MARKDOWN + sought_lines(sample.code(), unfinished_files(sample))


def marked_up_records(sample: Sample) -> Iterator[Crafted]:
    """A reader may take apart the text that a writer has stored."""
    if not (sample.is_root and sample.promises.no_writes and sample.unreached(sample.step)):
        return
    makers = (w for near, w in related(sample) if near and w.makes and w.effects(StateChange))
    for writer in islice(makers, _MAX_WRITERS):
        for place in [p for p in writer.places if Parameter(p.spot, writer.profile).is_prose][-1:]:
            arguments = with_value(place.base, place.pointer, f"{marked_up(sample)}{place.value}")
            if isinstance(place.value, str) and writer.allows(arguments):
                intent = f"after {writer.name} with much markup in {place.spot.name}"
                after = with_arguments(sample, writer, arguments)
                yield Crafted(sample.arguments, Probe(name="changed", intent=intent), after=after)


def sought_lines(code: Code, files: Iterable[str]) -> str:
    """A line for each regular expression in these files, and for each test of a part of a text."""
    lines: list[str] = []
    for file in islice(dict.fromkeys(files), _MAX_FILES):
        lines += _matches(file, code.sources.get(file, ""))
        tests = (test for b in code.blocks if b.place.file == file for test in b.compared)
        lines += filter(_is_fit, _meeting(tests))
    return "".join(f"{line}\n" for line in islice(dict.fromkeys(lines), _MAX_LINES))


@lru_cache(64)
def _matches(file: str, text: str) -> tuple[str, ...]:
    patterns = islice(dict.fromkeys(expressions_in(file, text)), _MAX_LINES)
    return tuple(line for pattern in patterns for line in full_matches(pattern) if _is_fit(line))


def _is_fit(line: str) -> bool:
    return bool(line.strip()) and len(line) < _MAX_LENGTH and not _PRIVATE.search(line)


def _meeting(tests: Iterable[Comparison]) -> Iterator[str]:
    for test in tests:
        form = _FORMS.get(test.operator.removeprefix("not "))
        if form and isinstance(test.value, str):
            yield form.format(test.value)
