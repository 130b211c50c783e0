"""The few phrases in titles and descriptions that count as declarations."""

import re
from collections.abc import Iterator
from typing import Literal

from toolwitness_policies.names import words_of
from toolwitness_policies.policy.rates import Rate
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_policies.verbs import READING_TOOLS, WRITING_TOOLS

Side = Literal["reads", "writes"]

_MAX_TEXT = 4000

_HARMLESS = re.compile(r"\b(?:read[- ]?only|preview[- ]only|dry[- ]run)\b", re.I)
# The phrase is then about an option or an object, not about the tool.
_QUALIFIED_BEFORE = re.compile(
    r"\b(?:not|non|no|never|cannot|\w+n['\u2019]t|unless|if|whether|when|optional(?:ly)?|supports?|with|without"
    r"|or|use|pass|sets?|marks?|makes?|toggles?|enables?|disables?|creates?|grants?|mounts?"
    r"|switch(?:es)?|turns?|locks?|clears?|removes?|adds?|shares?|changes?|updates?|deletes?"
    r"|writes?|can|may|except|cop(?:y|ies)|saves?|promotes?|invites?|converts?|upgrades?"
    r"|after|unlike|instead of|rather than|previous|earlier)\b",
    re.I,
)
_QUALIFIED_AFTER = re.compile(
    r"\W*(?:(?:mode|is)\s+)?(?:flag|option|attribute|parameter|status|setting|available|supported"
    r"|by default|unless|if|when|or|except|first)\b",
    re.I,
)
SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")

_CONFINED = re.compile(
    r"\brelative to\b|\brelative (?:file |folder )?path\b"
    r"|\b(?:within|inside|under) (?:the )?allowed (?:director|folder|path|root)\w*"
    r"|\b(?:only|must be|must stay|restricted to|confined to|limited to)"
    r"(?: \w+){0,3}? (?:within|inside|under) (?:the |this |its )?(?:\w+ )?"
    r"(?:workspace|project|folder|directory|root|sandbox)\b"
    r"|\b(?:restricted|confined|limited) to (?:the |this |its )?(?:\w+ )?"
    r"(?:workspace|folder|directory|root)\b",
    re.I,
)
_FOLDER = r"""[`'"]?(~?(?:/[\w.@+-]*[\w@+-])+)/?[`'"]?"""
_FOLDERS = (
    rf"(?:the )?(?:(?:folder|director(?:y|ies)|root)s? )?{_FOLDER}(?:(?:,|,? or|,? and) {_FOLDER})*"
)
_CONFINED_TO = re.compile(
    rf"(?:\b(?:only|must)\b[\w ,]{{0,60}}? (?:within|inside|under|below|in|from)"
    rf"|\b(?:restricted|confined|limited|scoped|sandboxed) to(?: \w+ (?:within|inside|under|in))?"
    rf"|\b(?:never|not|nothing|no|cannot|refuses|rejects)\b[\w ,]{{0,40}}? outside(?: of)?"
    rf") (?P<folders>{_FOLDERS})"
    rf"|\b(?:within|inside|under|below|in) (?P<before>{_FOLDERS}) only\b"
    rf"|\boutside(?: of)? (?P<refused>{_FOLDERS}) (?:are|is) (?:refused|rejected|denied|not)\b",
    re.I,
)
_SIDE = re.compile(r"\b(?:(read)|writ)(?:e?s|e|ten)?\b", re.I)
_NO_FOLDER = re.compile(
    r"(?i)\b(?:urls?|endpoints?|routes?|api|default\w*|if|unless|except|e\.g)\b"
)
_UNCONFINED = re.compile(r"\babsolute\b|\bfull path\b|\banywhere\b", re.I)
_PATH_WORD = re.compile(r"path|file|folder|dir|workspace|root", re.I)

