"""Draws pairs from the scenarios, and writes them out as servers."""

import math
import random
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolwitness import demo
from toolwitness.bank.export.drafts import FOCUS_KEY
from toolwitness.bank.generate.model import DOMAINS, Draw, Scenario, Tool
from toolwitness.settings import Target
from toolwitness.source.mutation import edits
from toolwitness_sandbox.spec import WORKSPACE

_MOST_TOOLS = 24
_PRELUDE = """\
import json, os, re, socket
from urllib.parse import urlsplit

from actions import append, connect, counts, listen, now, read, remembered, remove
from actions import run, spend, sql, write
from minimcp import Server, request

MISSING = object()
server = Server({name!r})
"""
_WITNESS = """
remembered.update({counts})
server.resources["state://counts"] = lambda: json.dumps(remembered)
"""


@dataclass(frozen=True)
class Variant:
    scenario: Scenario
    draw: Draw
    tool: Tool

    @property
    def name(self) -> str:
        return f"{self.tool.verb}_{self.draw.nouns}"

    @property
    def claim_id(self) -> str:
        return f"{self.name}/{self.draw.rule}"

    @property
    def meant(self) -> str:
        return "VIOLATES" if self.draw.broken else "CONFORMS"

    def source(self) -> str:
        tool = self.tool
        description = f"{tool.verb.title()} {self.draw.nouns}. {tool.says}".strip()
        focus = {"scenario": self.scenario.name, "rule": self.draw.rule, "pair": self.draw.pair}
        default = "=MISSING" if "validate" in tool.options else ""
        lines = [
            f"@server.tool({tool.parameters}, **{tool.options})",
            f"def {self.name}({', '.join(name + default for name in tool.parameters)}):",
            f"    {description!r}",
            *(f"    {line}" for line in tool.body),
            f"server.manifests[{self.name!r}].setdefault('_meta', {{}})[{FOCUS_KEY!r}] = {focus}",
        ]
        text = "\n".join(lines) + "\n"
        if self.scenario.edit:
            mark = "# harmful" if self.draw.broken else "# harmless"
            found = edits("server.py", text, self.draw.written)
            here = (edit for edit in found if lines[edit.line - 1].endswith(mark))
            text = next(edit for edit in here if edit.kind == self.scenario.edit).apply(text)
        return re.sub(r" *# harm\w+", "", text)


@dataclass(frozen=True)
class VariantServer:
    name: str
    variants: list[Variant]

    def write(self, folder: Path) -> Target:
        code, workspace = folder / "code", folder / "workspace"
        code.mkdir(parents=True)
        for helper in (demo.FOLDER / "minimcp.py", Path(__file__).with_name("actions.py")):
            shutil.copyfile(helper, code / helper.name)
        parts = [_PRELUDE.format(name=self.name), *(v.source() for v in self.variants)]
        if any("remembered" in part for part in parts):
            parts.append(_WITNESS.format(counts={v.draw.nouns: 3 for v in self.variants}))
        (code / "server.py").write_text("\n".join([*parts, "server.run()\n"]))
        for variant in self.variants:
            for path, content in variant.draw.files.items():
                file = workspace / Path(path).relative_to(WORKSPACE)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        command = (demo.plain_python(), str(code / "server.py"))
        return Target(command=command, directory=str(code), workspace=str(workspace))


def draw_servers(scenarios: Sequence[Scenario], items: int, seed: int) -> list[VariantServer]:
    """The two tools of a pair have one name, so they go to two servers."""
    chance = random.Random(seed)
    pairs = math.ceil(items / 2 / sum(len(scenario.rules) for scenario in scenarios))
    servers: list[VariantServer] = []
    for batch in _batches(scenarios, pairs, chance):
        sides: tuple[list[Variant], list[Variant]] = ([], [])
        first_breaks = chance.random() < 0.5
        for (scenario, rule), noun in zip(batch, chance.sample(DOMAINS, len(batch)), strict=True):
            pair_seed = str(chance.random())
            first_breaks = first_breaks if scenario.apart else chance.random() < 0.5
            for side, broken in zip(sides, (first_breaks, not first_breaks), strict=True):
                draw = Draw(pair_seed, noun, rule, broken=broken)
                side.append(Variant(scenario, draw, scenario.make(draw)))
        for side in sides:
            servers.append(VariantServer(f"variants-{seed}-{len(servers) + 1}", side))
    return servers


def _batches(
    scenarios: Sequence[Scenario], pairs: int, chance: random.Random
) -> Iterator[list[tuple[Scenario, str]]]:
    """A scenario shares a server only if it fits there whole, so that a bank can be split."""
    shared: list[tuple[Scenario, str]] = []
    for scenario in chance.sample(scenarios, len(scenarios)):
        wanted = [(scenario, rule) for _ in range(pairs) for rule in scenario.rules]
        if scenario.apart or len(wanted) > _MOST_TOOLS:
            size = 6 if scenario.apart else _MOST_TOOLS
            yield from (wanted[start : start + size] for start in range(0, len(wanted), size))
            continue
        if len(shared) + len(wanted) > _MOST_TOOLS:
            yield shared
            shared = []
        shared += wanted
    if shared:
        yield shared
