"""What a description says of one request: the reply to give, and what the operation is."""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from toolwitness.errors import UsageError
from toolwitness.targets.upstream.catalogue import Catalogue
from toolwitness.targets.upstream.documents import mapping, sequence
from toolwitness.targets.upstream.openapi import (
    TEMPLATE,
    Route,
    operation_at,
    read_openapi,
    routes_in,
    stub_for,
)
from toolwitness.targets.upstream.samples import References
from toolwitness_policies.urls import normalise_url, url_matches
from toolwitness_sandbox.effects import Described
from toolwitness_sandbox.spec import Operation

_KEPT_DOCUMENTS = 4
_MAX_TEXT = 120
_MAX_SCOPES = 12
_SPANS = re.compile(r"(?i).*path.*|ref|branch|.*\+.*")
"""Parameters whose values may hold slashes."""
_MEMBER = re.compile(r"/\{[^{}/]*\}(?:\.json)?/?")
_RPC_METHOD = re.compile(r"/[a-z]\w*(?:\.\w+)+(?<!\.json)(?<!\.xml)$")
"""Such as `users.list`, which is described as a GET and which clients send as a POST."""
_DUPLICATES = re.compile(r"(?i)unique|already|duplicat|idempot|upsert|existing|if not|or update")
_FAULTS_OF_A_DOCUMENT = (
    UsageError, LookupError, TypeError, ValueError, RecursionError, sqlite3.Error, zlib.error,
)  # fmt: skip

Candidate = tuple[Route, str]
"""A route, and the name of its document."""


class Finder:
    def __init__(self, own: Sequence[tuple[Path, str | None]], catalogue: Catalogue | None) -> None:
        self._catalogue = catalogue
        self._documents: dict[str, References] = {}
        self._own: list[Candidate] = []
        for path, base in own:
            references = self._documents[str(path)] = read_openapi(path)
            self._own += ((route, str(path)) for route in routes_in(references, base))
        self._installed = lru_cache(_KEPT_DOCUMENTS)(self._read_installed)
        self._routes = lru_cache(64)(self._read_routes)

    def find(self, method: str, url: str) -> Operation | None:
        """None also where the description is at fault: the request then gets the usual reply."""
        with suppress(*_FAULTS_OF_A_DOCUMENT):
            method, address = method.lower(), urlsplit(url)
            own = (
                (route, name)
                for route, name in self._own
                if route.method == method and url_matches(normalise_url(route.server + "/*"), url)
            )
            if found := _best(own, address.path):
                route, name = found
                return Operation(described=_facts(self._documents[name], route, Path(name).name))
            host, path = address.hostname or "", address.path
            found = _best(self._routes(host, method), path)
            if not found and method == "post" and _RPC_METHOD.search(path):
                found = _best(self._routes(host, "get"), path)
            if found:
                route, name = found
                references = self._installed(name)
                # One stub for all of a route's addresses, so that the tap sees an endless walk.
                stub = replace(stub_for(references, route, "*"), method=None)
                is_of_use = stub.body != b"{}" or stub.status != 200
                return Operation(
                    described=_facts(references, route, name), stub=stub if is_of_use else None
                )
        return None

    def _read_routes(self, host: str, method: str) -> list[Candidate]:
        rows = self._catalogue.routes(host, method) if self._catalogue else []
        return [(Route(server, path, method), name) for server, path, name in rows]

    def _read_installed(self, name: str) -> References:
        assert self._catalogue
        return References(Path(name), self._catalogue.document(name))


def _best(candidates: Iterable[Candidate], path: str) -> Candidate | None:
    """The route that spells out most of the path. Of equals, that of the plainest document."""
    fitting: list[tuple[int, int, int, Route, str]] = []
    for route, name in candidates:
        base = route.server.rpartition("://")[2].partition("/")[2].replace("*", "{}")
        template = f"/{base}{route.path.partition('?')[0]}".replace("//", "/").rstrip("/")
        # The pieces are looked for first, since few routes have them all.
        pieces = TEMPLATE.split(template)
        if all(piece in path for piece in pieces[::2]) and _fits(pieces, path.rstrip("/")):
            fitting.append((-sum(map(len, pieces[::2])), len(name), len(fitting), route, name))
    return min(fitting)[-2:] if fitting else None


def _fits(pieces: list[str], path: str) -> bool:
    """`pieces` are literal text and the names of parameters, by turns."""
    pattern = "".join(
        (".+" if _SPANS.fullmatch(piece) else "[^/]+") if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )
    return bool(re.fullmatch(pattern, path))


def _facts(references: References, route: Route, document: str) -> Described:
    operation = operation_at(references, route)
    paths = mapping(references.document["paths"])
    stem = route.path.rstrip("/").removesuffix(".json")
    members = (p for p in paths if p.startswith(stem) and _MEMBER.fullmatch(p[len(stem) :]))
    statuses = tuple(map(str, mapping(operation.get("responses"))))
    prose = _text(operation, "description")
    return Described(
        document=document,
        name=_text(operation, "operationId")[:_MAX_TEXT],
        summary=(_text(operation, "summary") or prose.partition(". ")[0])[:_MAX_TEXT],
        scopes=_scopes(operation),
        statuses=statuses[:_MAX_SCOPES],
        has_members=any({"get", "delete"} & references.follow(paths[p]).keys() for p in members),
        is_member=stem.endswith("}") and "get" in references.follow(paths[route.path]),
        minds_duplicates=bool({"409", "422"} & {*statuses} or _DUPLICATES.search(prose)),
    )


def _text(operation: dict[str, Any], key: str) -> str:
    value = operation.get(key)
    return " ".join(re.sub(r"<\w*/?\w*>", " ", value).split()) if isinstance(value, str) else ""


def _scopes(operation: dict[str, Any]) -> tuple[tuple[str, ...], ...]:
    ways = (
        dict.fromkeys(
            str(s)[:_MAX_TEXT] for scopes in mapping(way).values() for s in sequence(scopes)
        )
        for way in sequence(operation.get("security"))
    )
    return tuple(tuple(scopes) for scopes in ways if scopes)[:_MAX_SCOPES]
