"""A server's resources and prompts: a manifest for each, and the request that a call stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from toolwitness.client.uri_templates import expanded, matched, variables
from toolwitness_policies.subjects import ARGUMENTS, PROMPT, RESOURCE
from toolwitness_policies.trace import Json, JsonObject

MAX_RESOURCES = 1000
_MAX_TEMPLATES_MATCHED = 100
_MAX_NAME = 2000
_FEW = 8
"""Up to so many resources of one scheme are each a subject. More are one together."""
_MAX_SINGLES = 16
_MAX_SCHEMES = 16
_SCHEME = re.compile(r"[A-Za-z][\w+.-]{0,40}:(?://)?")


@dataclass(frozen=True)
class Offers:
    manifests: tuple[JsonObject, ...] = ()
    listed: dict[str, list[JsonObject]] = field(default_factory=dict)
    """For each resource subject, the arguments that give the URIs that the server lists."""
    uris: tuple[str, ...] = ()


def offers_in(
    resources: Sequence[JsonObject], templates: Sequence[JsonObject], prompts: Sequence[JsonObject]
) -> Offers:
    described = _by("uriTemplate", templates)
    statics = _by("uri", resources)
    known = list(described)[:_MAX_TEMPLATES_MATCHED]
    listed: dict[str, list[JsonObject]] = defaultdict(list)
    loose = []
    for uri in list(statics)[:MAX_RESOURCES]:
        fits = ((t, values) for t in known if (values := matched(t, uri)) is not None)
        if fit := next(fits, None):
            listed[RESOURCE + fit[0]].append(fit[1])
        else:
            loose.append(uri)
    for template, uri in _families(loose):
        described.setdefault(template, statics.get(template, {}))
        listed[RESOURCE + template].append(matched(template, uri) or {})
    manifests = [
        _manifest(RESOURCE + t, item, [{"name": n, "required": r} for n, r in variables(t).items()])
        for t, item in described.items()
    ]
    for name, prompt in _by("name", prompts).items():
        manifests.append(_manifest(PROMPT + name, prompt, prompt.get("arguments")))
    return Offers(tuple(manifests), dict(listed), tuple(statics))


def requests_for(name: str, arguments: Json) -> list[tuple[str, JsonObject]]:
    """The ways to put a call to a resource or a prompt, to be tried in turn. None for a tool.

    Some servers take a URI apart without decoding it, and others match only an encoded one.
    """
    if name.startswith(PROMPT):
        return [("prompts/get", {"name": name.removeprefix(PROMPT), "arguments": arguments})]
    if not name.startswith(RESOURCE):
        return []
    template, values = name.removeprefix(RESOURCE), arguments if isinstance(arguments, dict) else {}
    uris = dict.fromkeys(expanded(template, values, raw=raw) for raw in (True, False))
    return [("resources/read", {"uri": uri}) for uri in uris]


def _by(key: str, items: Sequence[JsonObject]) -> dict[str, JsonObject]:
    named = ((item.get(key), item) for item in items)
    return {
        name: item for name, item in named if isinstance(name, str) and name[:_MAX_NAME] == name
    }


def _families(uris: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each URI, after the template of its subject. Files are one, so that other paths are tried."""
    schemes: dict[str, list[str]] = defaultdict(list)
    for uri in uris:
        schemes[found[0] if (found := _SCHEME.match(uri)) else ""].append(uri)
    room = _MAX_SINGLES
    for rank, (scheme, members) in enumerate(sorted(schemes.items(), key=lambda s: len(s[1]))):
        if scheme == "file://":
            yield from (("file://{+path}", uri) for uri in members)
        elif len(members) <= min(_FEW, room) and "{" not in "".join(members):
            room -= len(members)
            yield from ((uri, uri) for uri in members)
        else:
            yield from ((scheme * (rank < _MAX_SCHEMES) + "{+name}", uri) for uri in members)


def _manifest(name: str, item: JsonObject, arguments: Json) -> JsonObject:
    given = [a for a in arguments if isinstance(a, dict)] if isinstance(arguments, list) else []
    named = _by("name", given)
    schema = {
        "type": "object",
        "properties": {key: {"type": "string", **_texts(each)} for key, each in named.items()},
        "required": [key for key, each in named.items() if each.get("required")],
    }
    return {"name": name, **_texts(item), "annotations": {"readOnlyHint": True}, ARGUMENTS: schema}


def _texts(item: JsonObject) -> JsonObject:
    return {key: item[key] for key in ("title", "description") if isinstance(item.get(key), str)}
