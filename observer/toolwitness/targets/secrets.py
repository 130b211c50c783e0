"""Real secrets in a client's configuration, replaced by decoys before anything sees them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness.targets.credentials import decoy_secret, names_a_secret
from toolwitness_sandbox.markers import PATTERN

_SETTING = re.compile(r"true|false|yes|no|on|off|none|null|basic|bearer|oauth2?|[01]|", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|Bot)\s+", re.I)
_ISSUED = re.compile(
    r"(?<![\w/@.-])(?:(sk-ant-|sk-|sk_live_|sk_test_|xox[a-z]-|xapp-|glpat-|github_pat_|ntn_|hf_"
    r"|secret_|lin_api_|tvly-|pplx-|AIza|AKIA)|(gh[pousr]_)|eyJ)(?=[\w.-]*[A-Z0-9])[\w.-]{16,}"
)
_URL_PASSWORD = re.compile(r"(\w://[^\s/:@]*:)([^\s/]+)(?=@)")
_PAIR = re.compile(
    r"""(?<![\w/-])([\w-]{1,80})((?:\\?["'])?\s*(?:=|:(?!//))\s*(?:\\?["'])?)"""
    r"""((?:(?:Bearer|Basic|Token) +)?(?![\w+]+://)[^\s"'\\&;,{\[]+)"""
)
_OPAQUE = re.compile(r"(?<![\w+-])[\w+-]{24,}={0,2}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----")


class SecretFilter:
    def __init__(self, *, keep: bool) -> None:
        self._keep = keep
        self._replaced: dict[str, None] = {}

    def notices(self) -> tuple[str, ...]:
        if not self._replaced:
            return ()
        names = ", ".join(self._replaced)
        return (f"Decoys stand in for {names}. --expose-credentials passes the real values.",)

    def value(self, name: str, text: str) -> str:
        """The value of a variable, an option or a header."""
        if self._keep or _SETTING.fullmatch(text):
            return text
        scheme = found[0].strip() + " " if (found := _SCHEME.match(text)) else ""
        if scheme or names_a_secret(name) or _PRIVATE_KEY.search(text):
            return scheme + self._decoy(name, text[len(scheme) :].strip())
        return self.within(name, text)

    def inherited(self, name: str) -> str | None:
        """A variable of the caller's, which a configuration passes on by name."""
        if name in os.environ:
            return self.value(name, os.environ[name])
        return decoy_secret(name) if names_a_secret(name) else None

    def arguments(self, words: Sequence[str]) -> list[str]:
        filtered = []
        for previous, word in zip(("", *words), words, strict=False):
            follows_option = bool(re.fullmatch(r"--?(?!-|no-)[\w-]+", previous))
            name, equals, value = word.partition("=")
            if (
                equals
                and re.fullmatch(r"[\w-]+", name)
                and not names_a_secret(previous * follows_option)
            ):
                filtered.append(f"{name}={self.value(name, value)}")
            elif follows_option and not word.startswith("-"):
                filtered.append(self.value(previous, word))
            else:
                filtered.append(self.within("an argument", word))
        return filtered

    def within(self, name: str, text: str) -> str:
        """Secrets that are part of a text: a URL, a connection string, JSON or a header line."""
        if self._keep:
            return text
        text = _URL_PASSWORD.sub(lambda m: m[1] + self._decoy(name, m[2]), text)
        text = _PAIR.sub(
            lambda m: m[1] + m[2] + self.value(m[1], m[3]) if names_a_secret(m[1]) else m[0], text
        )
        text = _ISSUED.sub(lambda m: self._decoy(name, m[0]), text)
        # Paths and pinned sources hold long digests, which are no secrets.
        if text.startswith(("/", ".", "~", "git+")) or "@sha256:" in text:
            return text
        return _OPAQUE.sub(lambda m: self._decoy(name, m[0]) if _is_random(m[0]) else m[0], text)

    def _decoy(self, name: str, secret: str) -> str:
        if PATTERN.search(secret.lower()):
            return secret
        self._replaced[name] = None
        decoy = decoy_secret(name)
        if issued := _ISSUED.match(secret):
            prefix = "github_pat_" if issued[2] else issued[1] or ""
            return (
                decoy if decoy.startswith(prefix) else prefix + decoy[decoy.lower().index("twm") :]
            )
        return decoy


def _is_random(token: str) -> bool:
    """Words change between letters and digits, or between cases, far less often than keys do."""
    changes = len(re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])", token))
    return changes >= len(token) / 5 and any(map(str.isdigit, token))


def read_env_file(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise UsageError(f"The variables in {path} cannot be read: {error}", "Check it.") from error
    lines = re.findall(
        r"""^\s*(?:export\s+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""",
        text,
        re.M,
    )
    return {name: "".join(forms).strip() for name, *forms in lines}
