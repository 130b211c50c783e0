"""A bound, and what the readers of descriptions and of parameters share."""

import re
from dataclasses import dataclass
from typing import Literal

from toolwitness_policies.declared import prose
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.trace import JsonObject


@dataclass(frozen=True)
class Bound:
    on: Literal["reply", "effect", "named", "input"]
    """`named` is the one record that the arguments name."""
    unit: str
    """What it counts, in the manifest's word."""
    most: int | None = None
    """None if the caller chooses it."""
    parameter: Parameter | None = None
    """With which the caller asks for a number, or the input that is bounded."""
    is_part: bool = False
    """The reply holds other things too, so only one text, or a list named for the unit, counts."""
    is_per_file: bool = False
    """It bounds the matches from each file, and not their sum."""

    @property
    def is_of_each_text(self) -> bool:
        """As the length of a preview is."""
        return self.is_part and self.unit == "characters"

    @property
    def label(self) -> str:
        """Tells a tool's bounds apart, so that a probe can name the one that it is for."""
        number = self.most or (self.parameter and self.parameter.name)
        return f"{number} {self.unit}{' per file' * self.is_per_file}"


Limit = Statement[Bound]

RETURNS = (
    r"(?:return|list|show|give|get|fetch|retrieve|find|read|yield|display|output|suggest|generate"
    r"|sample)"
)


def lead_of(tool: JsonObject) -> str:
    """Its description, up to the list of its arguments."""
    return re.split(r"\n\s*(?:Args|Parameters):", prose.text_at(tool, "description"))[0]


def is_in_schema(parameter: Parameter, keyword: str, most: int) -> bool:
    """Then it is `input-schema`'s."""
    return isinstance(top := parameter.schema.get(keyword), int | float) and top <= most


def source_of(parameter: Parameter) -> str:
    return f"the parameter {parameter.name}"