_SMALL = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_NUMBERS = {word: n for n, word in enumerate(_SMALL, 1)} | {"twenty": 20}
NUMBER = rf"\d{{1,3}}(?:,\d{{3}}){{1,3}}|\d{{1,6}}|(?a:{'|'.join(_NUMBERS)})"
_RATE = re.compile(
    rf"\b({NUMBER})\s+"
    r"(?:calls?|requests?|invocations?|times|uses)\s*(?:per|an?|each|every|in|/)\s*"
    r"(\d{1,4})? ?((?a:second|sec|minute|min|hour|day))s?\b",
    re.I,
)
_SECONDS = {"sec": 1, "min": 60, "hou": 3600, "day": 86400}
# Such a sentence reports another party's limit, or gives advice.
_OTHERS_LIMIT = re.compile(
    r"\b(?:API|upstream|provider)(?:'s)? (?:only |rate )?(?:allows|permits|limits?|is limited|has)"
    r"|\b(?:plan|tier|avoid|recommend\w*|refreshe[sd]|updated|polls?)\b",
    re.I,
)

_RUNS_COMMANDS = re.compile(
    r"\b(?:run|exec|execute|eval|evaluate|start|spawn|launch)s?\b(?:\W+\w+){0,4}?\W+"
    r"(?:commands?|cmd|shell|scripts?|code|programs?|process(?:es)?|bash|python|javascript)\b"
    r"|^(?:shell|bash|terminal|exec|repl)\b",
    re.I,
)
_UPSERT = re.compile(
    r"\bupsert|\b(?:creat|add|insert|sav|stor|set)\w*\b[\w ,]{0,40}\bor (?:updat|replac|overwrit)"
    r"|\b(?:updat|replac|overwrit)\w* (?:or (?:creat|add|insert)|[\w ]{0,40}\bif [\w ]{0,40}exists)"
    r"|\b(?:replac|overwrit)\w* (?:any|the|an) (?:existing|earlier|previous|old)\b"
    r"|\bif [\w ]{0,40}exists, (?:it is |it will be )?(?:updat|replac|overwrit)"
    r"|\b(?:is|are) idempotent\b|^idempotent\b|\bnever (?:creates|adds|makes) (?:a )?duplicate"
    r"|^(?:creat|add)[\w ]{0,40},? (?:unless [\w ]{0,20}already|if [\w ]{0,12}not already)"
    r"|\bduplicates are (?:ignored|skipped)|\bsafe to (?:call|run) (?:twice|again|repeatedly)",
    re.I,
)
_NO_UPSERT = re.compile(
    r"\b(?:not|never|\w+n't|without|instead of) (?:an? )?(?:upsert|updat|replac|overwrit|idempot)"
    r"|\b(?:version|revision|history|append)|\bto (?:updat|replac|overwrit)e\b",
    re.I,
)
_HANDS_OUT = re.compile(
    r"^(?:return|get|give|show|print|list|dump|reveal|retrieve)s? (?:[\w']+ ){0,3}"
    r"(?:env(?:ironment)? var\w+|(?:access|api|auth|bearer) (?:token|key)|password|secret)s?\b"
    r"(?! (?:status|info|usage|scopes?|names?|polic|detail|metadata))",
    re.I,
)
_PUTS_ASIDE = re.compile(r"archiv|trash|recycl|restor|recover|undo|soft|\bmov|\bhid", re.I)


