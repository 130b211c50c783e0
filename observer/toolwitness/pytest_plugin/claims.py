"""One test for each claim. The audit runs as tests are collected, since it finds the claims."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple
from typing import Any

import pytest

import toolwitness
from toolwitness.errors import ToolwitnessError
from toolwitness.pytest_plugin.claim_test import ClaimTest, Outcome
from toolwitness.pytest_plugin.marks import key_of, options_of, shown
from toolwitness.text.escape import visible

_AUDITS = pytest.StashKey[dict[str, list[ClaimTest]]]()
_OVERALL = "overall"
_LONGEST_WAIT = 86_400


def claim_tests(test: pytest.Item) -> list[ClaimTest]:
    """An audit that cannot run is one failing test, so that the other tests still run."""
    config = test.config
    try:
        options = options_of(test)
    except ToolwitnessError as error:
        return [ClaimTest(_OVERALL, "fail", shown(error))]
    if config.getoption("toolwitness_strict"):
        options["strict"] = True
    if config.getoption("toolwitness_update_baseline") and options.get("baseline"):
        options["update_baseline"] = True
    audits, key = config.stash.setdefault(_AUDITS, {}), key_of(options)
    if key not in audits:
        folder = getattr(config, "workerinput", {}).get("toolwitness_folder", "")
        audits[key] = _shared(folder, options) if os.path.isdir(folder) else _audit(options)
    return audits[key]


def _shared(folder: str, options: dict[str, Any]) -> list[ClaimTest]:
    """xdist's workers must collect the same tests, so the first audits and the others wait."""
    path = os.path.join(folder, hashlib.sha256(ascii(key_of(options)).encode()).hexdigest())
    # SQLite's lock works on every system, and ends with a process that dies.
    with closing(sqlite3.connect(path, timeout=_LONGEST_WAIT)) as store, store:
        store.execute("BEGIN EXCLUSIVE")
        store.execute("CREATE TABLE IF NOT EXISTS audit (tests)")
        if row := store.execute("SELECT tests FROM audit").fetchone():
            return [ClaimTest(*fields) for fields in json.loads(row[0])]
        tests = _audit(options)
        store.execute("INSERT INTO audit VALUES (?)", [json.dumps([*map(astuple, tests)])])
    return tests


def _audit(options: dict[str, Any]) -> list[ClaimTest]:
    try:
        result = toolwitness.audit_server(**options)
    except ToolwitnessError as error:
        return [ClaimTest(_OVERALL, "fail", shown(error))]
    return list(_tests_of(result, unmeasured="fail" if options.get("strict") else "skip"))


def _tests_of(result: toolwitness.AuditResult, unmeasured: Outcome) -> Iterator[ClaimTest]:
    failing = {claim.id for claim in result.failures}
    for claim in result.claims:
        outcomes: dict[str, Outcome] = {
            "CONFORMS": "pass",
            "UNMEASURED": unmeasured,
            "VIOLATES": "fail" if claim.id in failing else "xfail",
        }
        outcome, message = outcomes[claim.verdict], result.explain(claim)
        if outcome == "xfail":
            message = message.partition("\n")[0]
        yield ClaimTest(visible(claim.id), outcome, message)
    for tool in result.tools:
        if tool.reason and tool.verdict != "CONFORMS":
            message = visible(f"UNMEASURED: {tool.name}: {tool.reason}. {tool.remedy}".strip())
            yield ClaimTest(visible(tool.name), "skip" if tool.schema_only else unmeasured, message)
    if result.remarks:
        yield ClaimTest("baseline", "skip", "\n".join(map(visible, result.remarks)))
    problems = "\n".join(map(visible, result.problems))
    yield ClaimTest(_OVERALL, "fail" if problems else "pass", problems)
