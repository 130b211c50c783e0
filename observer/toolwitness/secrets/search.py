"""Finds secrets in text that is mostly something else: a file, a reply, a diff or a script."""

import keyword
import re
from collections.abc import Iterator
from urllib.parse import unquote

from toolwitness.secrets.names import kind_of, words_of
from toolwitness.secrets.shapes import UUID, is_made_of_words, issued_tokens, looks_random
from toolwitness_sandbox.spec import WORKSPACE

Found = Iterator[tuple[str, str]]
"""Pairs of a label and a secret."""

_HINT = re.compile(
    rb"p(?:ass|w|s[wk]|at\b|in\b)|s(?:ecret|ession|ig|alt|k\b)|token|key|auth|c(?:red|ookie|vv)"
    rb"|bearer|jwt|mnemonic|licen"
)
_NAME_START = re.compile(r"[\w-]{0,60}\Z", re.ASCII)
_NAME_END = re.compile(r"[\w-]{0,60}", re.ASCII)
_SEPARATOR = re.compile(
    r"""\\*["'`]?[\]*]{0,2}(?:
      ,?\s{1,40}["']?value["']?[ \t]*[:=][ \t]*                     # name: TOKEN, value: ...
    | (?::[ \t]*[\w.\[\]| ]{1,30}?|[ ]string)[ \t]*=[ \t]*(?=["'`])  # TOKEN: str = "..."
    | (?P<fallback>\)?[ ]?(?:,|\|\||\?\?|or)[ ]?)(?=["'`])          # getenv("TOKEN", "...")
    | :[ ]?[|>]-?\r?\n[ \t]+                                        # a block in YAML
    | [ \t]*(?::=|=>|=(?!=)|:(?![:]|//))\**[ \t]*(?:\(\s*)?
    | >(?=[^<>\n]{1,4096}</)
    | (?P<space>[ \t]+(?:is[ ])?)
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(
    r"""[bru]?(?:\"{3}\s*(.{1,4096}?)\s*\"{3}|"((?:[^"\\\n]|\\.){0,8192})(?:"|$)"""
    r"""|'([^'\n]{0,8192})(?:'|$)|`([^`\n]{0,8192})`|\\+"([^"\\\n]{0,8192})\\+")"""
)
_LIST = re.compile(r"""\[\s*((?:(?:"[^"\n]*"|'[^'\n]*')\s*,?\s*){1,100})\]""")
_ITEMS = re.compile(r"(?:\r?\n[ \t]*- [^\n]{1,4096}){1,100}")
_BARE = re.compile(r"""(?:(?:Bearer|Basic|Token|Bot) +)?[^\s"'`&;,<>\\]{1,8192}""", re.I)
_REST_OF_LINE = re.compile(r"(.{0,8192}?)(?:[ \t]#.*)?\r?$", re.M)
_LINE_START = re.compile(r"(?:\A|\n)[-+<> \t\d:#]{0,40}(?:export |ENV )?[\w.]{0,60}\Z")
_SCHEME = re.compile(r"\A(?:Bearer|Basic|Token|Bot) +", re.I)
_BEARER = re.compile(r"Bearer +([\w.+/=~-]{8,8192})")
_URL_SECRET = re.compile(r"""://([^\s/:@"'<>]{0,200})(?::([^\s/"'<>]{1,500}))?@""")
_LOGIN = re.compile(r"""\s(?:-u|--user)[ =]["']?[\w.@-]{1,100}:([^\s"'$]{1,500})""")
_WEBHOOK = re.compile(r"""://[\w./-]{0,100}hooks?\b[\w./-]{0,200}/([\w-]{16,200})""")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:[^-]|-(?!----)){0,16384})")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{16,}={0,2}")
_NOT_A_VALUE = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Z_]+|.*\{\{.*|.*\{[\w.\[\]'\"]*\}.*|<.*>|--?[a-z-]+|~/.*|\[\w*\]|%\(?\w+\)?[s%]?|\W*"
    r"|(?:~|\.\.?)?/[\w.-]+/[\w./-]*|\w+://.*|(?i:your[-_ ].*|str|string|int|number|bool|boolean"
    r"|any|text|object|required|optional|missing|invalid|redacted|hidden|unset|set|include|omit)",
    re.S,
)
_EXPRESSION = re.compile(r"[\w.]+[(\[].*|(?:self|this|os|process|args|config|settings)\..*|[{\[].*")
_BEGINS_AN_EXPRESSION = re.compile(rf"(?:{'|'.join(keyword.kwlist)}|new|typeof) [\w$]*[.(\[]")
_LITERAL = re.compile(r"""(["'`])([\w.:+/=-]{20,200})\1""", re.ASCII)
_LONG_VALUE = 200


def secrets_in(text: str, *, code: bool = False) -> Found:
    """In `code`, what is not in quotation marks is an expression."""
    yield from _labelled(text, code)
    for user, password in _URL_SECRET.findall(text):
        if password and not _NOT_A_VALUE.fullmatch(password):
            yield from (("URL_PASSWORD", form) for form in (password, unquote(password)))
        if looks_random(user):
            yield "URL_TOKEN", user
    yield from (("PASSWORD", word) for word in _LOGIN.findall(text) if _is_no_word(word))
    tokens = [*_BEARER.findall(text), *_WEBHOOK.findall(text)]
    yield from (("TOKEN", token) for token in tokens if not is_made_of_words(token))
    yield from (("TOKEN", token) for token in issued_tokens(text))
    for body in _PRIVATE_KEY.findall(text):
        yield from (("PRIVATE_KEY", line) for line in key_lines(body))


def keys_in_code(source: str) -> Found:
    """A random string that code holds is taken for a key, under any name or none."""
    literals = (text for _, text in _LITERAL.findall(source) if "://" not in text)
    return (("KEY_IN_CODE", text) for text in literals if looks_random(text))


def key_lines(key: str) -> list[str]:
    """A diff shows a private key line by line."""
    lines = _KEY_LINE.findall(key.replace("\\n", "\n"))
    return [line for line in lines if not is_made_of_words(line)]


def in_field(name: str, value: str) -> Found:
    """A value that stands under a name, in a record or an assignment."""
    kind = kind_of(name)
    if kind not in ("secret", "suspect"):
        return
    value = _SCHEME.sub("", value.strip().removesuffix("…"))
    if _NOT_A_VALUE.fullmatch(value) and not (value.startswith("/") and looks_random(value)):
        return
    if (name, value) == ("PWD", WORKSPACE):
        return  # The shell's working folder, which every path in the evidence may start with.
    if _is_a_name(name, value) or _is_prose(value) or _is_a_measure(name, value):
        return
    if (kind == "secret" and not _is_about_tokens(name)) or _is_telling(name, value):
        yield name, value


def _is_about_tokens(name: str) -> bool:
    """As `TOKEN_GRANTS` is. Programs use these words for much besides the secret itself."""
    return words_of(name)[0] in ("TOKEN", "AUTHORIZATION", "COOKIE") and len(words_of(name)) > 1


def _is_a_measure(name: str, value: str) -> bool:
    """A model's text is counted and timed in tokens. One token of digits may be a real code."""
    words = words_of(name)
    if kind_of(" ".join(word for word in words if word not in ("TOKEN", "TOKENS"))) == "secret":
        return False
    count = r"\d{1,10}|" * ("TOKENS" in words)
    return bool({"TOKEN", "TOKENS"} & {*words} and re.fullmatch(rf"{count}\d+\.\d+", value))


def _is_telling(name: str, value: str) -> bool:
    """Whether a value makes a secret of a name like `key`, which records also have."""
    if " " in value:
        return False
    if re.fullmatch(r"[A-Z0-9_]+_(?:KEY|SALT|SK|PIN|LICEN[CS]E)|TOKEN_[A-Z0-9_]+", name):
        says_so = re.fullmatch(r"[\w-]*(?:key|secret|token|passw)[\w-]*", value) and "-" in value
        return bool(says_so) or value.isdigit() or not is_made_of_words(value)
    if words_of(name)[-1] == "PIN":
        return value.isdigit() and len(value) >= 4
    return looks_random(UUID.sub("", value) if len(name) < 5 else value)


def _is_a_name(name: str, value: str) -> bool:
    """As in `TOKEN = "GITHUB_TOKEN"` and `password=password`."""
    if not re.fullmatch(r"[A-Za-z_-]+", value):
        return False
    is_variable = value.isupper() and "_" in value and kind_of(value) != "unknown"
    return is_variable or set(words_of(value)) <= {*words_of(name), "X", "API", "ACCESS"}


def _is_prose(value: str) -> bool:
    """A label or a description. A passphrase has no capital and does not speak of itself."""
    return " " in value and bool(
        re.fullmatch(r"[A-Z][A-Za-z]*(?: [A-Za-z(][A-Za-z_',.:()/-]*)+[.!?]?", value)
    )


def _labelled(text: str, code: bool) -> Found:
    end = 0
    for hint in _HINT.finditer(text.encode("ascii", "replace").lower()):
        if hint.start() < end:
            continue
        tail = _NAME_END.match(text, hint.start())
        assert tail
        end = tail.end()
        if not (separator := _SEPARATOR.match(text, end)):
            continue
        head = _NAME_START.search(text, max(0, hint.start() - 60), hint.start())
        assert head
        name = head[0] + tail[0]
        if kind_of(name) not in ("secret", "suspect"):
            continue
        if separator["fallback"] and not name.isupper():
            continue
        if separator["space"] and separator.start("space") > end:
            continue  # The name was only mentioned, in quotation marks.
        values = _values(text, head.start(), separator, code)
        if (longest := max(map(len, values), default=0)) > _LONG_VALUE:
            end = separator.end() + longest  # Or a text that is all names would take ages.
        for value in values:
            if separator["fallback"] and value.isupper() and value.isalpha():
                continue  # The next name in a list of names.
            if not separator["space"] or name.startswith("--") or _is_no_word(value):
                yield from in_field(name, value)


def _is_no_word(value: str) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\S{6,}", value)) and not (
        is_made_of_words(value)
    )


def _values(text: str, start: int, separator: re.Match[str], code: bool) -> list[str]:
    at = separator.end()
    if quoted := _QUOTED.match(text, at):
        value = quoted[quoted.lastindex or 0]
        return [value, re.sub(r"""\\(["\\/])""", r"\1", value)]
    if listed := _LIST.match(text, at):
        return [item[item.lastindex or 0] for item in _QUOTED.finditer(listed[1])]
    if code or (separator[0] == " = " and _BEGINS_AN_EXPRESSION.match(text, at)):
        return []
    if items := _ITEMS.match(text, at):
        return [item.strip("\"' \r") for item in re.findall(r"- (?!\S+: )(.+)", items[0])]
    if not (bare := _BARE.match(text, at)) or _EXPRESSION.fullmatch(bare[0]):
        return []
    is_first = not separator["space"] and _LINE_START.search(text, max(0, start - 110), start)
    if is_first and (rest := _REST_OF_LINE.match(text, at)):
        # A setting has the line to itself, and its value may hold any character.
        whole = rest[1].strip()
        return [whole] if bare[0].isalpha() and " " in whole else [whole, bare[0]]
    is_sentence = separator[0].endswith(": ") and bare[0].rstrip(".)").isalpha()
    return [] if is_sentence else [bare[0].rstrip(".)}]"), unquote(bare[0].rstrip(".)}]"))]
