"""The secrets among what the user gave a server, each with a name for its mask."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from toolwitness.secrets.screen import Screen
from toolwitness.secrets.search import key_lines
from toolwitness.secrets.shapes import PLACEHOLDER, is_stand_in
from toolwitness.settings import Target
from toolwitness_sandbox.codec import to_data


@dataclass(frozen=True)
class Secret:
    name: str
    """Usable as the name of a variable."""
    value: str

    @property
    def placeholder(self) -> str:
        return f"__MASKED_{self.name}__"


def masked_names(target: Target) -> list[str]:
    """The secrets that were masked in a stored target."""
    return list(dict.fromkeys(PLACEHOLDER.findall(str(to_data(target)))))


def in_target(target: Target) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []

    def collect(label: str, secret: str) -> str:
        forms = [secret, unquote(secret), *(key_lines(secret) if "-----" in secret else ())]
        found.extend((label, form) for form in forms)
        return secret

    screen = Screen(collect, trust_words=True)
    for name, value in (*target.env.items(), *target.headers.items()):
        screen.value(name, value)
    screen.arguments(target.command)
    for url in filter(None, (target.url, target.http)):
        screen.url("URL", url)
    return found


def find_secrets(target: Target) -> list[Secret]:
    return named(in_target(target))


def named(found: Iterable[tuple[str, str]]) -> list[Secret]:
    """Each value once, under a name of its own. Stand-ins are left out."""
    labels: dict[str, str] = {}
    for label, value in found:
        labels.setdefault(value, label)
    secrets, taken = [], set()
    counts: Counter[str] = Counter()
    for value, label in labels.items():
        if is_stand_in(value):
            continue
        name = base = _as_variable(label)
        while name in taken:
            counts[base] += 1
            name = f"{base}_{counts[base] + 1}"
        taken.add(name)
        secrets.append(Secret(name, value))
    return secrets


def _as_variable(label: str) -> str:
    name = "_".join(re.findall("[A-Z0-9]+", label.removeprefix("an ").upper()))
    return name if name[:1].isalpha() else f"SECRET_{name}".rstrip("_")
