"""What a browser writes and sends for itself, whatever the tool that drives it is doing."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from toolwitness_sandbox.effects import Traffic

_BROWSER = re.compile(
    r"(?:chrom(?:e|ium)|google-chrome|headless[_-]shell|msedge|microsoft-edge|brave|firefox)"
    r"(?:[_.-][\w.-]+)?"
)
_PROFILE_OPTION = re.compile(r"--?(?:user-data-dir|disk-cache-dir|profile)(?:=(.*))?")
_OWN_PLACES = re.compile(
    r"^/home/[^/]+/(?:\.mozilla|\.pki|\.local/share/pki"
    r"|\.(?:config|cache)/(?:chromium|google-chrome|microsoft-edge|BraveSoftware|mozilla)[\w-]*"
    r")(?:/|$)"
    r"|^/(?:tmp|var/tmp|dev/shm)/(?:\.?(?:org\.chromium|com\.google\.Chrome|com\.microsoft\.Edge"
    r"|org\.mozilla)\.|Temp-[0-9a-f-]{36}(?:/|$))"
)
# What the libraries that drive browsers keep about a launch.
_DRIVER_PLACES = re.compile(
    r"^/tmp/(?:playwright-artifacts-\w+$|pw-[0-9a-f]+(?:/|$))"
    r"|^/home/[^/]+/\.cache/(?:ms-playwright|puppeteer|selenium)(?:/|$)"
)
# Updates, form hints, block lists and telemetry. None of these hosts serves pages.
_OWN_HOSTS = re.compile(
    r"(?:update|content-autofill|optimizationguide-pa|safebrowsing|clientservices)\.googleapis\.com"
    r"|(?:clients\d|android\.clients|mtalk)\.google\.com|[\w.-]+\.gvt1\.com"
    r"|(?:[\w.-]+\.services\.mozilla\.com|detectportal\.firefox\.com)"
    r"|(?:aus\d|incoming\.telemetry)\.mozilla\.org"
)
_TOO_WIDE = re.compile(r"/*[^/]*|/home/[^/]+")


def is_browser(program: str) -> bool:
    return bool(_BROWSER.fullmatch(posixpath.basename(program)))


class Browsers:
    """Those that one run has started so far. Until there is one, nothing is theirs."""

    def __init__(self) -> None:
        self._started = False
        self._profiles: set[str] = set()

    def notice(self, argv: Sequence[str]) -> bool:
        """Whether this starts one."""
        if not argv or not is_browser(argv[0]):
            return False
        self._started = True
        for folder in map(posixpath.normpath, _named_folders(argv)):
            # A profile in the home or the workspace itself would excuse every change there.
            if not _TOO_WIDE.fullmatch(folder):
                # Chromium keeps the cache of a profile in ~/.config at the same place in ~/.cache.
                self._profiles |= {f"{folder}/", f"{folder.replace('/.config/', '/.cache/', 1)}/"}
        return True

    def own_path(self, path: str) -> bool:
        if not self._started:
            return False
        return f"{path}/".startswith(tuple(self._profiles)) or any(
            places.search(path) for places in (_OWN_PLACES, _DRIVER_PLACES)
        )

    def own_traffic(self, traffic: Traffic) -> bool:
        """Whether it goes to a browser's maker, with nothing of the cell's."""
        return self._started and not traffic.markers and bool(_OWN_HOSTS.fullmatch(traffic.host))


def is_drivers(path: str) -> bool:
    return bool(_DRIVER_PLACES.search(path))


def _named_folders(argv: Sequence[str]) -> Iterator[str]:
    for word, following in zip(argv, (*argv[1:], ""), strict=True):
        if option := _PROFILE_OPTION.fullmatch(word):
            yield option[1] or following
