"""`toolwitness explain`."""

import difflib
from typing import Annotated

import typer

from toolwitness.errors import UsageError


def command(
    rule: Annotated[
        str | None, typer.Argument(metavar="[RULE]", help="A rule's id, or a claim's.")
    ] = None,
) -> None:
    """Say what a rule of `audit` or `grade` checks. With no rule, list them all."""
    from toolwitness.grade.explain import explain_rule, rule_ids
    from toolwitness.render.terminal import write_text
    from toolwitness_policies.manual import rule_sections

    sections = rule_sections()
    if rule is None:
        write_text("\n  ".join(["Rules of audit:", *sections]) + "\n\n")
        write_text("\n  ".join(["Rules of grade:", *rule_ids()]) + "\n")
        return
    name = rule.rpartition("/")[2].strip().lower()
    text = sections.get(name.replace("_", "-")) or explain_rule(rule) or explain_rule(name)
    if text is None:
        near = difflib.get_close_matches(name, [*sections, *rule_ids()], n=1)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise UsageError(f"There is no rule {rule!r}.", f"{hint}`toolwitness explain` lists them.")
    write_text(text + "\n")
