"""The rules' sections of the manual."""

from pathlib import Path

from toolwitness_policies.rules import RULES

_PACKAGE = Path(__file__).parent
# A wheel holds a copy of the page. A checkout has only the original.
_PLACES = (_PACKAGE / "rules.md", _PACKAGE.parents[1] / "docs" / "rules.md")


def rule_sections() -> dict[str, str]:
    page = next(place for place in _PLACES if place.exists()).read_text(encoding="utf-8")
    sections = {part.partition("\n")[0].strip("`"): part.strip() for part in page.split("\n## ")}
    return {rule.id: sections[rule.id] for rule in RULES}
