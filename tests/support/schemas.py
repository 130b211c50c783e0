"""Validation against the JSON Schemas in schemas/."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

FOLDER = Path(__file__).parents[2] / "schemas"


@cache
def published_schemas():
    files = FOLDER.glob("*.schema.json")
    return {file.name.partition(".")[0]: json.loads(file.read_text()) for file in files}


def assert_matches_schema(name, document):
    Draft202012Validator(published_schemas()[name]).validate(document)


def assert_bundle_matches_schemas(folder):
    for file in folder.rglob("*.json"):
        name = "stored-policy" if file.stem == "policy" else file.stem
        assert_matches_schema(name, json.loads(file.read_text()))
    for line in (folder / "messages.jsonl").read_text().splitlines():
        assert_matches_schema("messages", json.loads(line))
