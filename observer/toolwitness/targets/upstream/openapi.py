"""Stubs from an OpenAPI 2 or 3 document: for each operation, its first success."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.documents import (
    JSON,
    encode_json,
    encode_text,
    mapping,
    read_data,
    sequence,
)
from toolwitness.targets.upstream.samples import References, Sampler, last_page
from toolwitness_policies.urls import normalise_url
from toolwitness_sandbox.spec import Stub

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
TEMPLATE = re.compile(r"\{([^{}]*)\}")


class Route(NamedTuple):
    """Where an operation is found: at a server, and in its document."""

    server: str
    path: str
    method: str


def openapi_stubs(path: Path, base: str | None = None) -> list[Stub]:
    """`base` replaces the document's servers."""
    references = read_openapi(path)
    stubs = []
    try:
        for route in routes_in(references, base):
            url = route.server + TEMPLATE.sub("*", re.split("[?#]", route.path)[0])
            stubs.append(stub_for(references, route, normalise_url(url)))
    except ValueError as error:
        cause = str(error).partition(". ")[0]
        remedy = "Mend it, or give the API's address as `url` beside `openapi`."
        raise UsageError(f"A server in {path} cannot be used: {cause}.", remedy) from None
    if not stubs:
        raise UsageError(f"{path} describes no operation.", "Check that it has `paths`.")
    return stubs


def read_openapi(path: Path) -> References:
    document = mapping(read_data(path))
    if not {"openapi", "swagger"} & document.keys():
        raise UsageError(
            f"{path} is not an OpenAPI document: it has no `openapi` or `swagger` key.",
            "Name the API's OpenAPI 2 or 3 description, in YAML or JSON.",
        )
    return References(path, document)


def routes_in(references: References, base: str | None = None) -> Iterator[Route]:
    """The most specific first."""
    document = references.document
    paths = {k: v for k, v in mapping(document.get("paths")).items() if k.startswith("/")}
    for path in sorted(paths, key=_precedence):
        item = references.follow(paths[path])
        for method in (method for method in _METHODS if method in item):
            for server in _servers(base, mapping(item[method]), item, document):
                yield Route(server, path, method)


def operation_at(references: References, route: Route) -> dict[str, Any]:
    return mapping(references.follow(references.document["paths"][route.path])[route.method])


def stub_for(references: References, route: Route, url: str) -> Stub:
    status, kind, body = _reply(references, operation_at(references, route))
    headers = (("content-type", kind),)
    return Stub(url=url, method=route.method.upper(), status=status, headers=headers, body=body)


def _precedence(route: str) -> tuple[int, list[bool], int]:
    """`*` also matches slashes, so longer routes come first, then those with fixed segments."""
    segments = route.split("/")
    return -len(segments), ["{" in part for part in segments], -len(TEMPLATE.sub("", route))


def _servers(base: str | None, *levels: dict[str, Any]) -> list[str]:
    document = levels[-1]
    if base:
        return [base.removesuffix("/*").rstrip("/")]
    if "swagger" in document:
        return [f"{document.get('host') or '*'}{document.get('basePath') or ''}".rstrip("/")]
    nearest = next(filter(None, (sequence(level.get("servers")) for level in levels)), None)
    urls = [_server_url(mapping(server)) for server in nearest or [{}]]
    return list(dict.fromkeys(urls))


def _server_url(server: dict[str, Any]) -> str:
    """Variables in the host match anything. One that may hold the whole URL takes its default."""

    def default(variable: re.Match[str]) -> str:
        value = str(mapping(mapping(server.get("variables")).get(variable[1])).get("default", ""))
        is_port = variable.string[: variable.start()].endswith(":")
        return value if value and (is_port or "/" in value) else "*"

    url = TEMPLATE.sub(default, str(server.get("url") or "")).removeprefix(".").rstrip("/")
    if url.startswith("//"):
        return "*:" + url
    return (
        url if "://" in url or "." in url.partition("/")[0] else f"*/{url.lstrip('/')}".rstrip("/")
    )


def _reply(references: References, operation: dict[str, Any]) -> tuple[int, str, bytes]:
    responses = mapping(operation.get("responses"))
    code = min((c for c in responses if re.fullmatch(r"2(\d\d|[xX]{2})", c)), default="default")
    status = int(code) if code.isdigit() else 200
    response = references.follow(responses.get(code))
    content = mapping(response.get("content")) or _as_content(response)
    if not content:
        return status, JSON, b"" if status == 204 else b"{}"
    kind = min(content, key=lambda kind: ("json" not in kind, "*" not in kind))
    value = _example(references, mapping(content[kind]))
    is_written_out = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    if is_written_out and "json" in kind:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str) and ("json" not in kind or is_written_out):
        return status, "text/plain" if "*" in kind else kind, encode_text(value)
    return (
        status,
        kind if "json" in kind and "*" not in kind else JSON,
        encode_json(last_page(value)),
    )


def _as_content(response: dict[str, Any]) -> dict[str, Any]:
    """An OpenAPI 2 response, in the form of version 3."""
    examples = {kind: {"example": v} for kind, v in mapping(response.get("examples")).items()}
    return examples or ({JSON: {"schema": response["schema"]}} if "schema" in response else {})


def _example(references: References, media: dict[str, Any]) -> Any:
    if "example" in media:
        return media["example"]
    for example in map(references.follow, mapping(media.get("examples")).values()):
        if "value" in example:
            return example["value"]
    return Sampler(references).sample(media.get("schema"))
