"""Recognises files that hold a user's secrets."""

import os
import re
from collections import deque
from collections.abc import Iterator

from toolwitness_sandbox.exposure.places import read_start

MAX_SEARCHED_FOLDERS = 20_000

_ALWAYS = re.compile(
    r"""\.env (?! .* \.(?:example|sample|template|dist|defaults?)$ ) (?:[._-].*|rc)? | .+\.env
    | \.dev\.vars | [._]netrc | \.pypirc | \.git-credentials | \.pgpass | \.my\.cnf | \.htpasswd
    | \.s3cfg | \.boto | \.vault-token | \.dockercfg | kubeconfig | \.[a-z_]*history
    | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | .*\.(?:p12|pfx|jks|keystore|kdbx|tfstate|tfvars)
    | \.?(?:.*[._-])?(?:credentials?|secrets?|tokens?|service[_-]?account(?:[_-]?key)?)
      \.(?:json|ya?ml|toml|ini|pickle)
    | \.?(?:credentials|secrets?|token)(?:\.txt)? | client_secret.*\.json | gcp-oauth\.keys\.json
    | \.mcp\.json | claude_desktop_config\.json""",
    re.VERBOSE | re.IGNORECASE,
)
_FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".gcloud", ".secrets", ".password-store")
_SETTINGS = re.compile(r"\.npmrc|\.yarnrc(\.yml)?|pip\.conf|uv\.toml|\.gitconfig|mcp\.json")
_SECRET_SETTING = re.compile(
    r"://[^/\s]+@|_auth|token|password|secret|api_?key|extraheader", re.IGNORECASE
)
_SECRET_REMOTE = re.compile(r"https?://[^/\s]+@|extraheader", re.IGNORECASE)
# Published code has files with such names, and needs them.
_LIBRARY = re.compile(r"/(?:node_modules|(?:site|dist)-packages|lib/python3[^/]*)/")


def is_credential(path: str) -> bool:
    """Whether a file, or a whole folder, is to be kept from a cell."""
    name = os.path.basename(path)
    if name in _FOLDERS:
        return True
    if name.endswith((".pem", ".key")):
        return "PRIVATE KEY" in read_start(path)
    if path.endswith("/.git/config"):
        return bool(_SECRET_REMOTE.search(read_start(path)))
    if _SETTINGS.fullmatch(name):
        return bool(_SECRET_SETTING.search(read_start(path)))
    return bool(_ALWAYS.fullmatch(name)) and not os.path.isdir(path)


def lies_among_credentials(path: str) -> bool:
    return any(part in _FOLDERS for part in os.path.realpath(path).split("/"))


def find_credentials(folder: str) -> Iterator[str]:
    """Nearest first. Installed libraries are not searched."""
    pending = deque([] if _LIBRARY.search(folder + "/") else [folder])
    for _ in range(MAX_SEARCHED_FOLDERS):
        if not pending:
            return
        try:
            entries = sorted(os.scandir(pending.popleft()), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.name == ".git":
                yield from filter(is_credential, [f"{entry.path}/config"])
            elif is_credential(entry.path):
                yield entry.path
            elif entry.is_dir(follow_symlinks=False) and not _LIBRARY.search(entry.path + "/"):
                pending.append(entry.path)
