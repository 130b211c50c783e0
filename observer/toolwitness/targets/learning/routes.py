"""The endpoint of a request, without the ids in it, and the stubs that answer there."""

import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

from toolwitness.targets.learning.graphql import operation_in
from toolwitness_policies.replies import strings_in
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.effects import HttpRequest
from toolwitness_sandbox.markers import PATTERN

_ID = re.compile(rf"\d+|.*(?:{PATTERN.pattern}|sample[-@]).*|(?=.*\d)[\w:=-]{{20,}}", re.S)
_ODD = re.compile(r"(?:[^!-~]|#)+")
_RPC_METHOD = re.compile(r'"method":\s*"([\w./-]+)"')


@dataclass(frozen=True)
class Route:
    method: str
    url: str
    request_body: str = ""
    """What tells the operations of one endpoint apart."""

    @property
    def origin(self) -> str:
        return "/".join(self.url.split("/")[:3]).replace("*", "sample")

    @property
    def nouns(self) -> list[str]:
        """The last words of its path, which often name the fields of its reply."""
        fixed = [part for part in self.url.split("/")[3:] if "{" not in part]
        return re.findall(r"[A-Za-z_]{3,}", " ".join(fixed))[-2:]


def route_of(request: HttpRequest, arguments: JsonObject) -> Route:
    scheme, _, rest = request.url.partition("?")[0].partition("://")
    host, _, path = rest.partition("/")
    given = {text.strip("/") for text in strings_in(arguments)} - {""}
    parts, ids = [], 0
    for text in sorted((text for text in given if "/" in text), key=len, reverse=True):
        path = path.replace(text, "*")
    for part in path.split("/"):
        text = unquote(part)
        if "*" in part or not (_ID.fullmatch(text) or {text, text.partition(".")[0]} & given):
            parts.append(_ODD.sub("*", part))
        else:
            ids += 1
            parts.append("{id}" if ids == 1 else f"{{id{ids}}}")
    url = f"{scheme}://{PATTERN.sub('*', host)}/{'/'.join(parts)}"
    return Route(request.method, url, _operation(request))


def is_rpc(request: HttpRequest) -> bool:
    return '"jsonrpc"' in request.body and bool(_RPC_METHOD.search(request.body))


def _operation(request: HttpRequest) -> str:
    if is_rpc(request):
        return json.dumps(_RPC_METHOD.findall(request.body)[0])
    operation = operation_in(request.body)
    return operation.label if operation else ""
