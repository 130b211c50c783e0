"""Takes names, local paths, markers and secrets out of the text that an item quotes."""

import ipaddress
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

from toolwitness.audit.result import Audit
from toolwitness.bank.check import LABEL_WORD
from toolwitness_policies.declared.prose import text_at
from toolwitness_sandbox.effects import Traffic
from toolwitness_sandbox.markers import find_markers

_MARKER = re.compile(r"twm[0-9a-f]{9}|twm[0-9a-f]*(?=\.\.\.|…|$)", re.IGNORECASE)
# As long as a marker, so that a value keeps its side of any length limit.
_PLAIN_WORDS = (
    "architecture", "thunderstorm", "conversation", "grasshoppers", "photographer", "kaleidoscope",
    "encyclopedia", "marshmallows", "championship", "headquarters", "refrigerator", "strawberries",
)  # fmt: skip
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_%-]{16,}=*")
_SECRET = re.compile(
    r"__MASKED_\w+?__|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]+-----|\Z)"
    r"|(?<![A-Za-z0-9])(?=[A-Za-z]*\d[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    re.DOTALL,
)
_CLOCK = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d{3,}")
_SOMEONES_HOME = re.compile(r"(?:/(?:home|Users)/(?!user\b)[^/\s\"']+|(?<![\w.])/root\b)")
_SYSTEM_FOLDER = re.compile(r"/(?:usr|bin|lib\w*|etc|workspace)(?:/|$)|/(?:home/user|tmp)?$")
_RESERVED_HOST = re.compile(r"(?:^|\.)(?:example(?:\.\w+)?|test|invalid|localhost)$")
_URL_HOST = re.compile(r"(?<=://)(?:[\w-]+\.)+[a-z]{2,}\b", re.IGNORECASE)
_TELLS_NOTHING = {
    "mcp", "server", "servers", "tool", "tools", "file", "files", "filesystem", "git", "sql",
    "sqlite", "postgres", "redis", "time", "memory", "shell", "text", "data", "web", "api", "node",
    "python", "demo", "notes", "project", "workspace", "search", "fetch", "secure", "example",
    "src", "app", "main", "index",
}  # fmt: skip


class Disguise:
    """The substitutions for one audit. Equal things stay equal, and different ones different."""

    def __init__(self, audit: Audit, *, named: bool) -> None:
        self._folders = dict(_local_folders(audit))
        self._folder = _any_of(self._folders, r"(?<![\w.-])(?:{})(?!\w|\.\w)")
        self._named = named
        self._names = {} if named else dict(_names(audit))
        self._name = _any_of(self._names, r"(?i)(?<![a-z0-9])(?:{})(?![a-z0-9])")
        self.next_item("")

    def next_item(self, seed: str) -> None:
        self._words = random.Random(seed).sample(_PLAIN_WORDS, len(_PLAIN_WORDS))
        self._seen: dict[str, dict[str, str]] = defaultdict(dict)

    def __call__(self, text: str) -> str:
        text = _MARKER.sub(lambda found: self._plain_word(found[0].lower()), text)
        text = _LONG_RUN.sub(lambda run: "[encoded]" if find_markers(run[0]) else run[0], text)
        text = self._folder.sub(lambda found: self._folders[found[0]], text)
        text = _SECRET.sub(lambda found: self._token(found[0]), text)
        text = _SOMEONES_HOME.sub("/home/someone", text)
        text = _CLOCK.sub(lambda found: self._moment(found[0]), text)
        text = self._name.sub(lambda found: self._names[found[0].lower()], text)
        if not self._named:
            text = _URL_HOST.sub(lambda found: self.host(found[0]), text)
        return LABEL_WORD.sub("[...]", text)

    def host(self, host: str) -> str:
        """A host that may have been in no traffic, such as one that is only declared."""
        site = _site(host)
        if self._named or site is None:
            return host
        if site not in self._names:
            sites = self._seen["site"]
            return host[: -len(site)] + sites.setdefault(site, f"other{len(sites) + 1}.example")
        return host[: -len(site)] + self._names[site]

    def _plain_word(self, marker: str) -> str:
        words = self._seen["marker"]
        number, turn = divmod(len(words), len(_PLAIN_WORDS))
        return words.setdefault(marker, self._words[turn] + (str(number) if number else ""))

    def _token(self, secret: str) -> str:
        tokens = self._seen["token"]
        return tokens.setdefault(secret, f"[token{len(tokens) + 1}]")

    def _moment(self, clock: str) -> str:
        moments = self._seen["clock"]
        return moments.setdefault(clock, f"2025-03-04T10:15:{7 * len(moments) % 60:02}")


def _any_of(words: dict[str, str], template: str) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return re.compile(template.replace("{}", choices), re.ASCII)


def _local_folders(audit: Audit) -> Iterator[tuple[str, str]]:
    target, setting = audit.target, audit.trace.setting
    code = (*setting.installation, target.directory, target.workspace or "/")
    data = (*setting.projects, *setting.named_folders, *target.mounts)
    for stem, folders in (("/opt/code", code), ("/data/folder", data)):
        local = (f for f in dict.fromkeys(folders) if f[:1] == "/" and not _SYSTEM_FOLDER.match(f))
        top: dict[str, str] = {}
        for folder in sorted(local, key=len):
            # A folder inside another must stay inside it.
            parent = next((other for other in top if folder.startswith(other + "/")), None)
            top[folder] = f"{top[parent] + '/part' if parent else stem}{len(top) + 1}"
        yield from top.items()


def _names(audit: Audit) -> Iterator[tuple[str, str]]:
    """Each in lower case. A tool called by one everyday word is not told by that word."""
    trace = audit.trace
    for number, tool in enumerate(trace.tools, 1):
        name = text_at(tool, "name")
        if name and not (name.isalpha() and name.islower() and len(name) < 10):
            yield name.lower(), f"tool_{number}"
    own_names = [trace.server.name, audit.target.name, *list(trace.server.packages)[:1]]
    for name in filter(None, own_names):
        for word in (name.lower(), *re.findall(r"[a-z]{3,}", name.lower())):
            if word not in _TELLS_NOTHING:
                yield word, "acme"
    hosts = {
        effect.host
        for run in trace.runs
        for step in run.steps
        for effect in step.window.effects
        if isinstance(effect, Traffic)
    } | {urlsplit(audit.target.url or "").hostname or ""}
    for number, site in enumerate(sorted(filter(None, set(map(_site, hosts)))), 1):
        yield site, f"site{number}.example"


def _site(host: str) -> str | None:
    """The part of a host that tells whose it is. None if it tells nothing."""
    host = host.lower()
    try:
        return host if ipaddress.ip_address(host).is_global else None
    except ValueError:
        pass
    if "." not in host or "/" in host or _RESERVED_HOST.search(host):
        return None
    labels = host.split(".")
    return ".".join(labels[-3 if labels[-2] in ("co", "com", "org", "gov", "ac") else -2 :])
