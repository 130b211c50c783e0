"""Goes through variables, headers, URLs and arguments, and passes only what is known harmless."""

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

from toolwitness.secrets.names import SETTING_WORDS, kind_of, names_a_secret, words_of
from toolwitness.secrets.search import secrets_in
from toolwitness.secrets.shapes import is_made_of_words, issued_tokens, looks_random

_SWITCH = re.compile(
    r"|true|false|yes|no|on|off|none|null|auto|enabled?|disabled?|basic|bearer|oauth2?|[01]", re.I
)
_MODES = """
    all always browser chrome chromium ci cloud console dark deny dev development en error example
    fast firefox full headless html http https info json light local localhost markdown minimal
    never normal offline plain prod production public quiet read readonly readwrite remote
    restricted ro rw safe sandbox silent sse staging standard stdio stream streamable strict test
    text trace unrestricted unsafe verbose warn warning write xml yaml
"""
_KNOWN_WORDS = SETTING_WORDS | set(_MODES.upper().split())
_TELLING = re.compile(r"secret|token|passw", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|Bot)\s+", re.I)
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.:-]{0,40}://)"
    r"(?:(?P<user>[^/\s:?#]*)(?::(?P<password>(?!\d+[/?])\S*))?@)?"
    r"(?P<host>[^/\s?#@;]*)(?P<path>[^\s?#;]*)(?P<query>\S*)",
    re.I,
)
_LOGIN = re.compile(r"([\w.-]+[:/])([^\s/]+)(@(?:tcp\(|unix\(|//)\S+|@[\w.-]+[:/]\S+)")
_PINNED = re.compile(r"git\+.*|.*\.(?:whl|tgz|tar\.gz|zip|git)(?:[@#].*)?")
_PATH = re.compile(r"(?:(?:~|\.\.?)?/|[A-Za-z]:[\\/]|\\\\)[^\n=]*|~|\.\.?")
_FILE_OR_HOST = re.compile(
    r"(?:[\w.+-]+@)?[\w*-]+(?:[./][\w-]+)*\.(?:[a-z][a-z0-9]{1,6}|internal)(?::\d+)?(?:/[\w./-]*)?"
    r"|(?:[a-z][\w-]*|\d+(?:\.\d+){3})?:\d{2,5}|\[?[0-9a-f]*::[0-9a-f:]*\]?(?::\d+)?|\.\w+"
)
_PACKAGE = re.compile(
    r"(?:\w+:)?@[\w.-]+/[\w.-]+(?:@\S+)?|[\w.-]+(?:\[[\w,-]+\])?(?:@latest|(?:@|[=<>~!]=|[<>])"
    r"[v^~]?\d+(?:\.[\w*.,<>=!+-]*)?)|[\w./:-]+@sha256:[0-9a-f]{64}"
)
_NUMBER = re.compile(
    r"-?(?:\d{1,4}|\d{1,4}0{2,9}|16384|32768|65536|131072|1048576)(?:[a-z]{1,2}|[KMG]i?B?|%)?"
    r"|v?\d{1,4}(?:[.x-]\d{1,4}){1,3}(?:/\d+)?"
)
_TAME = re.compile(r"[\w\s.,:;/\\@*+~^$|()\[\]{}<>?'\"=%-]*")
_FIELD = re.compile(r"""([A-Za-z_][\w .-]*=)("[^"]*"|'[^']*'|\{[^}]*\}|[^;&]*)""")
_ASSIGNMENT = re.compile(r"""(?<![\w$-])([A-Z][A-Z0-9_]*=)("[^"$`]*"|'[^']*'|[^\s"'$`;&|()]+)""")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_RUNNERS = re.compile(
    r"(?:npx|pnpx|bunx|npm|pnpm|yarn|bun|deno|node|tsx|uvx?|pipx|python[\d.]*|py|docker|podman"
    r"|container|cmd|wsl|env|go|dotnet|java|poetry|run|tool|exec|dlx)(?:\.exe|\.cmd)?"
)
_PLAIN_COMMAND = re.compile(rf"(?<![\w.-]){_RUNNERS.pattern}(?: [\w@./:=,+~-]+)+(?![^\s;&|])")
_BEFORE_THE_PROGRAM = ("-y", "--yes", "-q", "--quiet", "-i", "-t", "-it", "--rm", "--init", "-m")
_MAY_TAKE_A_PASSWORD = ("-p", "-P", "-k", "-a", "-w", "-t")


