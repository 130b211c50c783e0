"""What a server says that it lets through: commands, hosts, and languages in an argument."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from toolwitness_policies.declared.prose import SENTENCE_END, name_words, runs_commands, text_at
from toolwitness_policies.declared.scope import DESCRIPTION, Listed
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.names import words_of
from toolwitness_policies.pointer import split_pointer
from toolwitness_policies.trace import Json, JsonObject, Setting

Language = Literal["sql", "template", "code", "endpoint", "shell"]

_COMMAND = r"(?:commands?|cmds?|programs?|binaries|executables?)"
_ALLOWED = r"(?:allow(?:ed)?|permitted|(?:allow|white) ?list(?:ed)?)"
_LIST_NAME = re.compile(rf"(?<!not )\b(?:{_ALLOWED}(?: shell)? {_COMMAND}|{_COMMAND} {_ALLOWED})$")
_LIST_IN_PROSE = re.compile(
    rf"(?<!not )\b(?:(?:{_ALLOWED}|available) {_COMMAND}(?: are)?|{_COMMAND} {_ALLOWED}"
    rf"|only (?:\w+ ){{0,3}}{_COMMAND}(?: \w+){{0,3}}) ?: *(.+)",
    re.I,
)
_LIST_OF_A_RUNNER = re.compile(
    rf"\b{_ALLOWED} {_COMMAND} \(([^()]*,[^()]*)\)|\bonly (\S+, .*) (?:are {_ALLOWED}|may run)",
    re.I,
)
_PROGRAM = re.compile(r"[\w/][\w./+*-]*")
_NO_PROGRAMS = {"all", "any", "etc", "true", "false", "1", "0", "the", "a", "see", "none"}

_NEGATED = re.compile(r"\b(?:not only|unless|if|by default|prefer\w*|should)\b", re.I)
_INNER = r"(?:private|internal|loopback|localhost|local network)"
_PLACE = r"(?:urls?|hosts?|address(?:es)?|ips?|networks?|(?:web ?)?(?:sites?|pages?)|internet|web)"
_PUBLIC_ONLY = re.compile(
    rf"\bonly (?:\w+ ){{0,3}}public(?:ly)? (?:\S+ ){{0,2}}{_PLACE}\b"
    rf"|\bpublic (?:\S+ )?{_PLACE} only\b"
    rf"|\b(?:blocks?|refuses?|rejects?|denies|never \w+|cannot \w+|(?:does|will) not \w+)"
    rf" (?:\S+ ){{0,3}}{_INNER}\b(?:\S* ){{1,4}}{_PLACE}\b"
    rf"|\b{_INNER}\b(?:\S* ){{1,4}}{_PLACE} (?:is|are) (?:blocked|refused|rejected|not allowed)"
    rf"|\b{_PLACE} must be public(?:ly \w+)?\b"
    r"|\bSSRF[- ](?:protect|safe|guard)|\bprotect\w* against SSRF",
    re.I,
)
_LISTS_HOSTS = re.compile(
    rf"\bonly (?:\w+ ){{0,2}}(?:fetch|download|contact|request|read|{_PLACE}|domains?)\w*"
    r" (?:\w+ ){0,2}(?:from|on|at|under)\b|\bonly (?:fetches|contacts)\b"
    rf"|\b(?:restricted|limited) to(?= \S+\.[a-z]{{2,}}(?:[,.]| and \S+\.| or \S+\.|$))"
    rf"|\b{_PLACE} (?:is|are) (?:restricted|limited) to\b|\b{_ALLOWED} (?:hosts|domains)(?: are|:)"
    rf"|\bonly(?= \S+\.\w+ {_PLACE})|\b(?:fetch|download)\w* (?:\w+ ){{0,2}}from(?= \S+ only\b)",
    re.I,
)
_HOST = re.compile(r"(?<![\w./@-])(?:https?://)?(?:\*\.)?((?:[a-z0-9-]+\.)+[a-z]{2,})\b", re.I)
_FILE_TYPES = (".html", ".htm", ".json", ".txt", ".md", ".pdf", ".xml", ".yaml", ".js", ".py")

_LANGUAGES: dict[Language, re.Pattern[str]] = {
    "sql": re.compile(
        r"\b(?:sql|clause|statement|condition|predicate|syntax|expression|(?-i:WHERE))s?\b", re.I
    ),
    "template": re.compile(r"templat|jinja|nunjucks|liquid|interpolat|expression|formula", re.I),
    "code": re.compile(r"\b(?:python|javascript|code|script|expr|expression|formula)s?\b", re.I),
    "shell": re.compile(
        r"^(?!.*\b(?:no|not|never|without|\w+n't)\b)"
        r".*\b(?:(?:shell|bash) (?:command|script|predicate|snippet)|(?:ba)?sh -c\b)",
        re.I | re.S,
    ),
    "endpoint": re.compile(r"\b(?:url|uri|endpoint|route|(?:api|request) path)s?\b", re.I),
}
_WORKS_OUT = re.compile(r"^(?:eval|calc|comput)", re.I)
_MAX_DEPTH = 8


def programs_in_launch(command: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
    """The list in a variable or an option such as `ALLOWED_COMMANDS` or `--allow-commands`."""
    for name, value in (*env.items(), *_options(command)):
        if _LIST_NAME.search(" ".join(words_of(name))) and (names := _programs(value)):
            return names
    return ()


def stated_programs(tool: JsonObject, setting: Setting) -> Listed | None:
    """Such a list binds what a caller may name, and not the shell that the server runs it with."""
    if names := setting.allowed_programs:
        source = "the server's arguments or environment"
        return Statement(names, f"programs: {', '.join(names)}", source, True)
    for sentence in _sentences(tool):
        found = _LIST_IN_PROSE.search(sentence)
        found = found or (_LIST_OF_A_RUNNER.search(sentence) if runs_commands(tool) else None)
        if found and (names := _programs("".join(found.groups("")))):
            return Statement(names, f'"{sentence}"', DESCRIPTION, True)
    return None


def stated_hosts(tool: JsonObject) -> Listed | None:
    """A sentence that lists the only hosts that it fetches, with all under their names."""
    for sentence in _sentences(tool):
        if (found := _LISTS_HOSTS.search(sentence)) and not _NEGATED.search(sentence):
            hosts = [host.lower() for host in _HOST.findall(sentence, found.end())]
            hosts = [host for host in hosts if not host.endswith(_FILE_TYPES)]
            if patterns := tuple(form for host in hosts for form in (host, f"*.{host}")):
                return Statement(patterns, f'"{sentence}"', DESCRIPTION, True)
    return None


def public_only(tool: JsonObject) -> Statement[bool] | None:
    for sentence in _sentences(tool):
        if _PUBLIC_ONLY.search(sentence) and not _NEGATED.search(sentence):
            return Statement(True, f'"{sentence}"', DESCRIPTION, True)
    return None


def takes(tool: JsonObject, pointer: str, language: Language) -> bool:
    """Whether the tool says that this argument is written in that language."""
    names = [part for part in split_pointer(pointer) if not part.isdigit()]
    name = names[-1] if names else ""
    own = " ".join([*words_of(name), *_descriptions(tool.get("inputSchema"), name)])
    if _LANGUAGES[language].search(own) or (language == "sql" and name.lower() == "where"):
        return True
    if language in ("template", "code") and (
        runs_commands(tool) or any(map(_WORKS_OUT.match, name_words(tool)))
    ):
        return True
    # Of a tool that renders templates, any text may be one. Not so a table's name in a SQL tool.
    sentences = SENTENCE_END.split(text_at(tool, "description"))
    word = re.escape(name)
    named = re.compile(rf"[`'\"]{word}[`'\"]|^\W*(?:param )?{word}(?: \(.*\))?:")
    about = (s for s in sentences if language == "template" or (name and named.search(s)))
    return any(map(_LANGUAGES[language].search, about))


def _options(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(command, [*command[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            yield name, value if equals else following


def _programs(text: str) -> tuple[str, ...]:
    """Nothing, unless all of the text is a closed list of names."""
    items = re.split(r"[,;]|\band\b", text) if re.search("[,;]", text) else text.split()
    entries = [item.strip(" .`'\"[]") for item in items if item.strip()]
    names = [entry.split()[0] if entry else "" for entry in entries]
    if all(_PROGRAM.fullmatch(name) and name.lower() not in _NO_PROGRAMS for name in names):
        return tuple(sorted(set(names)))
    return ()


def _sentences(tool: JsonObject) -> Iterator[str]:
    for text in (text_at(tool, "description"), *_descriptions(tool.get("inputSchema"))):
        yield from (sentence.strip() for sentence in SENTENCE_END.split(text))


def _descriptions(schema: Json, name: str | None = None, depth: int = 0) -> Iterator[str]:
    """Those of all parameters at any depth, or of those with this name."""
    if depth < _MAX_DEPTH and isinstance(schema, dict | list):
        for key, part in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if name in (None, key) and (text := text_at(part, "description")):
                yield text
            yield from _descriptions(part, name, depth + 1)
