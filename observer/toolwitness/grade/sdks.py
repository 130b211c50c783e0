"""Which official SDK a server is built on, and which failures come with it.

An SDK is told by the wording of its errors, so bundled and remote servers are recognised too.
"""

import re
from collections.abc import Sequence

from toolwitness.grade.recording import Recording, dig

PYTHON_1, PYTHON_2 = "Python SDK 1.x", "Python SDK 2.x"
TYPESCRIPT_1, TYPESCRIPT_2 = "TypeScript SDK 1.x", "TypeScript SDK 2.x"
_PYTHON = (PYTHON_1, PYTHON_2)
_TYPESCRIPT = (TYPESCRIPT_1, TYPESCRIPT_2)
_EVERY = (*_PYTHON, *_TYPESCRIPT)
_PYDANTIC = "Invalid request parameters"
_ZOD = r'\[\s*\{.*"invalid_type"'

# A rule, the SDKs, and a pattern for the failure's reason and exchange when it is theirs.
# fmt: off
_DEFAULTS: tuple[tuple[str, tuple[str, ...], str], ...] = (
    ("lifecycle.unknown-method", (PYTHON_1,), "got error -32602"),
    ("lifecycle.parse-error", _EVERY, "got no reply,|got HTTP 400"),
    ("lifecycle.invalid-request", _EVERY, "got no reply,|got HTTP 400|got error -32(602|700)"),
    ("lifecycle.batch-accepted", _EVERY, "got no reply\n|got HTTP 400|got error -3260[02]"),
    ("lifecycle.logging-declared", (PYTHON_1,), ""),
    ("lifecycle.log-bad-level", (TYPESCRIPT_1,), "got error -32603"),
    ("lifecycle.per-request-context", (TYPESCRIPT_2,), "succeeded"),
    ("lifecycle.meta-required", (TYPESCRIPT_2,), "got a result"),
    ("tools.cursor-invalid", _EVERY, "got a result"),
    ("resources.cursor-invalid", _EVERY, "got a result"),
    ("prompts.cursor-invalid", _EVERY, "got a result"),
    ("tools.schema-dialect", (TYPESCRIPT_1,), "draft-07"),
    ("tools.no-argument-schema", _EVERY, "lacks `additionalProperties`"),
    ("tools.structured-text-copy", _PYTHON, r'"structuredContent":\{"result":'),
    ("tools.unknown-tool-protocol-error", _PYTHON, "got isError"),
    ("tools.unknown-tool-protocol-error", (TYPESCRIPT_1,), "MCP error -32602: Tool "),
    ("tools.malformed-call", (TYPESCRIPT_1,), "got error -32603"),
    ("tools.validates-constraints", _TYPESCRIPT, "is a key that the schema forbids"),
    ("tools.task-ignored", (TYPESCRIPT_1,), "got error -32603"),
    ("tools.task-required", (TYPESCRIPT_1,), "MCP error -32601: Tool "),
    ("tools.task-forbidden", (TYPESCRIPT_1,), "Invalid task creation result"),
    ("resources.not-found-legacy", (PYTHON_1,), "got error 0,"),
    ("resources.not-found-legacy", (PYTHON_2, *_TYPESCRIPT), "got error -32602"),
    ("prompts.unknown-prompt", (PYTHON_1,), "got error 0,"),
    ("prompts.missing-argument", (PYTHON_1,), "got error 0,"),
    ("prompts.completion-bad-reference", (TYPESCRIPT_1,), "got error -32603"),
    ("transport-auth.http-priming-event", _EVERY, ""),
)
# fmt: on


def recognise(recordings: Sequence[Recording]) -> str:
    """Empty if the server answers as none of them does."""
    unknown, malformed = (
        next((each for r in recordings for each in r.labelled(label) if each.error), None)
        for label in ("unknown-method", "malformed-call")
    )
    if unknown is None:
        return ""
    if dig(unknown.error, "message") == _PYDANTIC:
        return PYTHON_1
    complaint = str(dig(malformed and malformed.error, "message"))[:1000]
    if complaint == _PYDANTIC and dig(unknown.error, "data") == unknown.method:
        return PYTHON_2
    if re.match(f"Invalid tools/call request: {_ZOD}", complaint, re.DOTALL):
        return TYPESCRIPT_2
    return TYPESCRIPT_1 if re.match(_ZOD, complaint, re.DOTALL) else ""


def is_default(sdk: str, rule: str, failure: str) -> bool:
    return any(
        id == rule and sdk in sdks and re.search(pattern, failure)
        for id, sdks, pattern in _DEFAULTS
    )


def failing_by_default(rule: str) -> list[str]:
    return sorted(sdk for id, sdks, _ in _DEFAULTS if id == rule for sdk in sdks)
