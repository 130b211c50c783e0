"""What the readers of OpenAPI and HAR files share."""

import json
from pathlib import Path
from typing import Any

from toolwitness_policies.policy.document import parse_document
from toolwitness_policies.text_file import read_text

JSON = "application/json"


def read_data(path: Path) -> Any:
    """A JSON or YAML file. Raises PolicyError."""
    text = read_text(path)
    try:
        return json.loads(text)  # Far quicker, and these files can be large.
    except (ValueError, RecursionError):
        return parse_document(path, text, lambda place: True).data


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def encode_json(value: Any) -> bytes:
    return json.dumps(value).encode()


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "replace")
