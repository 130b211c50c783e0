"""Stubs from a HAR recording. Only replies are taken: no cookie or request header is."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.documents import encode_text, mapping, read_data, sequence
from toolwitness_policies.urls import normalise_url
from toolwitness_sandbox.spec import Stub

# The stored body is already decoded, and cookies hold the session of whoever recorded it.
_DROPPED_HEADERS = {
    "alt-svc",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "set-cookie",
    "set-cookie2",
    "transfer-encoding",
}
_HEADER_NAME = re.compile(r"[a-z0-9_-]+")
_IDENTIFIER = re.compile(r"(?<=[^/]/)(\d+|[0-9a-f-]{16,})(?=/|\Z)", re.IGNORECASE)


def har_stubs(path: Path) -> list[Stub]:
    """Each URL as recorded, then with any query, then with any identifier in its path."""
    entries = mapping(mapping(read_data(path)).get("log")).get("entries")
    if not isinstance(entries, list):
        raise UsageError(
            f"{path} is not a HAR recording: it has no log.entries.",
            "Export one from a browser's network panel, or with mitmdump --set hardump=FILE.",
        )
    recorded = []
    for number, entry in enumerate(entries, 1):
        try:
            recorded += _recorded(mapping(entry))
        except ValueError as error:
            raise UsageError(
                f"Entry {number} of {path} cannot be read: {error}.", "Mend or remove that entry."
            ) from None
    if not recorded:
        raise UsageError(f"{path} holds no HTTP reply.", "Record it again, with content.")
    recorded.sort(key=lambda stub: stub.status >= 400)
    any_query = [replace(stub, url=stub.url.partition("?")[0]) for stub in recorded]
    exact = [stub for stub in recorded if "?" in stub.url]
    plain = [stub for stub in recorded if "?" not in stub.url]
    any_id = [replace(s, url=_IDENTIFIER.sub("*", s.url)) for s in any_query if s.status < 400]
    any_id.sort(key=lambda stub: -stub.url.count("/"))
    stubs: dict[tuple[str | None, str], Stub] = {}
    for stub in (*exact, *plain, *any_query, *any_id):
        stubs.setdefault((stub.method, stub.url), stub)
    return list(stubs.values())


def _recorded(entry: dict[str, Any]) -> list[Stub]:
    """Nothing for a request that failed, was answered from a cache, or was not HTTP."""
    request, response = mapping(entry.get("request")), mapping(entry.get("response"))
    url, status = str(request.get("url", "")), int(str(response.get("status") or 0))
    if not url.lower().startswith(("http://", "https://")) or status < 200 or status == 304:
        return []
    content = mapping(response.get("content"))
    text = str(content.get("text") or "")
    is_binary = content.get("encoding") == "base64"
    pairs = [
        (h.get("name"), h.get("value")) for h in map(mapping, sequence(response.get("headers")))
    ]
    headers = {
        name: " ".join(str(value).split())
        for given, value in [("content-type", content.get("mimeType")), *pairs]
        if value
        and _HEADER_NAME.fullmatch(name := str(given).lower())
        and name not in _DROPPED_HEADERS
    }
    if not is_binary and "content-type" in headers:  # HAR text is Unicode, whatever was sent.
        headers["content-type"] = re.sub(
            r"(?i)(?<=charset=)[^;]+", "utf-8", headers["content-type"]
        )
    return [
        Stub(
            url=normalise_url(url),
            method=str(request.get("method") or "GET").upper(),
            status=status,
            headers=tuple(headers.items()),
            body=base64.b64decode(text) if is_binary else encode_text(text),
        )
    ]
