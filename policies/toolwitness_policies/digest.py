"""Digests of JSON values."""

import hashlib
import json

from toolwitness_policies.trace import Json

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def canonical(value: Json) -> str:
    return _ENCODER.encode(value)


def digest(value: Json) -> str:
    return "sha256:" + hashlib.sha256(canonical(value).encode()).hexdigest()
