"""Prompts, and the completion of their arguments."""

from toolwitness.grade.recording import Exchange, Recording, dig, members
from toolwitness.grade.rules import answers as a
from toolwitness.grade.rules import shapes as s
from toolwitness.grade.rules.answers import yields
from toolwitness.grade.rules.listings import page_results, unique
from toolwitness.grade.rules.shapes import all_of, array_of, having
from toolwitness.grade.rules.sources import (
    PROMPT_BLOCKS,
    PROMPT_MESSAGES,
    PROMPTS,
    advertised,
    of_type,
    offering,
    results,
    seen,
    sent,
)
from toolwitness.grade.rules.table import (
    ALL,
    R2503,
    R2506,
    STATELESS,
    Need,
    each,
    given,
    in_context,
    may,
    must,
    should,
    since,
)

_PAGE = "server/prompts#"
_COMPLETION = "server/utilities/completion#"
_MAX_VALUES = 100
_PROMPT = all_of(s.NAMED, having(arguments=array_of(all_of(s.NAMED, having(required=s.BOOLEAN)))))
_EMBEDDED = all_of(s.CONTENTS, having({"uri": s.URI, "mimeType": s.MIME_TYPE}, blob=s.BASE64))
_VALUES = all_of(array_of(s.STRING), lambda v: len(v) <= _MAX_VALUES or f"has {len(v)} entries")
_SUGGESTIONS = having({"values": _VALUES}, total=s.INTEGER, hasMore=s.BOOLEAN)

PAGES = page_results("prompts/list")
COMPLETES = sent("{}", "complete", "complete-template", "complete-unknown").where(
    lambda e: "argument" in e.params, "No completion could be asked for."
)
SUGGESTING = COMPLETES.where(
    lambda e: members(dig(e.result, "completion", "values")), "The server suggested nothing."
)
COMPLETING = Need(
    lambda r: r.advertises("completions") or seen(SUGGESTING).met(r),
    "The server has no completions.",
)
NOT_COMPLETING = Need(
    lambda r: r.has("prompts") and not COMPLETING.met(r),
    "The server has completions, or no prompts.",
)


def _rendered(get: Exchange) -> object:
    guessed = bool(get.params.get("arguments")) or get.silence == "timeout"
    return None if guessed and not get.finished else a.served(get)


def _declared(_: Exchange, recording: Recording) -> object:
    return (
        recording.advertises("completions") or "got values, though `completions` is not advertised"
    )


# fmt: off
RULES = [
    *given(offering("prompts"),
        must("list-shape", ALL, _PAGE + "prompt",
             "The listing is an array of prompts, which have names, as their arguments do.",
             each(PAGES, having({"prompts": array_of(_PROMPT)}, nextCursor=s.STRING))),
        should("name-unique", ALL, _PAGE + "prompt",
               "Each prompt has a name of its own.",
               unique("prompts/list", "prompt", "name")),
        must("list-cache-hints", STATELESS, "server/utilities/caching#cacheable-results",
             "Each page of prompts has `ttlMs` and `cacheScope`.",
             each(PAGES, s.CACHE_HINTS)),
        should("unknown-prompt", ALL, _PAGE + "error-handling",
               "An unknown prompt gets error -32602.",
               each(sent("an unknown prompt", "unknown-prompt"), yields(a.INVALID_PARAMS)))),
    *given(seen(PROMPTS),
        should("listed-gettable", ALL, _PAGE + "getting-a-prompt",
               "A listed prompt can be got with its required arguments.",
               each(sent("{}", "get"), _rendered)),
        must("get-shape", ALL, _PAGE + "getting-a-prompt",
             "A prompt's result has a `messages` array.",
             each(results("prompts/get"), having({"messages": s.ARRAY}))),
        must("message-role", ALL, _PAGE + "promptmessage",
             "A message's role is `user` or `assistant`.",
             each(PROMPT_MESSAGES, having({"role": s.ROLE}))),
        must("message-content", ALL, _PAGE + "promptmessage",
             "A message has one block of content, of a type that the revision has.",
             in_context(PROMPT_BLOCKS, s.known_block)),
        must("image-encoding", ALL, _PAGE + "image-content",
             "An image has base64 `data` and a MIME type.",
             each(of_type(PROMPT_BLOCKS, "image"), s.MEDIA)),
        must("audio-encoding", since(R2503), _PAGE + "audio-content",
             "Audio has base64 `data` and a MIME type.",
             each(of_type(PROMPT_BLOCKS, "audio"), s.MEDIA)),
        must("embedded-complete", ALL, _PAGE + "embedded-resources",
             "An embedded resource has a valid `uri`, a MIME type, and `text` or a base64 `blob`.",
             each(of_type(PROMPT_BLOCKS, "resource"), having({"resource": _EMBEDDED}))),
        may("resource-links", since(R2506), _PAGE + "resource-links",
            "A message can link to a resource.",
            of_type(PROMPT_BLOCKS, "resource_link")),
        should("missing-argument", ALL, _PAGE + "error-handling",
               "A prompt without a required argument gets error -32602.",
               each(sent("{} without a required argument", "missing-argument"),
                    yields(a.INVALID_PARAMS))),
        should("arguments-validated", ALL, _PAGE + "implementation-considerations",
               "Arguments that are not an object of strings are refused.",
               each(sent("{} with arguments of the wrong type", "bad-argument"), a.refused))),
    *given(NOT_COMPLETING,
        should("completions-unsupported", since(R2503), _COMPLETION + "error-handling",
               "A server without completions answers a request for one with error -32601.",
               each(COMPLETES, yields(a.METHOD_NOT_FOUND)))),
    *given(COMPLETING,
        must("completions-declared", since(R2503), _COMPLETION + "capabilities",
             "A server that completes arguments advertises `completions`.",
             in_context(SUGGESTING, _declared)),
        must("completion-shape", ALL, _COMPLETION + "completeresult",
             "A completion has at most 100 strings, an integer `total` and a boolean `hasMore`.",
             each(results("completion/complete"), having({"completion": _SUGGESTIONS})))),
    *given(advertised("completions"),
        should("completion-bad-reference", since(R2503), _COMPLETION + "error-handling",
               "A completion for an unknown prompt, or for no argument, gets error -32602.",
               each(sent("a completion with a bad reference", "complete-unknown"),
                    yields(a.INVALID_PARAMS)))),
]
# fmt: on
