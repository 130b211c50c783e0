"""A stub to paste into a policy, for the requests that a failed start-up made."""

import json
from collections.abc import Iterable
from urllib.parse import quote

from toolwitness_policies.urls import normalise_url
from toolwitness_sandbox.effects import HttpRequest

_MAX_STUBS = 5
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


def suggest_stub(requests: Iterable[HttpRequest]) -> str:
    """YAML for the last few distinct requests that no stub answered. Empty if there are none."""
    wanted: dict[tuple[str, str], None] = {}
    for request in requests:
        url = quote(request.url.partition("?")[0], safe="%/:@[]!$&'()+,;=", errors="replace")
        if (
            request.answered_by == "default"
            and request.method.isascii()
            and request.method.isalpha()
        ):
            try:
                wanted[request.method, normalise_url(url)] = None
            except ValueError:
                continue
    lines = []
    for method, url in list(wanted)[-_MAX_STUBS:]:
        lines += [
            f"  - url: {json.dumps(url)}",
            f"    method: {method}",
            "    json:  # Change this to what the real API answers.",
            *(f"      {key}: {json.dumps(value)}" for key, value in _STARTING_POINT.items()),
        ]
    return "\n".join(["stubs:", *lines, ""]) if lines else ""
