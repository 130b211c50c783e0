"""SARIF 2.1.0, within what GitHub code scanning accepts."""

import hashlib
import re
from collections.abc import Sequence
from importlib.metadata import version
from urllib.parse import quote

from toolwitness.render.checks import Check, Level, Suite
from toolwitness.text.escape import json_document, shorten, visible, visible_block
from toolwitness_policies.trace import JsonObject

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS: tuple[Level, ...] = ("note", "warning", "error")
_SECURITY_SEVERITY: dict[Level, str] = {"note": "3.0", "warning": "5.5", "error": "8.0"}
_LONGEST_DESCRIPTION = 1024
_LONGEST_MESSAGE = 4000


def render(suites: Sequence[Suite], category: str = "audit") -> str:
    """One run for all servers: GitHub refuses several of one tool and category in a file."""
    # Code scanning ignores `suppressions`, so what is excused would open an alert.
    failed = [(s, c) for s in suites for c in s.checks if c.result == "fail" and not c.excuse]
    rules = list(dict.fromkeys(check.rule for _, check in failed))
    driver = {
        "name": "toolwitness",
        "version": version("toolwitness"),
        "rules": [_rule([check for _, check in failed if check.rule == rule]) for rule in rules],
    }
    invocation = {
        # Code scanning refuses the whole file if this is false.
        "executionSuccessful": not all(suite.error for suite in suites),
        "toolExecutionNotifications": [note for suite in suites for note in _notifications(suite)],
    }
    several = len(suites) > 1
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(s, check, rules.index(check.rule), several) for s, check in failed],
        "properties": {"command": category},
    }
    return json_document({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _message(text: str) -> JsonObject:
    """In SARIF, brackets make links and braces make placeholders, even in plain text."""
    text = shorten(visible_block(text), _LONGEST_MESSAGE)
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _rule(checks: list[Check]) -> JsonObject:
    worst = max(checks, key=lambda check: _LEVELS.index(check.level))
    summary = shorten(visible(worst.rule_summary or worst.rule), _LONGEST_DESCRIPTION)
    properties: JsonObject = {"tags": ["mcp"], "precision": "very-high"}
    if worst.security:
        properties["tags"].append("security")
        properties["security-severity"] = _SECURITY_SEVERITY[worst.level]
    return {
        "id": visible(worst.rule),
        "name": "".join(word.title() for word in re.findall(r"\w+", worst.rule)),
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": summary},
        **({"helpUri": worst.help_url} if worst.help_url else {}),
        "defaultConfiguration": {"level": worst.level},
        "properties": properties,
    }


def _result(suite: Suite, check: Check, rule_index: int, several: bool) -> JsonObject:
    location = check.location or suite.location
    server = f"{visible(suite.name)}: " if several else ""
    # A single server's name holds its version, and an alert must outlive that.
    fingerprint = hashlib.sha256(ascii((server, check.id)).encode()).hexdigest()[:32]
    snippet = {"snippet": {"text": visible(location.snippet)}} if location.snippet else {}
    place = {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(location.path, errors="surrogateescape")},
            "region": {"startLine": location.line, **snippet},
        },
        "logicalLocations": [{"fullyQualifiedName": visible(check.id)}],
    }
    return {
        "ruleId": visible(check.rule),
        "ruleIndex": rule_index,
        "level": check.level,
        "message": _message(f"{server}{visible(check.message)}\n\n{check.detail}"),
        "locations": [place],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1"},
    }


def _notifications(suite: Suite) -> list[JsonObject]:
    """What is not an alert, but must not pass in silence."""
    texts = [("error", suite.error), ("note", suite.summary)]
    texts += [("warning", f"{c.id}: {c.message}") for c in suite.checks if c.result == "skipped"]
    texts += [("note", f"{c.id}: {c.message} ({c.excuse})") for c in suite.checks if c.excuse]
    return [
        {"level": level, "message": _message(f"{visible(suite.name)}: {text}")}
        for level, text in texts
        if text
    ]
