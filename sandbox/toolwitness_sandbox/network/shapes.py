"""The bodies of default replies. They never vary, so a repeated call sees the same upstream."""

from toolwitness_sandbox.effects import GRANTED_TOKEN

TOKEN = {
    **dict.fromkeys(("access_token", "refresh_token", "token"), GRANTED_TOKEN),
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