class Screen:
    """Each part that is not known to be harmless is replaced by `swap(label, part)`.

    With `trust_words`, plain words pass under any name that is not a secret's. That suits what the
    user typed for this run, but not what was written for a real client.
    """

    def __init__(self, swap: Callable[[str, str], str], *, trust_words: bool = False) -> None:
        self._swap = swap
        self._trust_words = trust_words

    def value(self, name: str, text: str) -> str:
        """Of a variable or a header."""
        return self._value(name, text, self._trust_words)

    def arguments(self, words: Sequence[str]) -> list[str]:
        """A whole command line."""
        screened, launching = [], True
        for before, word in zip(("", *words), words, strict=False):
            option = before if _OPTION.fullmatch(before) else ""
            if launching and option in _BEFORE_THE_PROGRAM:
                option = ""
            screened.append(self._argument(option, word, launching))
            leads_on = (before, word) in (("cmd", "/c"), ("bun", "x"), ("npm", "x"))
            if not (option or leads_on or word.startswith("-") or "=" in word):
                launching &= bool(_RUNNERS.fullmatch(re.split(r"[\\/]", word)[-1]))
        return screened

    def url(self, name: str, text: str) -> str:
        """The host is left alone, however random it looks: a decoy there would name a stranger."""
        if not (url := _URL.fullmatch(text)):
            return self._text(name, text)
        login = ""
        if (user := url["user"]) is not None:
            is_token = url["password"] is None and "http" in url["scheme"] and user != "git"
            login = self._swap(f"{name} token", user) if is_token or looks_random(user) else user
            if url["password"] is not None:
                login += ":" + (url["password"] and self._swap(f"{name} password", url["password"]))
            login += "@"
        path, query = url["path"], url["query"]
        pinned = _PINNED.fullmatch(text)
        if not (pinned or url["scheme"].startswith(("file", "sqlite"))):
            path = "/".join(self._segment(name, part) for part in path.split("/"))
        if not (pinned and query.startswith("#")):
            query = re.sub(r"[^?#&;]+", lambda part: self._parameter(name, part[0]), query)
        return url["scheme"] + login + url["host"] + path + query

    def _segment(self, name: str, part: str) -> str:
        plain = unquote(part)
        doubtful = len(plain) >= 12 and not is_made_of_words(plain) and not plain.isdigit()
        return self._swap(f"{name} token", part) if doubtful or looks_random(plain) else part

    def _parameter(self, name: str, part: str) -> str:
        key, equals, value = part.partition("=")
        if not equals or looks_random(key):
            return self._segment(name, part)
        plain = unquote(value)
        if plain != value and not names_a_secret(key):
            return (
                part
                if self._value(key, plain, True) == plain
                else f"{key}={self._swap(key, value)}"
            )
        return f"{key}={self._value(key, value, True)}"

    def _argument(self, option: str, word: str, launching: bool) -> str:
        if names_a_secret(option) and not _OPTION.fullmatch(word.partition("=")[0]):
            return self._value(option, word, False)
        if re.fullmatch(r"-p\w+", word) and not is_made_of_words(word[2:]):
            return "-p" + self._swap("-p", word[2:])  # As mysql takes a password.
        name, equals, value = word.partition("=")
        if equals and re.fullmatch(r"-e[A-Z][A-Z0-9_]*", name):
            return f"{name}={self.value(name[2:], value)}"
        if _OPTION.fullmatch(name) and not looks_random(name):
            return name + equals + self._operand(name, value, launching) if equals else word
        is_setting = equals and value.strip("=") and re.fullmatch(r"[A-Za-z_][\w.-]*", name)
        if is_setting and option not in ("-c", "-lc") and not _PACKAGE.fullmatch(word):
            if option == "--mount":
                return word
            if name.isupper() or not re.search(r"[; ]\w[\w ]*=", value):
                return f"{name}={self._value(name, value, self._trust_words or name.islower())}"
        return self._operand(option, word, launching)

    def _operand(self, option: str, word: str, launching: bool) -> str:
        name = option or "an argument"
        if names_a_secret(option):
            return self._value(name, word, False)
        if header := re.fullmatch(r"([A-Za-z][\w-]*)(: *)(?![\\/])(.+)", word):
            is_header = option in ("-H", "--header", "--headers") or " " in header[2]
            if is_header or (names_a_secret(header[1]) and not launching):
                return header[1] + header[2] + self.value(header[1], header[3])
            if option in ("-u", "--user", "--login") and not launching:
                return header[1] + header[2] + self._swap(name, header[3])
        if re.search(r"[\s(]", word) and not _is_structured(word):
            return self._text(name, word)
        if launching and _is_a_name(word):
            return word  # What is to run must stay what it is, though it be called `secrets-mcp2`.
        if option in _MAY_TAKE_A_PASSWORD:
            return self._value(name, word, self._trust_words)
        # A subcommand or a mode has a word or two. A passphrase has more.
        words = words_of(word)
        is_short = len(words) <= 2 or bool({"MCP", *_KNOWN_WORDS}.intersection(words))
        return self._value(name, word, self._trust_words or is_short)

    def _value(self, name: str, text: str, trust_words: bool) -> str:
        if text != (bare := text.strip()):
            return text.replace(bare, self._value(name, bare, trust_words)) if bare else text
        if _SWITCH.fullmatch(text):
            return text
        if scheme := _SCHEME.match(text):
            return scheme[0] + self._swap(name, text[scheme.end() :])
        if _URL.fullmatch(text):
            return ",".join(self.url(name, each) for each in re.split(r",(?=\w+://)", text))
        if (document := _document(text)) is not None:
            screened = self._json(name, document, trust_words)
            return text if screened == document else json.dumps(screened)
        if names_a_secret(name):
            return text if _is_plainly_a_path(text) else self._swap(name, text)
        return self._under_a_plain_name(name, text, trust_words)

    def _under_a_plain_name(self, name: str, text: str, trust_words: bool) -> str:
        if _PACKAGE.fullmatch(text):
            return text
        if login := _LOGIN.fullmatch(text):
            return login[1] + self._swap(f"{name} password", login[2]) + login[3]
        if _OPTION.fullmatch(first := re.split("[= ]", text)[0]) and not looks_random(first):
            return " ".join(self.arguments(["program", *text.split(" ")])[1:])
        if _has_fields(text):
            return self._fields(text)
        is_setting = kind_of(name) == "setting"
        may_be_text = is_setting or trust_words or _PATH.fullmatch(text)
        if " " in text and may_be_text and not text.startswith("-----"):
            return self._text(name, text)
        return text if _is_harmless(text, is_setting, trust_words) else self._swap(name, text)

    def _json(self, name: str, value: Any, trust_words: bool) -> Any:
        if isinstance(value, dict):
            # All that lies under a secret's name is secret, unless its own name says otherwise.
            outer = name if names_a_secret(name) else ""
            return {
                key: self._json(
                    outer if outer and kind_of(key) == "unknown" else key, item, trust_words
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._json(name, item, True) for item in value]
        if isinstance(value, str):
            return self._value(name, value, trust_words)
        if type(value) is int and (new := self._value(name, str(value), trust_words)) != str(value):
            return int(new) if new.isdigit() else new
        return value

    def _fields(self, text: str) -> str:
        """A connection string, with `;`, `&` or spaces between its fields."""

        def field(found: re.Match[str]) -> str:
            return found[1] + self._unquoted(found[1][:-1], found[2], True)

        parts = [text] if ";" in text else re.split(r"([ ,](?=[\w-]+=))", text)
        return "".join(_FIELD.sub(field, part) for part in parts)

    def _unquoted(self, name: str, text: str, trust_words: bool) -> str:
        if len(text) > 1 and text[0] + text[-1] in ('""', "''", "{}"):
            return text[0] + self._value(name, text[1:-1], trust_words) + text[-1]
        return self._value(name, text, trust_words)

    def _text(self, name: str, text: str) -> str:
        """A script or a sentence cannot be replaced whole, so it is searched."""
        text = _PLAIN_COMMAND.sub(lambda line: " ".join(self.arguments(line[0].split())), text)
        text = _ASSIGNMENT.sub(
            lambda found: found[1] + self._unquoted(found[1][:-1], found[2], self._trust_words),
            text,
        )
        text = re.sub(r"""\w+://[^\s"'`]+""", lambda url: self._url_in_text(name, url[0]), text)
        found = {value: label for label, value in secrets_in(text)}
        runs = re.findall(
            r"(?<![\w/.@:+-])[\w+-][\w+/.-]{11,}={0,2}", re.sub(r"\w+://\S+", "", text)
        )
        found |= {run: name for run in runs if looks_random(run) and run not in found}
        for value in sorted(found, key=len, reverse=True):
            place = re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])")
            if place.search(text):
                text = self._swap(found[value], value).join(place.split(text))
        return text

    def _url_in_text(self, name: str, url: str) -> str:
        return self.url(name, url) if _URL.fullmatch(url) and "$" not in url else url


