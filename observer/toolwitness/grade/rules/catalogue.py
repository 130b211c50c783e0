"""Every rule, by section."""

from toolwitness.grade.rules import (
    authorization,
    client_input,
    headers,
    messages,
    negotiation,
    notifications,
    prompts,
    resources,
    tasks,
    tool_calls,
    tool_listing,
    transports,
)
from toolwitness.grade.rules.listings import listing_rules
from toolwitness.grade.rules.sources import offering
from toolwitness.grade.rules.table import Rule, given, section

_TOOLS = given(offering("tools"), *tool_listing.RULES, *tool_calls.RULES, *tasks.RULES)
_RESOURCES = given(offering("resources"), *resources.RULES)

RULES: dict[str, Rule] = {
    rule.id: rule
    for rule in (
        *section("lifecycle", *messages.RULES, *negotiation.RULES),
        *section("lifecycle", *notifications.RULES, *client_input.RULES),
        *section("tools", *listing_rules("tools"), *_TOOLS),
        *section("resources", *listing_rules("resources"), *_RESOURCES),
        *section("prompts", *listing_rules("prompts"), *prompts.RULES),
        *section("transport-auth", *transports.RULES, *headers.RULES, *authorization.RULES),
    )
}
SECTIONS = tuple(dict.fromkeys(rule.section for rule in RULES.values()))
