"""Checks that a report is valid in its format, and that a server's text stayed text in it."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt

_ACTIVE_TAGS = {"script", "img", "iframe", "object", "embed", "link", "form", "base"}


class _Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))


def _assert_inert_html(text):
    for tag, attributes in _Page(text).tags:
        assert tag not in _ACTIVE_TAGS
        assert not any(name.startswith("on") or name == "src" for name in attributes)
        assert "evil.test" not in attributes.get("href", "")


def assert_inert(text, format):
    text.encode("utf-8")
    assert all(c.isprintable() or c == "\n" for c in text)
    if format in ("json", "sarif"):
        json.dumps(json.loads(text), ensure_ascii=False, allow_nan=False).encode("utf-8")
    elif format == "junit":
        ElementTree.fromstring(text.encode())
    elif format == "html":
        _assert_inert_html(text)
    elif format == "markdown":
        page = MarkdownIt("commonmark").enable("table").render(text)
        _assert_inert_html(page)
        assert "<h1>heading" not in page
        assert "<strong>bold" not in page
    else:
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())
