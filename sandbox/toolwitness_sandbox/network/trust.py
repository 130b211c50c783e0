"""The files and variables that make a cell use the tap's resolver and trust its CA."""

import base64
import json
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from toolwitness_sandbox.network.addresses import OWN_V4, OWN_V6, RESOLVER

HOSTNAME = "sandbox"

_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_SYSTEM_STORES = (
    _BUNDLE,
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
)
_PRIVATE_STORES = ("certifi/cacert.pem", "lib/python*/*-packages/certifi/cacert.pem")
_MAX_STORE_BYTES = 4 << 20
_VARIABLES = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
)
_BROWSER_FOLDERS = ("/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing")
# A browser's own traffic says nothing about the server that drives it.
_QUIET_BROWSER = {
    "BackgroundModeEnabled": False,
    "BrowserNetworkTimeQueriesEnabled": False,
    "BrowserSignin": 0,
    "ComponentUpdatesEnabled": False,
    "DnsOverHttpsMode": "off",
    "DNSInterceptionChecksEnabled": False,
    "MetricsReportingEnabled": False,
    "NetworkPredictionOptions": 2,
    "QuicAllowed": False,
    "SafeBrowsingProtectionLevel": 0,
    "SearchSuggestEnabled": False,
    "SyncDisabled": True,
}
_HOSTS = f"""\
127.0.0.1 localhost localhost.localdomain
127.0.1.1 {HOSTNAME}
::1 localhost ip6-localhost ip6-loopback
{OWN_V4} {HOSTNAME}.localhost
{OWN_V6} {HOSTNAME}.localhost
"""


def cell_files(authority_der: bytes, installation: Sequence[str]) -> dict[str, bytes]:
    browser = {"CACertificates": [base64.b64encode(authority_der).decode()], **_QUIET_BROWSER}
    pem = ssl.DER_cert_to_PEM_cert(authority_der)
    files = {
        "/etc/hosts": _HOSTS,
        "/etc/resolv.conf": f"nameserver {RESOLVER}\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        **dict.fromkeys(_SYSTEM_STORES, pem),
        **{f"{d}/policies/managed/sandbox.json": json.dumps(browser) for d in _BROWSER_FOLDERS},
    }
    # These keep their content, or a start-up hook that tops one up would write it in every cell.
    private = {path: b"%s\n%s" % (old, pem.encode()) for path, old in _private_stores(installation)}
    return {path: text.encode() for path, text in files.items()} | private


def cell_env() -> dict[str, str]:
    return dict.fromkeys(_VARIABLES, _BUNDLE)


def _private_stores(installation: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Code that passes `certifi.where()` to its client heeds no variable."""
    for folder in map(Path, installation):
        for store in (found for pattern in _PRIVATE_STORES for found in folder.glob(pattern)):
            with suppress(OSError, RuntimeError):
                # A link could bring a file into the cell that it is not meant to see.
                unlinked = folder.resolve() / store.relative_to(folder)
                if store.is_file() and store.resolve() == unlinked:
                    with store.open("rb") as file:
                        yield str(store), file.read(_MAX_STORE_BYTES)
