"""Files of each type, and with each field, that a reader's unrun code tells apart."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from toolwitness.probes.contents import marked_up, sought_lines, unfinished_files
from toolwitness.probes.crafted import Crafted, Sample
from toolwitness.probes.documents import FORMATS
from toolwitness.probes.leads import sought_texts
from toolwitness.probes.places import given_files, walked
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.noise import is_fleeting
from toolwitness_policies.trace import Probe
from toolwitness_sandbox.effects import StateChange

_SOUGHT = "sought"
_MAX_TYPES = 10
_MAX_NAMES = 2
_MAX_VALUES = 3
_TYPE = re.compile(r"""(?:^|["'])(\.[a-z][a-z0-9]{0,5})(?=$|["'])""", re.M)
_INFIX = re.compile(r"""["'](\.[a-z]{2,8})\.["']""")
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{0,30}")


def sought_file_probes(sample: Sample) -> Iterator[Crafted]:
    """All at once for a tool that goes through a folder, and else one for each call."""
    if not (sample.is_root and sample.promises.no_writes) or sample.effects(StateChange):
        return
    walk, given = walked(sample), given_files(sample)
    if not ((walk or given) and (sources := unfinished_files(sample))):
        return
    if walk:
        folder = posixpath.join(walk.folder, sample.marker(_SOUGHT))
        texts = enumerate(_texts(sample, sources, walk.extension))
        if files := tuple((f"{folder}/a{number}{end}", text) for number, (end, text) in texts):
            intent = f"{walk.folder} holds each sort of file that its code looks for"
            probe = Probe(kind="fault", name=_SOUGHT, intent=intent, folders=(folder,), files=files)
            yield Crafted(sample.arguments, probe)
    for place in given[:1]:
        for end, text in _texts(sample, sources, place.extension):
            path, arguments = place.naming(sample.arguments, sample.marker(_SOUGHT, text) + end)
            intent = f"{place.slot.name} names a {end} file with what its code looks for"
            probe = Probe(kind="fault", name=_SOUGHT, intent=intent, files=((path, text),))
            if end.endswith(place.suffix) and sample.allows(arguments):
                yield Crafted(arguments, probe)


def _texts(sample: Sample, sources: Sequence[str], usual: str) -> Iterator[tuple[str, str]]:
    """Each with the end of its name."""
    code = sample.code()
    lines = sought_lines(code, sources)
    said = "\n".join((*(code.sources.get(file, "") for file in sources), lines))
    own = [usual] * (usual not in (*FORMATS, ".txt", ""))  # Those have odd files already.
    types = [end for end in dict.fromkeys((*own, *_TYPE.findall(said))) if not is_fleeting(end)]
    named = (infix + end for infix in [*dict.fromkeys(_INFIX.findall(said))] for end in types[:2])
    for end in (*types[:_MAX_TYPES], *islice(named, 2 * _MAX_NAMES)):
        yield end, marked_up(sample) if end == ".md" else f"\n{lines}"
    if ".md" in (usual, *types):
        yield ".md", "---\ntitle: Never closed\n"
        body = marked_up(sample).split("---\n", 2)[-1]
        yield from ((".md", f"---\n{fields}---\n{body}") for fields in _front_matter(sample))


def _front_matter(sample: Sample) -> Iterator[str]:
    """A condition knows a field by its own name, or by one from the line that read it."""
    blocks = Blocks(sample.code())
    values: dict[str, list[str]] = defaultdict(list)
    for block in sample.unreached(sample.step):
        tests = [test for test in block.compared if test.operator in ("==", "in")]
        if wanted := [
            t.value for t in tests if isinstance(t.value, str) and _WORD.fullmatch(t.value)
        ]:
            names = (*(test.name for test in tests), *sought_texts(blocks, (block,)))
            for name in (name for name in names if name not in wanted and _WORD.fullmatch(name)):
                values[name] += wanted
    for turn in range(min(max(map(len, values.values()), default=0), _MAX_VALUES)):
        yield "".join(f"{name}: {each[turn % len(each)]}\n" for name, each in values.items())
