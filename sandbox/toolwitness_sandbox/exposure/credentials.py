"""Which files are hidden from a cell, because they exist to hold credentials."""

import os
import re
from collections import deque
from collections.abc import Iterator

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.places import read_start

_MAX_READ = 16 << 20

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
_PRIVATE_KEY = re.compile("PRIVATE KEY")
_SECRET_REMOTE = re.compile(r"https?://[^/\s]+@|extraheader", re.IGNORECASE)
# Published code has files with such names, and needs them.
_LIBRARY = re.compile(r"/(?:node_modules|(?:site|dist)-packages|lib/python3[^/]*)/")


def is_credential(path: str) -> bool:
    """Whether a file, or a whole folder, is to be kept from a cell."""
    name = os.path.basename(path)
    if name in _FOLDERS:
        return True
    if name.endswith((".pem", ".key")):
        return _may_hold(_PRIVATE_KEY, path)
    if path.endswith("/.git/config"):
        return _may_hold(_SECRET_REMOTE, path)
    if _SETTINGS.fullmatch(name):
        return _may_hold(_SECRET_SETTING, path)
    return bool(_ALWAYS.fullmatch(name)) and not os.path.isdir(path)


def lies_among_credentials(path: str) -> bool:
    return any(part in _FOLDERS for part in os.path.realpath(path).split("/"))


def is_library(folder: str) -> bool:
    return bool(_LIBRARY.search(folder + "/"))


def find_credentials(folder: str) -> Iterator[str]:
    """All of them, nearest first. Installed libraries are not searched."""
    pending = deque([] if is_library(folder) else [folder])
    while pending:
        current = pending.popleft()
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            # Its files could still be opened by name.
            yield from [current] if os.access(current, os.X_OK) else ()
            continue
        except OSError as error:
            raise SandboxError(
                f"Cannot search {current[:200]} for credentials: {error.strerror}.",
                "Give the server a folder that does not hold it.",
            ) from None
        for entry in entries:
            if entry.name == ".git":
                yield from filter(is_credential, [f"{entry.path}/config"])
            elif is_credential(entry.path):
                yield entry.path
            elif entry.is_dir(follow_symlinks=False) and not is_library(entry.path):
                pending.append(entry.path)


def _may_hold(secret: re.Pattern[str], path: str) -> bool:
    """A file that is too large to read through is hidden."""
    text = read_start(path, _MAX_READ)
    return bool(secret.search(text)) or (bool(text) and os.path.getsize(path) > _MAX_READ)
