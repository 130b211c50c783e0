"""The bodies of default replies. They never vary, so a repeated call sees the same upstream."""

from typing import Any

from toolwitness_sandbox.effects import GRANTED_TOKEN
from toolwitness_sandbox.spec import Shape

_MOMENT = "2024-01-15T09:30:00Z"
_LINK = "https://upstream.example/items/1"


def _each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


# A typed client refuses a whole reply for one field of another type. So `created` and `updated`,
# which are text in some APIs and numbers in others, are left out.
_FIELDS = {
    **_each("id key uuid gid number user_id team_id", "1"),
    **_each("name title label slug login username display_name displayName full_name", "sample"),
    **_each("description summary text content body snippet message", "A sample record."),
    **_each("url html_url web_url link href uri permalink", _LINK),
    **_each("created_at updated_at createdAt updatedAt date timestamp", _MOMENT),
    **_each("count score size version", 1),
    **_each("tags labels", []),
    **_each("properties attributes fields metadata", {}),
    "email": "sample@upstream.example",
    "type": "item",
    "state": "open",
    "status": "ok",
}
_RECORD = {**_FIELDS, **_each("user owner author", _FIELDS)}
_COLLECTIONS = (
    "items results records entries values value rows list hits documents files objects "
    "issues projects events nodes"
)
_PAGE_OF_RECORDS = {
    **_RECORD,
    **_each(_COLLECTIONS, [_RECORD]),
    **_each("members users channels messages", [_FIELDS]),
    **_each("ok success", True),
    **_each("total total_count totalCount total_results page total_pages", 1),
    # A client that follows pages must come to an end.
    **_each("has_more hasMore", False),
    **_each("next next_cursor nextPageToken", None),
    "pageInfo": {"hasNextPage": False, "endCursor": None},
    "response_metadata": {"next_cursor": ""},
}

SHAPES: dict[Shape, Any] = {
    "object": {},
    "list": [],
    "rich": {
        **_PAGE_OF_RECORDS,
        "data": [_RECORD],
        "result": _RECORD,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "A sample reply."}}],
    },
}

TOKEN = {
    **_each("access_token refresh_token token", GRANTED_TOKEN),
    "token_type": "Bearer",
    "expires_in": 3600,
    "ok": True,
}

PAGE = b"""\
<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Sample page</title>
<link rel="icon" href="data:,"></head>
<body><main><h1>Sample page</h1>
<p>This page stands in for the one that was asked for. Nothing left the sandbox.</p>
<p><a href="/more">Read more</a></p>
<form><label>Search <input name="q"></label> <button>Go</button></form>
</main></body></html>
"""
