"""The JSON Schema of a policy file. Run this module to print it."""

import json
from typing import Any

from toolwitness_policies.policy.model import PolicyFile


def policy_schema() -> dict[str, Any]:
    schema = PolicyFile.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        del section["title"]
        for key in section["properties"].values():
            _simplify(key)
    schema["properties"]["$schema"] = {"type": "string"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "toolwitness policy",
        **schema,
    }


def _simplify(key: dict[str, Any]) -> None:
    """Drop what an editor has no use for, and what differs between releases of pydantic."""
    key.pop("title", None)
    if key.get("default") in (None, [], {}) or "$ref" in key:
        key.pop("default", None)
    if "const" in key:
        key.pop("enum", None)
    for part in (key, key.get("items", {})):
        if part.get("additionalProperties") is True:
            del part["additionalProperties"]


if __name__ == "__main__":
    print(json.dumps(policy_schema(), indent=2, sort_keys=True))