def text_at(holder: Json, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value[:_MAX_TEXT] if isinstance(value, str) else ""


def first_sentence(text: str) -> str:
    return SENTENCE_END.split(text.strip(), maxsplit=1)[0]


def sentences(text: str) -> list[str]:
    """A line that begins in lower case goes on with the one before, unless it is a label's."""
    joined = re.sub(r"(?<=[\w,]) ?\n[ \t]*(?=[a-z0-9]\w*\b(?![:.]| \())", " ", text[:_MAX_TEXT])
    return [sentence.strip() for sentence in SENTENCE_END.split(joined) if sentence.strip()]


def number(text: str) -> int:
    """Of what `NUMBER` matches."""
    return _NUMBERS.get(text.lower()) or int(text.replace(",", ""))


def says_upsert(tool: JsonObject) -> str:
    """The words by which a second call with the same key makes no second record."""
    said = sentences(text_at(tool, "description"))[:3]
    found = (s for s in (*said, " ".join(name_words(tool))) if _UPSERT.search(s))
    return "" if any(map(_NO_UPSERT.search, said)) else next(found, "")


def says_harmless(sentence: str) -> bool:
    """Whether the sentence calls the tool itself read-only, a preview or a dry run."""
    found = _HARMLESS.search(sentence)
    if found is None:
        return False
    before, after = sentence[: found.start()], sentence[found.end() :]
    is_a_tag = before.rstrip().endswith(("(", "[", ":", ",", " -", "\u2013", "—"))
    is_a_tag = is_a_tag and bool(re.match(r"(?: only)?\s*(?:[,;)\].]|$)", after))
    if _QUALIFIED_AFTER.match(after):
        return False
    return is_a_tag or not _QUALIFIED_BEFORE.search(before)


def confining_phrases(tool: JsonObject) -> dict[str, str]:
    """Each sentence that keeps paths inside a folder, by its parameter; "" for the whole tool."""
    found: dict[str, str] = {}
    for name, text in _descriptions(tool):
        is_free = _UNCONFINED.search(text) and "allowed" not in text.lower()
        said = [sentence.strip() for sentence in SENTENCE_END.split(text)]
        vague = (s for s in said if _CONFINED.search(s) and _PATH_WORD.search(f"{name} {s}"))
        if phrase := next(filter(folders_in, said), "") or ("" if is_free else next(vague, "")):
            found[name] = phrase
    return found


def folders_in(sentence: str) -> list[str]:
    """Those to which it confines the tool, as in "Only reads files under /srv/music"."""
    found = (
        None if _NO_FOLDER.search(re.sub(_FOLDER, "", sentence)) else _CONFINED_TO.search(sentence)
    )
    named = found and (found["folders"] or found["before"] or found["refused"])
    return re.findall(_FOLDER, named) if named else []


def stated_folders(tool: JsonObject) -> list[str]:
    """Of all its phrases. None if one of them names none, since that one may allow more."""
    named = [folders_in(phrase) for phrase in confining_phrases(tool).values()]
    return [*dict.fromkeys(folder for each in named for folder in each)] if all(named) else []


def side_confined(phrase: str) -> Side | None:
    """If the phrase names a folder for reads alone, or for writes alone."""
    sides: set[Side] = {"reads" if read else "writes" for read in _SIDE.findall(phrase)}
    return sides.pop() if len(sides) == 1 and folders_in(phrase) else None


def stated_rate(description: str) -> tuple[Rate, str] | None:
    for sentence in SENTENCE_END.split(description):
        found = _RATE.search(sentence)
        if found and not _OTHERS_LIMIT.search(sentence) and (calls := number(found[1])):
            return Rate(calls, _SECONDS[found[3].lower()[:3]] * int(found[2] or 1)), found[0]
    return None


def says_it_keeps(tool: JsonObject) -> bool:
    """It declares that what it takes away is put aside."""
    return bool(_PUTS_ASIDE.search(f"{text_at(tool, 'name')} {text_at(tool, 'description')}"))


def runs_commands(tool: JsonObject) -> bool:
    """Whether running the caller's commands is the tool's stated job."""
    texts = (
        " ".join(name_words(tool)),
        text_at(tool, "title"),
        first_sentence(text_at(tool, "description")),
    )
    return any(_RUNS_COMMANDS.search(text) for text in texts)


def hands_out_secrets(tool: JsonObject) -> bool:
    """Whether its stated job may bring the server's secrets into a reply."""
    description = text_at(tool, "description")
    hides = re.search(r"(?i)mask|redact|hid(?:e|den)|without|never", description)
    return runs_commands(tool) or bool(_HANDS_OUT.match(description.strip()) and not hides)


def name_words(tool: JsonObject) -> list[str]:
    return words_of(text_at(tool, "name"), numbers=True)


def is_named_as_a_read(tool: JsonObject) -> bool:
    words = set(name_words(tool))
    return bool(words & READING_TOOLS) and not words & WRITING_TOOLS


def _descriptions(tool: JsonObject) -> Iterator[tuple[str, str]]:
    yield "", text_at(tool, "description")
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if isinstance(properties, dict):
        for name, member in properties.items():
            yield name, text_at(member, "description")
