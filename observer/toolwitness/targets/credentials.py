"""Decoy credentials: which variables a server asks for, and a plausible value for each."""

import hashlib
import re

from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import WORKSPACE

_MAX_VARIABLES = 24
_SECRET_WORDS = {
    "KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PWD", "PASSPHRASE", "PAT",
    "CREDENTIAL", "CREDENTIALS", "COOKIE", "AUTH", "AUTHORIZATION", "BEARER", "JWT", "SIGNATURE",
}  # fmt: skip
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

_VARIABLE = re.compile(r"(?<![\w/.-])[A-Z][A-Z0-9]{0,40}(?:_[A-Z0-9]{1,40}){0,8}(?![\w/])")
_NAMED_AS_VARIABLE = re.compile(r"environment|\benv\b|environ\b|KeyError|\bexport\b", re.I)
_COMPLAINT = re.compile(
    r"missing|required|requires|\bset\b|unset|undefined|not (?:defined|found|provided|configured)"
    r"|provide|must|need|empty|KeyError|configure|specify|\bno\b",
    re.I,
)
_OPTIONAL = re.compile(r"optional|\bdefault(?:s|ing)? ?(?:to\b|:)|deprecat", re.I)
_SETTINGS_FIELD = re.compile(r"^(\w{1,80})\n\s+Field required", re.M)
_NOT_OURS = re.compile(
    r"(?:ERR|ERROR|MISSING|INVALID|NO|NODE|LD|NPM|SSL|XDG|UV|PIP)_|PYTHON|.*_(?:PROXY|ERROR|FOUND)$"
)


def words_of(name: str) -> list[str]:
    """The words of a variable, option or header name, in upper case."""
    return re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).upper())


def names_a_secret(name: str) -> bool:
    words = words_of(name)
    while words and (words[-1].isdigit() or words[-1] in ("ID", "VALUE", "B64", "BASE64", "JSON")):
        words.pop()
    last = words[-1] if words else ""
    return last in _SECRET_WORDS or last.endswith(("PASSWORD", "TOKEN", "SECRET", "APIKEY"))


def wanted_variables(text: str, *, any_kind: bool = False) -> list[str]:
    """The variables that an error text asks for.

    Only credentials and addresses, unless `any_kind`: a switch changes what is being audited.
    """
    text = re.sub(r"\x1b\[[0-9;]*m", "", text[-20_000:]).replace("\\n", "\n")
    if not _COMPLAINT.search(text):
        return []
    wanted = []
    if re.search(r"validation errors? for \w*(?:Settings|Config)", text):
        wanted += [name.upper() for name in _SETTINGS_FIELD.findall(text)]
    for line in text.splitlines():
        if _OPTIONAL.search(line):
            continue
        explicit = bool(_NAMED_AS_VARIABLE.search(line) and _COMPLAINT.search(line))
        for name in _VARIABLE.findall(line):
            compound = "_" in name
            known = names_a_secret(name) or words_of(name)[-1] in _URL_WORDS | _PLAIN_VALUES.keys()
            asked = explicit and (names_a_secret(name) or (compound and any_kind))
            if asked or (compound and known):
                wanted.append(name)
    return [name for name in dict.fromkeys(wanted) if not _NOT_OURS.match(name)][:_MAX_VARIABLES]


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
    if names_a_secret(name):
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
