"""Links to the specification."""

from toolwitness.grade.rules.table import R2511, R2607, Rule

_SITE = "https://modelcontextprotocol.io/specification"
_HTTP = "basic/transports/streamable-http"
_SENDING = "basic/transports#sending-messages-to-the-server"
# Where 2025-11-25 has what 2026-07-28 moved. The first prefix that fits wins.
_MOVED = {
    "basic#error-codes": "basic#error-responses",
    "basic/patterns/": "basic/utilities/",
    "basic/transports#messages": "basic/transports",
    "basic/transports/stdio": "basic/transports#stdio",
    f"{_HTTP}#security--endpoint": "basic/transports#security-warning",
    f"{_HTTP}#sending-messages": _SENDING,
    f"{_HTTP}#receiving-messages": _SENDING,
    _HTTP: "basic/transports#streamable-http",
    "basic/authorization#scope-selection-strategy": (
        "basic/authorization#protected-resource-metadata-discovery-requirements"
    ),
    "basic/authorization/authorization-server-discovery": "basic/authorization",
    "basic/authorization/security-considerations": "basic/authorization",
    "schema#discoverresult": "schema#initializeresult",
}


def clause_url(rule: Rule, revision: str = R2607) -> str:
    """The rule's clause, in the newest revision of the same era that has the rule."""
    if revision >= R2607 or rule.span[1] < R2607:
        return f"{_SITE}/{rule.span[1]}/{rule.clause}"
    old = next((prefix for prefix in _MOVED if rule.clause.startswith(prefix)), "")
    return f"{_SITE}/{R2511}/{_MOVED.get(old, '')}{rule.clause.removeprefix(old)}"