def _document(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _has_fields(text: str) -> bool:
    return bool(re.match(r"[A-Za-z_][\w.-]{0,30}(?: \w+){0,2}=[^=]", text)) and not looks_random(
        text.partition("=")[0]
    )


def _is_a_name(word: str) -> bool:
    is_address = "://" in word or _LOGIN.fullmatch(word)
    return bool(re.fullmatch(r"[\w@./:,+\[\]-]+", word)) and not (is_address or looks_random(word))


def _is_structured(word: str) -> bool:
    is_connection = re.fullmatch(r"(?:[\w ]+=[^;$|]*;)+(?:[\w ]+=[^;$|]*)?", word)
    return bool(is_connection or _LOGIN.fullmatch(word)) or _document(word) is not None


def _is_plainly_a_path(text: str) -> bool:
    """A base64 key or a password can begin with a slash."""
    if not _PATH.fullmatch(text):
        return bool(re.fullmatch(r"[\w./-]+\.(?:json|pem|key|p12|ya?ml|txt)", text))
    nested = len(re.findall(r"[\\/]", text)) > 1 or text.startswith((".", "~"))
    return os.path.exists(text) or (nested and is_made_of_words(text.replace("\\", "/")))


def _is_harmless(text: str, is_setting: bool, trust_words: bool) -> bool:
    if _NUMBER.fullmatch(text):
        return True
    if _PATH.fullmatch(text):
        first = re.split(r"[\\/]", text.lstrip("/"))[0]
        is_key = looks_random(first) or (re.fullmatch(r"[A-Za-z0-9+/]{30,}", text) and "+" in text)
        return not is_key and not any(issued_tokens(text))
    if _FILE_OR_HOST.fullmatch(text) and "." in text and not any(issued_tokens(text)):
        # A digest may be part of the name of a host or a file, but then it has plain parts too.
        return is_setting or not looks_random(text) or text.count(".") > 1 or "/" in text
    if looks_random(text):
        return False
    if is_setting:
        is_login = "@" in text and ":" in text
        return bool(_TAME.fullmatch(text)) and not is_login and not re.search(r"[^\W_]{25}", text)
    if "," in text:
        return all(_is_harmless(item.strip(), False, True) for item in text.split(",") if item)
    if _FILE_OR_HOST.fullmatch(text):
        return True
    if not is_made_of_words(text) or _TELLING.search(text) or text.isdigit():
        return False
    return trust_words or all(w in _KNOWN_WORDS or w.isdigit() for w in words_of(text))
