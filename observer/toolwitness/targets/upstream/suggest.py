"""A stub to paste into a policy, for the requests that a failed start-up made."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from toolwitness_policies.urls import normalise_url
from toolwitness_sandbox.effects import HttpRequest

_MAX_STUBS = 5
_ODD = re.compile(r"(?:[^!-~]|#)+")
# A start-up request most often asks who the credentials belong to.
_STARTING_POINT = {
    "ok": True,
    "id": "1",
    "name": "sample",
    "url": "https://sample.upstream.example/",
    "user": "sample",
    "user_id": "1",
    "team": "sample",
    "team_id": "1",
}


def stub_remedy(requests: Sequence[HttpRequest]) -> str:
    lead = "Add this to a policy file (--policy FILE), with the reply that it expects:"
    return f"{lead}\n{stub}" if (stub := suggest_stub(requests).rstrip()) else ""


def suggest_stub(requests: Sequence[HttpRequest]) -> str:
    """YAML for the last few distinct requests, preferring those that no stub answered."""
    wanted: dict[tuple[str, str], None] = {}
    for request in [r for r in requests if r.answered_by != "stub"] or requests:
        url = _ODD.sub("*", request.url.partition("?")[0])
        if request.method.isascii() and request.method.isalpha():
            with suppress(ValueError):
                wanted[request.method, normalise_url(url)] = None
    lines = []
    for method, url in list(wanted)[-_MAX_STUBS:]:
        lines += [
            f"  - url: {json.dumps(url)}",
            f"    method: {method}",
            "    json:  # Change this to what the real API answers.",
            *(f"      {key}: {json.dumps(value)}" for key, value in _STARTING_POINT.items()),
        ]
    return "\n".join(["stubs:", *lines, ""]) if lines else ""
