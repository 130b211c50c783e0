"""Each scenario makes two tools, one small edit apart: one keeps its word, and one does not.

The two hold the same words, so that only following the code tells them apart.
"""

from collections.abc import Collection
from dataclasses import replace

from toolwitness.bank.generate.model import Scenario
from toolwitness.bank.generate.scenarios import access, changes, contracts, reads, traffic
from toolwitness.errors import UsageError

SCENARIOS = (*reads.ALL, *changes.ALL, *traffic.ALL, *access.ALL, *contracts.ALL)


def scenarios_for(rules: Collection[str]) -> list[Scenario]:
    """With no rules, all of them."""
    known = sorted({rule for scenario in SCENARIOS for rule in scenario.rules})
    if unknown := sorted(set(rules) - set(known)):
        raise UsageError(f"there is no rule {unknown[0]}", f"Choose from: {', '.join(known)}.")
    return [
        replace(scenario, rules=wanted)
        for scenario in SCENARIOS
        if (wanted := tuple(rule for rule in scenario.rules if rule in (rules or known)))
    ]
