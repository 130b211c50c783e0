"""The few phrases in titles and descriptions that count as declarations."""

import re
from collections.abc import Iterator

from toolwitness_policies.names import words_of
from toolwitness_policies.policy.rates import Rate
from toolwitness_policies.trace import Json, JsonObject
from toolwitness_policies.verbs import READING_TOOLS, WRITING_TOOLS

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
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")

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
_UNCONFINED = re.compile(r"\babsolute\b|\bfull path\b|\banywhere\b", re.I)
_PATH_WORD = re.compile(r"path|file|folder|dir|workspace|root", re.I)

_RATE = re.compile(
    r"\b(\d{1,3}(?:,\d{3})+|\d{1,6}|(?a:one|two|three|four|five|six|seven|eight|nine|ten|twenty))\s+"
    r"(?:calls?|requests?|invocations?|times|uses)\s*(?:per|an?|each|every|in|/)\s*"
    r"(\d{1,4})? ?((?a:second|sec|minute|min|hour|day))s?\b",
    re.I,
)
_NUMBERS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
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
_PUTS_ASIDE = re.compile(r"archiv|trash|recycl|restor|recover|undo|soft|\bmov|\bhid", re.I)


def text_at(holder: Json, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value[:_MAX_TEXT] if isinstance(value, str) else ""


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text.strip(), maxsplit=1)[0]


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
        if _UNCONFINED.search(text) and "allowed" not in text.lower():
            continue
        for sentence in _SENTENCE_END.split(text):
            if _CONFINED.search(sentence) and _PATH_WORD.search(f"{name} {sentence}"):
                found.setdefault(name, sentence.strip())
    return found


def stated_rate(description: str) -> tuple[Rate, str] | None:
    for sentence in _SENTENCE_END.split(description):
        if (found := _RATE.search(sentence)) and not _OTHERS_LIMIT.search(sentence):
            count = found[1].lower().replace(",", "")
            words = {word: n for n, word in enumerate(_NUMBERS, 1)} | {"twenty": 20}
            calls = words.get(count) or int(count)
            if calls:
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
