"""Which of the values that the user supplied are secrets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from toolwitness.settings import Target
from toolwitness_sandbox.codec import to_data
from toolwitness_sandbox.markers import PATTERN as MARKER

# Only characters that leave a URL, a host name, a glob or JSON as it was.
PLACEHOLDER = re.compile(r"__MASKED_([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*)__")

_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|cookie|bearer|signature|authorization|apikey"
    r"|(?:key|auth|(?<![a-z])(?:pass|pwd|pw|pat|sig|session|dsn))s?(?![a-z])",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"(?:file|path|dir|url|uri|endpoint|host|mode|type|method|name|header|limit|ttl|tokens)$",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r"|x+|\*+|[01]|true|false|yes|no|on|off|none|null|dummy|fake|test|example|changeme|placeholder"
    r"|secret|password|token|key|admin|root|user|postgres|redis",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"-+(?:no|use|with|without|skip|enable|disable|require|allow)[-_]")
_SETTING_WORD = re.compile(r"[A-Za-z]?[a-z]{0,13}(?:[A-Z][a-z]{2,13}){0,3}|[A-Z]{1,12}|\w{1,5}")
_PATH = re.compile(r"(?:~|\.{1,2})?/[\w.@+ /:,-]*")
_URL = re.compile(
    r"[a-z][a-z0-9+.-]{0,30}://(?:(?P<user>[^/\s:@]*)(?::(?P<password>[^\s]*))?@)?"
    r"[^/\s?#@]*(?P<path>[^\s?#]*)(?P<query>\S*)",
    re.IGNORECASE,
)
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]+)["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|([^\s;&,"']+))""")
_SCHEME = re.compile(r"\b(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.+=~-]{20,}", re.ASCII)
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ISSUED = re.compile(r"(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|ntn|hf)[-_][\w-]{12,}")
_KEY_LINE = re.compile(r"(?:(?<=\n)|(?<=\\n))[A-Za-z0-9+/=]{16,}(?=\r?\n|\\n)")
_ENV_LINE = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?(.*?)["']?\s*(?:\s#.*)?$""", re.M)


@dataclass(frozen=True)
class Secret:
    name: str
    """Usable as the name of a variable."""
    value: str

    @property
    def placeholder(self) -> str:
        return f"__MASKED_{self.name}__"


Found = Iterator[tuple[str, str]]


def find_secrets(*targets: Target) -> list[Secret]:
    """Each has a name of its own."""
    found = [pair for target in targets for pair in _in_target(target)]
    # A diff shows a private key line by line.
    found += [(label, line) for label, value in found for line in _KEY_LINE.findall(value)]
    secrets: dict[str, Secret] = {}
    for label, value in found:
        known = _STAND_IN.fullmatch(value) or MARKER.search(value) or PLACEHOLDER.search(value)
        if not known and value not in secrets:
            secrets[value] = Secret(_free_name(label, {s.name for s in secrets.values()}), value)
    return list(secrets.values())


def masked_names(target: Target) -> list[str]:
    """The secrets that were masked in a stored target."""
    return list(dict.fromkeys(PLACEHOLDER.findall(str(to_data(target)))))


def _free_name(label: str, taken: set[str]) -> str:
    base = "_".join(re.findall("[A-Z0-9]+", label.upper()))
    if not base[:1].isalpha():
        base = f"SECRET_{base}".rstrip("_")
    names = (base if n == 1 else f"{base}_{n}" for n in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _looks_random(text: str) -> bool:
    if not _TOKEN.fullmatch(text):
        return bool(_ISSUED.fullmatch(text))
    runs = _RANDOM_RUN.findall(text)
    mixed = any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", run)) >= 3 for run in runs)
    return mixed or bool(_ISSUED.fullmatch(text))


def _is_made_of_words(value: str) -> bool:
    return all(map(_SETTING_WORD.fullmatch, re.split(r"[-_./,:*+~ ]", value)))


def _is_setting(value: str) -> bool:
    telling = re.search("secret|token|passw", value, re.IGNORECASE)
    return _is_made_of_words(value) and not telling and not _looks_random(value)


def _is_path(value: str) -> bool:
    # A base64 key can begin with a slash.
    return bool(_PATH.fullmatch(value)) and not _looks_random(value.split("/")[1])


def _in_target(target: Target) -> Found:
    for values in (target.env, target.headers, *_exposed_env_files(target)):
        for name, value in values.items():
            yield from _in_value(name, value)
    yield from _in_command(target.command)
    for url in filter(None, (target.url, target.http)):
        yield from _inside(url)


def _in_value(name: str, value: str) -> Found:
    """A variable or header is a secret unless it is plainly a setting, a path or an address."""
    value = value.strip()
    parts = list(_inside(value, name))
    if _SCHEME.fullmatch(value) or _URL.fullmatch(value):
        whole = False
    elif _names_a_secret(name):
        whole = not (_is_path(value) and _is_made_of_words(value))
    else:
        structured = value.startswith(("{", "[")) or re.match(r"--\w", value)
        whole = not (parts or structured or _is_path(value) or _is_setting(value))
    yield from [(name, value)] if whole else []
    yield from parts


def _in_command(command: Sequence[str]) -> Found:
    for before, word in pairwise(["", *command]):
        flag, equals, value = word.partition("=")
        if before.startswith("-") and "=" not in before and _names_a_secret(before):
            if not (word.startswith("-") or _SWITCH.match(before)):
                yield from _in_value(before, word)
        elif equals and before != "-c" and re.fullmatch(r"[\w.-]+", flag) and _names_a_secret(flag):
            yield from _in_value(flag, value)
        elif _looks_random(last := value or word) and not re.search(r"\.[a-z]{1,4}$", last):
            yield (flag if value else "ARGUMENT"), last
        else:
            yield from _inside(word)


def _inside(text: str, owner: str = "") -> Found:
    """Secrets within a URL, a header line, a connection string, JSON or a shell line."""
    for url in _URL.finditer(text):
        yield from _in_url(url, owner or "URL")
    for scheme in _SCHEME.finditer(text):
        yield owner or "TOKEN", scheme[1].rstrip("\"'},\\")
    rest = _URL.sub(lambda url: url["query"], _SCHEME.sub("", text))
    for name, *values in _PAIR.findall(re.sub(r"(--[\w-]+) +(?!-)", r"\1=", rest)):
        value = "".join(values)
        if (_names_a_secret(name) and not _is_path(value)) or _looks_random(value):
            yield from ((name, form) for form in (value, unquote(value)))


def _in_url(url: re.Match[str], owner: str) -> Found:
    if password := url["password"]:
        yield from ((f"{owner}_PASSWORD", form) for form in (password, unquote(password)))
    for part in (url["user"] or "", *url["path"].split("/")):
        if _looks_random(part):
            yield f"{owner}_TOKEN", part


def _exposed_env_files(target: Target) -> Iterator[dict[str, str]]:
    if not target.expose_credentials:
        return
    start = Path(target.directory)
    scripts = [(start / word).parent for word in target.command if "\0" not in word]
    folders = [start, *scripts, *(start / p for p in (*target.mounts, target.workspace or "."))]
    for folder in dict.fromkeys(folders):
        try:
            for file in sorted(folder.glob(".env*")):
                if file.is_file():
                    yield dict(_ENV_LINE.findall(file.read_text(errors="replace")))
        except OSError:
            continue
