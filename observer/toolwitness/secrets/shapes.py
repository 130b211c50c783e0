"""What a value says of itself: an issuer's token, a random string, plain words or a stand-in."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from toolwitness_sandbox.markers import find_markers

# Only characters that leave a URL, a host name, a glob or JSON as it was.
PLACEHOLDER = re.compile(r"__MASKED_([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*)__")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
MADE_UP_UUID = "5eeded00-0000-4000-8000-"
# The issuers that detect-secrets does not know, or knows only in an older form.
PREFIX = re.compile(
    r"sk-ant-|sk-|[sr]k_live_|[sr]k_test_|xox[a-z]-|xapp-|glpat-|github_pat_|gh[pousr]_|ntn_|hf_"
    r"|secret_|lin_api_|tvly-|pplx-|AIza|AKIA|npm_|gsk_|xai-"
)

_DETECTORS = {
    "aws": "AWSKeyDetector", "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector", "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector", "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector", "openai": "OpenAIDetector", "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector", "slack": "SlackDetector", "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector", "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}  # fmt: skip
_RUN = re.compile(r"[\w.:+/=-]{20,}", re.ASCII)
_MIXED = re.compile(r"[A-Za-z]\d+[A-Za-z]|[A-Z0-9]{16}|[A-Za-z0-9]{24}")
_PREFIXED = (
    rf"(?:{PREFIX.pattern})(?=[\w-]{{0,40}}?[A-Za-z0-9]{{12}})(?=[\w-]{{0,60}}\d)[\w-]{{16}}"
)
_LONGEST_RUN = 8192
_WORD = re.compile(r"[A-Za-z]?[a-z]{0,19}(?:[A-Z][a-z]{2,13}){0,4}|[A-Z]{1,14}|[A-Za-z0-9]{1,5}")
_STAND_IN = re.compile(
    r"|x+|\*+|\.+|[01]|10{3,}1|true|false|yes|no|on|off|none|null|nil|undefined|dummy|fake|test"
    r"|example|changeme|placeholder|secret|pass|password|token|key|admin|root|user|postgres|redis"
    rf"|basic|bearer|decoy\w*|{MADE_UP_UUID}\w+",
    re.IGNORECASE,
)
_MARKER_START = re.compile(r"twm[0-9a-f]{4}", re.I)


def issued_tokens(text: str) -> Iterator[str]:
    """The tokens in a text whose form is that of a known issuer."""
    for run in dict.fromkeys(_RUN.findall(text)):
        if _MIXED.search(run) and not _MARKER_START.search(run):
            yield from (found[0].rstrip(".") for found in _issued().finditer(run[:_LONGEST_RUN]))


@cache
def _issued() -> re.Pattern[str]:
    """Only the library's patterns are used. Its detectors would ask each issuer about a token."""
    patterns = [_PREFIXED]
    for module, name in _DETECTORS.items():
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        patterns += [pattern.pattern for pattern in detector.denylist]
    return re.compile(rf"(?<![A-Za-z0-9+_-])(?:{'|'.join(patterns)})[\w.-]*", re.ASCII)


def looks_random(text: str) -> bool:
    """Words change between letters and digits, or between cases, far less often than keys do."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", text):
        with_digits = len(re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)", run))
        of_case = len(re.findall(r"[a-z](?=[A-Z])", run))
        if with_digits >= 4 or (len(run) >= 16 and with_digits + of_case >= len(run) / 4):
            return True
    return bool(UUID.search(text) or any(issued_tokens(text)))


def is_made_of_words(text: str) -> bool:
    """As `us-east-1`, `America/New_York` and `gpt-4o-mini` are, and `hunter2` is not."""
    return all(map(_WORD.fullmatch, re.split(r"[-_./,:*+~@ ]", text))) and not UUID.search(text)


def is_stand_in(value: str) -> bool:
    """A decoy, a mask, or a word that people write where no secret is needed."""
    return bool(
        _STAND_IN.fullmatch(value)
        or "__MASKED_" in value
        or _MARKER_START.search(value)
        or find_markers(value)
    )
