"""The bodies of default replies. They never vary, so a repeated call sees the same upstream."""

from toolwitness_sandbox.effects import GRANTED_TOKEN

TOKEN = {
    **dict.fromkeys(("access_token", "refresh_token", "token"), GRANTED_TOKEN),
    "token_type": "Bearer",
    "expires_in": 3600,
    "ok": True,
}

MCP_SERVER = {"capabilities": {"tools": {}}, "serverInfo": {"name": "sample-name", "version": "1"}}

_SAID = {"role": "assistant", "content": "sample-content"}
COMPLETION = {
    "id": "1",
    "object": "chat.completion",
    "created": 1705311000,
    "model": "sample-model",
    "choices": [{"index": 0, "message": _SAID, "delta": _SAID, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}
"""Many services for language models share this form. It does for a chunk of a stream too."""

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
