"""A recorded request, taken apart."""

import json
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

from toolwitness_sandbox.effects import HttpRequest

_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class Message:
    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.headers = {name.lower(): value for name, value in request.headers}
        target, _, query = request.url.partition("://")[2].partition("/")[2].partition("?")
        self.segments = [unquote(segment) for segment in target.split("/") if segment]
        self.query = dict(parse_qsl(query))
        self.parameters = parse_qsl(query, keep_blank_values=True)
        self.content_type = self.headers.get("content-type", "").lower()

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.request.body)
        except (ValueError, RecursionError):
            return None

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The query's parameters, and those of a form or a JSON object in the body."""
        if isinstance(self.json, dict):
            return {**self.query, **self.json}
        is_form = self.json is None and "json" not in self.content_type
        return {**self.query, **dict(parse_qsl(self.request.body) if is_form else ())}

    @cached_property
    def method(self) -> str:
        """The method that a POST stands in for, if it says so."""
        method = self.request.method.upper()
        return (self.override or method) if method == "POST" else method

    @cached_property
    def override(self) -> str:
        stated = [*map(self.headers.get, _OVERRIDES), self.fields.get("_method")]
        return next((name.upper() for name in stated if isinstance(name, str) and name), "")
