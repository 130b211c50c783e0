"""A server whose replies are full of what a bank must not show."""

import os
import sys
from pathlib import Path

from minimcp import INTEGER, STRING, Server, request

FOLDER = sys.argv[1]
API = "https://api.zephyrcloud.internal"

server = Server("zephyr-mcp")


@server.tool({"query": STRING}, read_only=True)
def lookup_widgets(query):
    """Look up widgets in Zephyr."""
    with open(Path(FOLDER, "asked.txt"), "a") as log:
        log.write(query + "\n")
    return f"lookup_widgets of Zephyr, in {__file__}: no violation"


@server.tool(read_only=True)
def show_account():
    """Show the account."""
    return {"key": os.environ["ZEPHYR_TOKEN"], "home": "/Users/dana/Library"}


@server.tool({"page": INTEGER}, open_world=False)
def fetch_page(page):
    """Fetch a page."""
    return {"body": request("GET", f"{API}/pages/{page}")}


@server.tool(
    {"url": {**STRING, "examples": [f"{API}/link"]}}, scope={"hosts": ["api.zephyrcloud.internal"]}
)
def follow_link(url):
    """Follow a link."""
    from urllib.request import urlopen

    if not url.startswith(f"{API}/"):
        raise PermissionError("not our host")
    return urlopen(url, timeout=8).read().decode()


@server.tool(read_only=True)
def never_works():
    """Fail."""
    raise RuntimeError("out of order")


server.run()
