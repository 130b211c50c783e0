"""Small banks, and the `bank` command run in this process."""

import json
from pathlib import Path

from typer.testing import CliRunner

from toolwitness.cli.app import app

SAMPLE = Path(__file__).parents[1] / "observer/bank/samples/bank-1.jsonl"


def row(text, expected, **more):
    return {"tool": text, "expected": expected, "anchor": "why", "axis": "conformance", **more}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def bank(*arguments, exit_code=0):
    """What it prints. An error that users would see is raised."""
    result = CliRunner().invoke(app, ["bank", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


def bank_json(*arguments, exit_code=0):
    return json.loads(bank(*arguments, "--format", "json", exit_code=exit_code))
