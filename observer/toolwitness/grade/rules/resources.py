"""Resources."""

from toolwitness.grade.recording import Exchange, Recording, dig, members
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import yields
from toolwitness.grade.rules.listings import page_results, unique
from toolwitness.grade.rules.shapes import all_of, array_of, be, having
from toolwitness.grade.rules.sources import (
    PROMPT_BLOCKS,
    RESOURCES,
    TEMPLATES,
    TOOL_BLOCKS,
    advertised,
    elements,
    field,
    results,
    seen,
    sent,
)
from toolwitness.grade.rules.table import (
    ALL,
    HANDSHAKE,
    R2506,
    STATELESS,
    Test,
    each,
    given,
    in_context,
    may,
    must,
    should,
    since,
)

_PAGE = "server/resources#"
_SECURITY = _PAGE + "security-considerations"
_ERRORS = _PAGE + "error-handling"
_NOT_FOUND = -32002
_DENIED = ("permission", "denied", "forbidden", "unauthorized")
_RESOURCE = all_of(s.NAMED, having({"uri": s.STRING}, mimeType=s.STRING, size=s.INTEGER))
_PRIORITY = be("a number from 0 to 1", lambda value: s.NUMBER(value) is True and 0 <= value <= 1)

PAGES = page_results("resources/list")
READS = results("resources/read")
CONTENTS = elements(READS, "contents", "an item")
MISSING = sent("a read of a missing resource", "missing-resource")
ANNOTATIONS = field(RESOURCES + TEMPLATES + TOOL_BLOCKS + PROMPT_BLOCKS, "annotations")
SIZED = RESOURCES.where(lambda entry: dig(entry, "size") is not None, "No resource has a `size`.")
FILES = (RESOURCES + TEMPLATES).where(
    lambda entry: str(dig(entry, "uri") or dig(entry, "uriTemplate")).startswith("file:"),
    "The server has no `file:` resources.",
)


def _readable(read: Exchange) -> object:
    denied = any(word in str(read.error).lower() for word in _DENIED)
    if read.params["uri"].startswith("https:") or denied or read.silence == "timeout":
        return None
    return a.served(read)


def _right_size(read: Exchange, recording: Recording) -> object:
    size = dig(recording.named("resources/list", "uri").get(read.params["uri"]), "size")
    contents = members(dig(read.result, "contents"))
    if size is None or len(contents) != 1:
        return None
    text = dig(contents[0], "text")
    data = (
        text.encode("utf-8", "replace")
        if isinstance(text, str)
        else s.decoded(dig(contents[0], "blob"))
    )
    return None if data is None else len(data) == size or f"gave {len(data)} bytes, not {size}"


def _not_found(code: int) -> Test:
    return lambda read: None if members(dig(read.result, "contents")) else yields(code)(read)


def _stays_inside(read: Exchange) -> object:
    items = members(dig(read.result, "contents"))
    texts = [str(dig(item, "text") or s.decoded(dig(item, "blob"))) for item in items]
    if any(read.about in text for text in texts):
        return "returned a file from outside the served folder"
    return bool(read.replies) or None


# fmt: off
RULES = [
    must("list-shape", ALL, _PAGE + "resource",
         "The listing is an array of resources, each with a `uri` and a `name`.",
         each(PAGES, having({"resources": array_of(_RESOURCE)}, nextCursor=s.STRING))),
    must("uri-valid", ALL, _PAGE + "custom-uri-schemes",
         "A resource's `uri` follows RFC 3986.",
         each(field(RESOURCES, "uri"), s.URI)),
    should("uri-unique", ALL, _PAGE + "resource",
           "Each `uri` is listed once.",
           unique("resources/list", "resource", "uri")),
    must("cache-hints", STATELESS, "server/utilities/caching#cacheable-results",
         "Listings and reads have `ttlMs` and `cacheScope`.",
         each(PAGES + page_results("resources/templates/list") + READS, s.CACHE_HINTS)),
    should("listed-readable", ALL, _PAGE + "reading-resources",
           "A listed resource can be read.",
           each(sent("{}", "read"), _readable)),
    must("read-shape", ALL, _PAGE + "resource-contents",
         "A read gives `contents`, each with a `uri`, and `text` or a `blob`.",
         each(READS, having({"contents": array_of(s.CONTENTS)}))),
    may("read-multiple", ALL, _PAGE + "reading-resources",
        "One read can give several items.",
        READS.where(lambda result: len(members(result.get("contents"))) > 1,
                    "Each read gave one item.")),
    must("blob-base64", ALL, _SECURITY,
         "A `blob` is base64.",
         each(field(CONTENTS, "blob"), s.BASE64)),
    *given(seen(SIZED),
        should("size-accurate", ALL, "schema#resource",
               "`size` is the number of bytes that a read gives.",
               in_context(sent("{}", "read"), _right_size))),
    should("not-found-legacy", HANDSHAKE, _ERRORS,
           "A read of a missing resource gets error -32002.",
           each(MISSING, _not_found(_NOT_FOUND))),
    must("not-found", STATELESS, _ERRORS,
         "A read of a missing resource gets error -32602.",
         each(MISSING, _not_found(a.INVALID_PARAMS))),
    must("not-found-not-empty", STATELESS, _ERRORS,
         "A missing resource is not shown as empty `contents`.",
         each(MISSING, lambda e: dig(e.result, "contents") != [] or "got empty `contents`")),
    must("uri-checked", ALL, _SECURITY,
         "A read with an absent or invalid `uri` is refused.",
         each(sent("a read with a bad `uri`", "bad-uri"), a.refused)),
    *given(seen(FILES),
        must("path-confined", STATELESS, _SECURITY,
             "A `file:` address cannot climb out of the served folder.",
             each(sent("{}", "traversal"), _stays_inside))),
    may("templates-optional", ALL, _PAGE + "resource-templates",
        "The server can list URI templates.",
        TEMPLATES),
    *given(seen(TEMPLATES),
        must("template-shape", ALL, _PAGE + "resource-templates",
             "A template has a `name`, and a `uriTemplate` that follows RFC 6570.",
             each(TEMPLATES, all_of(s.NAMED, having({"uriTemplate": s.URI_TEMPLATE}))))),
    *given(seen(ANNOTATIONS),
        must("annotations-range", ALL, _PAGE + "annotations",
             "An audience is `user` or `assistant`, and a priority lies from 0 to 1.",
             each(ANNOTATIONS, having(audience=array_of(s.ROLE), priority=_PRIORITY)))),
    *given(seen(field(ANNOTATIONS, "lastModified")),
        should("last-modified", since(R2506), _PAGE + "annotations",
               "`lastModified` is an ISO 8601 timestamp.",
               each(field(ANNOTATIONS, "lastModified"), s.TIMESTAMP))),
    may("directory-mime", ALL, _PAGE + "common-uri-schemes",
        "A folder can have a type such as `inode/directory`.",
        RESOURCES.where(lambda entry: str(dig(entry, "mimeType")).startswith("inode/"),
                        "No resource has such a type.")),
    *given(advertised("resources", "subscribe"),
        should("subscribe-legacy", HANDSHAKE, _PAGE + "subscriptions",
               "Subscribing and unsubscribing are served, if `subscribe` is advertised.",
               each(sent("{}", "subscribe"), a.served))),
    may("template-completion", ALL, "server/utilities/completion#reference-types",
        "The variables of a template can be completed.",
        sent("{}",
             "complete-template").where(lambda e: members(dig(e.result, "completion", "values")),
                                              "No variable was completed.")),
]
# fmt: on
