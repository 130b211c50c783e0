"""One test for each claim. The audit runs as tests are collected, since it finds the claims."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

import toolwitness
from toolwitness.errors import ToolwitnessError
from toolwitness.outputs import replace_file
from toolwitness.pytest_plugin.claim_test import ClaimTest, Outcome
from toolwitness.pytest_plugin.last_run import since_last_run
from toolwitness.pytest_plugin.marks import file_name, key_of, options_of, shown
from toolwitness.text.escape import visible

_AUDITS = pytest.StashKey[dict[str, list[ClaimTest]]]()
_OVERALL = "overall"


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
        audit = partial(_audit, config, options)
        audits[key] = _shared(folder, key, audit) if os.path.isdir(folder) else audit()
    return audits[key]


def _shared(folder: str, key: str, audit: Callable[[], list[ClaimTest]]) -> list[ClaimTest]:
    """xdist's workers must collect the same tests, so the first audits and the others wait."""
    path = Path(folder, file_name(key))
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            replace_file(path, json.dumps([*map(astuple, audit())]).encode())
    return [ClaimTest(*fields) for fields in json.loads(path.read_bytes())]


def _audit(config: pytest.Config, options: dict[str, Any]) -> list[ClaimTest]:
    try:
        with since_last_run(config, options) as completed:
            result = toolwitness.audit_server(**completed)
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
