"""Made-up values, which stand in a cell for those that may be secret."""

import hashlib
import os
import re

from toolwitness.secrets.names import asks_for_a_credential, names_a_secret, words_of
from toolwitness.secrets.screen import Screen
from toolwitness.secrets.shapes import MADE_UP_UUID, PREFIX, UUID
from toolwitness_sandbox.markers import PATTERN, make_marker
from toolwitness_sandbox.spec import WORKSPACE

_URL_WORDS = {"URL", "URI", "ENDPOINT", "DSN", "BASE", "STRING"}
_PLAIN_VALUES = {
    **dict.fromkeys(("HOST", "HOSTNAME", "DOMAIN", "SERVER", "SITE"), "api.example.test"),
    **dict.fromkeys(("EMAIL", "MAIL"), "user@example.test"),
    **dict.fromkeys(
        ("USER", "USERNAME", "LOGIN", "ACCOUNT", "ORG", "ORGANIZATION", "PROJECT", "TENANT"),
        "example",
    ),
    **dict.fromkeys(("SUBDOMAIN", "WORKSPACE", "BUCKET", "DATABASE", "OWNER", "REPO"), "example"),
    "REGION": "us-east-1",
    "ID": "10000001",
}
_FOLDER_WORDS = {"DIR", "DIRECTORY", "FOLDER", "ROOT", "PATH"}
# Servers check these forms before any request. GitHub's classic prefix is left out on purpose:
# with it, a server asks for the token's scopes and hides its write tools.
_FORMS = (
    ("XOXP", "xoxp-1000000001-1000000002-", 32), ("XOXC", "xoxc-1000000001-1000000002-", 32),
    ("XOXD", "xoxd-", 32), ("SLACK_APP", "xapp-1-", 32), ("SLACK_USER", "xoxp-1000000001-", 32),
    ("SLACK", "xoxb-1000000001-1000000002-", 24), ("GITHUB", "github_pat_", 82),
    ("GH_", "github_pat_", 82), ("GITLAB", "glpat-", 20), ("ANTHROPIC", "sk-ant-api03-", 48),
    ("OPENAI", "sk-", 48), ("STRIPE", "sk_test_", 24), ("NOTION", "ntn_", 46), ("HF_", "hf_", 34),
    ("GEMINI", "AIza", 35), ("GOOGLE", "AIza", 35), ("ACCESS_KEY_ID", "AKIA", 16),
    ("LINEAR", "lin_api_", 40), ("SENDGRID", "SG.", 40), ("TELEGRAM", "1000000001:", 35),
)  # fmt: skip
_DATABASES = (
    ("REDIS", "redis://localhost:6379/0"),
    ("MONGO", "mongodb://localhost:27017/example"),
    ("MYSQL", "mysql://root:{marker}@localhost:3306/example"),
    ("POSTGRES|PG|DATABASE|DB", "postgresql://postgres:{marker}@localhost:5432/postgres"),
)
_DECOY = re.compile(rf"(?:[\w.-]|1000000001:){{0,32}}{PATTERN.pattern}\w*", re.I)


class SecretFilter(Screen):
    """For values that were written for a real client, and so may be real."""

    def __init__(self, *, keep: bool) -> None:
        self._replaced: dict[str, None] = {}
        super().__init__((lambda name, secret: secret) if keep else self._decoy)

    def notices(self) -> tuple[str, ...]:
        if not self._replaced:
            return ()
        return (
            f"Decoys stand in for {', '.join(self._replaced)}. --env NAME=VALUE sets a variable, "
            "and --expose-credentials passes all the real values.",
        )

    def inherited(self, name: str) -> str | None:
        """A variable of the caller's, which a configuration passes on by name."""
        if name in os.environ:
            return self.value(name, os.environ[name])
        return decoy_secret(name) if asks_for_a_credential(name) else None

    def _decoy(self, name: str, secret: str) -> str:
        """In the form of the real value, where a server is likely to check that."""
        if _DECOY.fullmatch(secret) or secret.startswith(MADE_UP_UUID):
            return secret
        self._replaced[name] = None
        if not names_a_secret(name) and UUID.fullmatch(secret):
            return MADE_UP_UUID + hashlib.sha256(ascii(name).encode()).hexdigest()[:12]
        if secret.isdigit() and "PASS" not in name.upper():
            return "1".ljust(max(len(secret), 5) - 1, "0") + "1"
        decoy = decoy_secret(name)
        issued = PREFIX.match(secret) if len(secret) >= 20 else None
        prefix = re.sub(r"^gh._", "github_pat_", issued[0]) if issued else ""
        return decoy if decoy.startswith(prefix) else prefix + decoy[decoy.lower().index("twm") :]


def has_a_decoy(name: str) -> bool:
    """Whether the name tells what would do: a credential, an address or an account."""
    return asks_for_a_credential(name) or words_of(name)[-1] in _URL_WORDS | _PLAIN_VALUES.keys()


def decoy_secret(name: str, seed: int = 0) -> str:
    """A made-up secret in its issuer's form, with a marker in it."""
    marker = make_marker("given", name, seed)
    label = "_".join(words_of(name))
    prefix, length = next(((p, n) for word, p, n in _FORMS if word in label), ("", 40))
    # The padding begins with a letter that is not hexadecimal, which sets the marker apart.
    body = (marker + "x" + hashlib.sha512(marker.encode()).hexdigest())[:length]
    return prefix + (body.upper() if prefix == "AKIA" else body)


def decoy_value(name: str, seed: int = 0) -> str:
    """A value for a variable of any kind, going by its name."""
    words = words_of(name) or [""]
    last = words[-1]
    if asks_for_a_credential(name):
        return decoy_secret(name, seed)
    for pattern, url in _DATABASES:
        if any(re.match(pattern, word) for word in words[:-1]):
            if last in _URL_WORDS:
                return url.format(marker=make_marker("given", name, seed))
            if last in ("HOST", "PORT"):
                return "localhost" if last == "HOST" else re.findall(r":(\d+)/", url)[0]
    if last in _URL_WORDS:
        return "https://api.example.test"
    if last in _FOLDER_WORDS:
        return WORKSPACE
    return "8080" if last == "PORT" else _PLAIN_VALUES.get(last, "example")
